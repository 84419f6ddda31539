"""Exact interventional Shapley values of flat trees, against many peers at once.

The players are groups of features. A coalition takes its features from the applicant, and the others from a
peer. Such a mixed point reaches a leaf if the coalition holds all `a` groups in which only the applicant
keeps to its path, and none of the `b` groups in which only the peer does. So each of the first gains the
leaf's value times `(a − 1)! b! / (a + b)!`, and each of the second loses it times `a! (b − 1)! / (a + b)!`
(Lundberg and others, 2020, "From local explanations to global understanding with explainable AI for trees").

A set of peers is held as bits, so that one instruction serves 64 of them.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic
from scipy.special import beta

from core.arrays import Array, Indices, Mask
from core.compiling import compiled, internal
from core.models.trees.flat_trees import FlatTrees
from core.models.trees.stacked_trees import Bits, bin_of

# A set has this many words, which limits the peers to 512. A fixed length lets the compiler unroll its loops.
WORDS = 8


class Arrays(NamedTuple):
    """What the compiled code reads. The fields up to `roots` are those of `FlatTrees` and its bins."""

    edges: Array
    bin_starts: Indices
    feature: Indices
    first: Indices
    last: Indices
    inside: Indices
    outside: Indices
    value: Array
    roots: Indices
    # No path from a root to a leaf has more tests than this.
    depth: int
    group_of: Indices
    everyone: Bits
    # The peers in the bins from `i` to `j − 1` of one feature are `before[i] ^ before[j]`.
    before: Bits
    # The entry `[a, b]` is `a! b! / (a + b + 1)!`.
    shares: Array


class TreeShapley:
    """Shapley values of `trees` against `[P, F]` peers. `group_of` has the group of each feature."""

    def __init__(self, trees: FlatTrees, depth: int, peers: Array, group_of: Indices) -> None:
        everyone, number = _packed(np.ones(len(peers), dtype=bool)), np.arange(len(peers))[:, None]
        before = np.zeros((len(trees.bins.edges) + 1, len(everyone)), np.uint64)
        bits = _packed(number == number.T)[:, None]
        np.bitwise_or.at(before, trees.bins.of(peers) + 1, bits)
        counts = np.arange(1, min(depth, group_of.max() + 1) + 2)
        nodes = (trees.feature, trees.first, trees.last, trees.inside, trees.outside)
        feature, first, last, inside, outside = (np.ascontiguousarray(each, np.intp) for each in nodes)
        self._arrays = Arrays(
            *trees.bins,
            *(feature, first, last, inside, outside),
            trees.value,
            np.ascontiguousarray(trees.roots, np.intp),
            int(depth),
            group_of,
            everyone,
            np.bitwise_xor.accumulate(before),
            beta(counts[:, None], counts),
        )

    def sums(self, point: Array, among: Mask) -> Array:
        """Return `[K, groups]` sums of each group's values, over the peers of a `[K, groups, P]` mask.

        They are NaN where a mixed point reaches a leaf that has no score.
        """
        return _sums(self._arrays, np.array(point, dtype=float), _packed(among))


def _packed(mask: Mask) -> Bits:
    """Return the last axis of a mask as words of 64 bits."""
    padded = np.zeros((*mask.shape[:-1], 64 * WORDS), dtype=bool)
    padded[..., : mask.shape[-1]] = mask
    return np.packbits(padded, axis=-1).view(np.uint64)


@intrinsic
def _bit_count(_: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])


class Tests(NamedTuple):
    """Tests on a path, each with its group, whether the applicant passes it, and the peers who do."""

    group: Indices
    is_own: Mask
    peers: Bits


@compiled
def _sums(trees: Arrays, point: Array, among: Bits) -> Array:
    size = trees.depth + 2
    sums, bins = np.zeros(among.shape[:2]), np.empty(len(point), np.intp)
    for feature in range(len(point)):
        bins[feature] = bin_of(trees.edges, trees.bin_starts, feature, point[feature])
    path = Tests(np.empty(size, np.intp), np.empty(size, np.bool_), np.empty((size, WORDS), np.uint64))
    merged = Tests(np.empty(size, np.intp), np.empty(size, np.bool_), np.empty((size, WORDS), np.uint64))
    # For each test of the path, the branch that is yet to be visited, or −1.
    other, scratch = np.empty(size, np.intp), np.empty((size, WORDS), np.uint64)
    # The peers who pass each of the tests so far that the applicant fails. No others can reach a leaf.
    left = np.empty((size, WORDS), np.uint64)
    for word in range(WORDS):
        left[0, word] = trees.everyone[word]
    for root in trees.roots:
        node, depth = root, 0
        while depth >= 0:
            if trees.inside[node] != node:
                node, other[depth] = trees.inside[node], _test(trees, node, bins, path, depth)
                depth += 1
                if _narrow(left, path, depth - 1):
                    continue
            else:
                _add_leaf(trees, trees.value[node], _merge(path, depth, merged), merged, among, scratch, sums)
            depth -= 1
            while depth >= 0:
                node, other[depth] = other[depth], -1
                if node >= 0:
                    path.is_own[depth] = not path.is_own[depth]
                    for word in range(WORDS):
                        path.peers[depth, word] ^= trees.everyone[word]
                    if _narrow(left, path, depth):
                        depth += 1
                        break
                depth -= 1
    return sums


@internal
def _test(trees: Arrays, node: int, bins: Indices, path: Tests, depth: int) -> int:
    """Put a node's test on the path, and return where failing it leads. A chain of nodes is one test."""
    feature, inside = trees.feature[node], trees.inside[node]
    path.group[depth], path.is_own[depth] = trees.group_of[feature], False
    for word in range(WORDS):
        path.peers[depth, word] = 0
    while node != inside and trees.inside[node] == inside and trees.feature[node] == feature:
        first, last = trees.first[node], trees.last[node]
        path.is_own[depth] |= first <= bins[feature] <= last
        for word in range(WORDS if first <= last else 0):
            path.peers[depth, word] |= trees.before[first, word] ^ trees.before[last + 1, word]
        node = trees.outside[node]
    return node


@internal
def _narrow(left: Bits, path: Tests, depth: int) -> bool:
    """Fill in who is left after the test at this depth, and return whether anyone is."""
    anyone, passed = np.uint64(0), ~np.uint64(0) if path.is_own[depth] else np.uint64(0)
    for word in range(WORDS):
        left[depth + 1, word] = left[depth, word] & (path.peers[depth, word] | passed)
        anyone |= left[depth + 1, word]
    return anyone != 0


@internal
def _merge(path: Tests, depth: int, merged: Tests) -> int:
    """Join the path's tests into one for each group, and return how many that makes."""
    count = 0
    for test in range(depth):
        at = 0
        while at < count and merged.group[at] != path.group[test]:
            at += 1
        if at == count:
            merged.group[at], merged.is_own[at], count = path.group[test], True, count + 1
            for word in range(WORDS):
                merged.peers[at, word] = ~np.uint64(0)
        merged.is_own[at] &= path.is_own[test]
        for word in range(WORDS):
            merged.peers[at, word] &= path.peers[test, word]
    return count


@internal
def _add_leaf(
    trees: Arrays, value: float, count: int, tests: Tests, among: Bits, failing: Bits, sums: Array
) -> None:
    """Add one leaf's part. `failing[a]` gets the peers who fail just `a` of the applicant's own tests."""
    own, b = 0, 0
    for word in range(WORDS):
        failing[0, word] = trees.everyone[word]
    for test in range(count):
        if tests.is_own[test]:
            own += 1
            for word in range(WORDS):
                failing[own, word] = 0
        else:
            b += 1
        for a in range(own, -1, -1):
            for word in range(WORDS):
                failing[a, word] &= tests.peers[test, word]
                if a and tests.is_own[test]:
                    failing[a, word] |= failing[a - 1, word] & ~tests.peers[test, word]
    for a in range(own + 1):
        anyone = np.uint64(0)
        for word in range(WORDS):
            anyone |= failing[a, word]
        for test in range(count if anyone else 0):
            group, is_own = tests.group[test], tests.is_own[test]
            if is_own and not a:
                continue
            part = value * trees.shares[a - 1, b] if is_own else -value * trees.shares[a, b - 1]
            passed = ~np.uint64(0) if is_own else np.uint64(0)
            for kind in range(len(among)):
                peers = np.uint64(0)
                for word in range(WORDS):
                    counted = failing[a, word] & ~(tests.peers[test, word] & passed)
                    peers += _bit_count(counted & among[kind, group, word])  # type: ignore[call-arg]
                sums[kind, group] += part * np.int64(peers)
