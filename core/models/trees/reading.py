"""Read a graph's tree operators into thresholds and `FlatTrees`, in terms of the model's own features.

The reading is checked against onnxruntime at example points. A model that fails the check has no flat trees,
and is searched by running it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from core.arrays import Array, Indices, Mask
from core.features.schema import Schema
from core.models.onnx.cuts import along, find_cuts, influence
from core.models.onnx.graph import attribute
from core.models.onnx.scores import Scores
from core.models.trees.ensemble import Ensemble
from core.models.trees.flat_trees import Bins, FlatTrees

# The probability from the leaves may lie this far from onnxruntime's, which sums in float32.
AGREEMENT = 2e-5
# Values of the attributes aggregate_function and post_transform. TreeEnsemble gives them as numbers.
ADDITIVE = (b"AVERAGE", b"SUM", 0, 1)
SQUASHING = (b"SOFTMAX", b"LOGISTIC", 1, 2)


@dataclass(frozen=True)
class TreeStructure:
    """What could be read of a model's trees: their thresholds and, in most cases, the trees themselves."""

    # For each numeric feature, its `[n, 2]` cuts in order: the last position before a threshold, and the
    # first after.
    cuts: dict[int, Array]
    # This is None unless the leaves add up to the score, and each of the trees' columns follows a single
    # feature.
    flat: FlatTrees | None


class Link(NamedTuple):
    """How operators make the total of `FlatTrees`: `bias` plus their outputs times `factors`."""

    factors: list[Array]
    bias: float
    is_logit: bool


def read_trees(scores: Scores, schema: Schema) -> TreeStructure:
    try:
        with np.errstate(all="ignore"):
            return _read(scores, schema)
    except Exception:  # Trees that cannot be read can still be searched by running them.
        return TreeStructure({}, None)


def _read(scores: Scores, schema: Schema) -> TreeStructure:
    session, examples = scores.session, _examples(schema)
    base = examples[np.isfinite(scores.probability(examples))][0]
    nodes = [node for node in session.proto.graph.node if node.op_type.startswith("TreeEnsemble")]
    ensembles = [Ensemble(node, session, base) for node in nodes]
    found: dict[int, list[Array]] = {}
    owners, is_separate = [], True
    for ensemble in ensembles:
        follows = influence(ensemble, schema, base)
        is_mixed = follows.sum(0) > 1
        for column in np.flatnonzero((follows & ~is_mixed).any(1) & ~schema.has_levels).tolist():
            own = np.flatnonzero(follows[column] & ~is_mixed)
            found.setdefault(column, []).append(find_cuts(ensemble, schema, base, column, own))
        owners.append(np.where(follows.any(0), follows.argmax(0), -1))
        is_separate &= not is_mixed.any()
    cuts = {column: np.unique(np.concatenate(parts), axis=0) for column, parts in found.items()}
    bins = Bins.at(
        [
            np.arange(1.0, len(feature.values)) if column not in cuts else cuts[column][:, 1]
            for column, feature in enumerate(schema.features)
        ]
    )
    examples = np.concatenate([examples, _examples_of_bins(bins, schema)])
    probabilities = scores.probability(examples)
    is_additive = all(attribute(node, "aggregate_function", 1) in ADDITIVE for node in nodes)
    link = _fit_link(ensembles, examples, probabilities, _is_squashed(scores)) if is_additive else None
    if link is None or not is_separate:
        return TreeStructure(cuts, None)
    flat = _flat_trees(ensembles, owners, link, bins, schema, base)
    agrees = np.allclose(flat.probability(examples), probabilities, 0, AGREEMENT, equal_nan=True)
    return TreeStructure(cuts, flat if agrees else None)


def _examples(schema: Schema) -> Array:
    """Return points across the ranges and near their low ends. The last of them have missing values."""
    points, random = schema.examples(192, seed=2), np.random.default_rng(0)
    numbers = ~schema.has_levels & ~schema.is_derived
    low, shares = schema.low[numbers], random.random((128, numbers.sum())) ** 6
    points[64:, numbers] = low + (points[64:, numbers] - low) * shares
    points[160:][(random.random((32, len(schema))) < 0.3) & [f.nullable for f in schema.features]] = np.nan
    return points


def _examples_of_bins(bins: Bins, schema: Schema) -> Array:
    """Return points at every level and on the thresholds, which is where the training data lay."""
    random, count = np.random.default_rng(0), max(128, *(len(f.values) + 1 for f in schema.features))
    positions = (random.permutation(_bin_positions(bins, schema, column)) for column in range(len(schema)))
    points = np.stack([random.permutation(np.resize(own, count)) for own in positions], axis=1)
    return np.where([feature.kind == "integer" for feature in schema.features], np.ceil(points), points)


def _fit_link(ensembles: list[Ensemble], examples: Array, scores: Array, is_squashed: bool) -> Link | None:
    """Find how the operators' outputs make the score, or return None if no sum of them does.

    Exporters differ in sign, base value, averaging and the last step, so the link is fitted and then checked.
    """
    parts = [each.nodes.weights[each.leaves(examples[np.isfinite(scores)])].sum(1) for each in ensembles]
    scores, terms = scores[np.isfinite(scores)], np.column_stack([*parts, np.ones(len(parts[0]))])
    if len(np.unique(scores)) < 2 or not np.isfinite(terms).all():
        return None
    for ensemble, sums in zip(ensembles, parts, strict=True):
        weights = ensemble.nodes.weights[ensemble.is_leaf]
        if _directions(sums) < _directions(weights[np.isfinite(weights).all(1)]):
            return None
    # A sigmoid fits any two scores, and loses digits near 0 and 1. So scores near those ends get no weight.
    inner = (scores > 1e-4) & (scores < 1 - 1e-4)
    readings = [(False, np.ones(len(scores)), scores), (True, scores * (1 - scores) * inner, logit(scores))]
    for is_logit, trust, totals in readings[::-1] if is_squashed else readings:
        targets = np.nan_to_num(totals, posinf=0, neginf=0) * trust
        fit = np.linalg.lstsq(terms * trust[:, None], targets, rcond=1e-7)[0]
        fitted = expit(terms @ fit) if is_logit else terms @ fit
        is_determined = is_logit == is_squashed or len(np.unique(scores.round(2))) > 2 * len(fit)
        if is_determined and np.abs(fitted - scores).max() <= AGREEMENT:
            *factors, bias = np.split(fit, np.cumsum([sums.shape[1] for sums in parts]))
            return Link(factors, float(bias[0]), is_logit)
    return None


def _directions(table: Array) -> int:
    """Return the number of independent directions in which the rows differ."""
    return int(np.linalg.matrix_rank(table - table.mean(0), rtol=1e-5))


def _flat_trees(
    ensembles: list[Ensemble], owners: list[Indices], link: Link, bins: Bins, schema: Schema, base: Array
) -> FlatTrees:
    tables, values, roots, count = [], [], [], 0
    for ensemble, own, factors in zip(ensembles, owners, link.factors, strict=True):
        # A column that follows no feature is the same in every bin of any feature.
        table = _flatten(ensemble, own.clip(min=0), bins, schema, base)
        table[3:] += count
        tables.append(table)
        values.append(np.pad(ensemble.nodes.weights @ factors, (0, table.shape[1] - len(ensemble.is_leaf))))
        roots.append(ensemble.nodes.roots + count)
        count += table.shape[1]
    feature, first, last, inside, outside = np.hstack(tables)
    value, all_roots = np.concatenate(values), np.concatenate(roots)
    return FlatTrees(bins, feature, first, last, inside, outside, value, all_roots, link.bias, link.is_logit)


def _is_squashed(scores: Scores) -> bool:
    """Return whether a sigmoid or a softmax turns the trees' sum into the probability."""
    return (
        scores.link != "identity"
        or bool(scores.decision.points)
        or any(
            node.op_type in ("Sigmoid", "Softmax") or attribute(node, "post_transform") in SQUASHING
            for node in scores.session.proto.graph.node
        )
    )


def _bin_positions(bins: Bins, schema: Schema, column: int) -> Array:
    """Return a position in each of a feature's bins. The last is NaN only if the feature can be missing."""
    thresholds, feature = bins.thresholds(column), schema.features[column]
    lowest = thresholds[0] - max(1, abs(thresholds[0]) / 1024) if len(thresholds) else 0
    return np.concatenate([[lowest], thresholds, [np.nan if feature.nullable or feature.derived else lowest]])


def _flatten(ensemble: Ensemble, owners: Indices, bins: Bins, schema: Schema, base: Array) -> Indices:
    """Return one operator's `[5, nodes]` table of `feature`, `first`, `last`, `inside` and `outside`.

    `owners` has the one feature that each of the operator's columns follows. The nodes keep their numbers,
    and the further nodes of chains come after them.
    """
    nodes, tests = ensemble.nodes, np.flatnonzero(~ensemble.is_leaf)
    ways = np.where(ensemble.negated, [nodes.failed, nodes.passed], [nodes.passed, nodes.failed])
    table = np.vstack([owners[ensemble.column], np.ones_like(ways[0]), np.zeros_like(ways[0]), ways])
    missing_inside = ensemble.passes_missing != ensemble.negated
    chains: list[list[int]] = []
    tests = tests[np.argsort(ensemble.column[tests], kind="stable")]
    for own in np.split(tests, np.flatnonzero(np.diff(ensemble.column[tests])) + 1):
        column = ensemble.column[own[0]]
        feature, start = owners[column], bins.starts[owners[column]]
        positions = _bin_positions(bins, schema, feature)
        values = ensemble.columns(along(base, feature, positions))[:, column]
        column_bins = ensemble.bins(values, np.array([column]))
        is_missing = column_bins == ensemble.missing_bin[column]
        first, last = ensemble.first[own], ensemble.last[own]
        takes_missing = (
            missing_inside[own] if is_missing[-1] else (first <= column_bins[-1]) & (column_bins[-1] <= last)
        )
        is_done = np.zeros(len(own), dtype=bool)
        if (np.diff(column_bins[:-1]) >= 0).all() and not is_missing[:-1].any():
            low, high, is_swapped, is_done = _rising_intervals(
                column_bins[:-1], first, last, takes_missing & np.isnan(positions[-1])
            )
            table[1:3, own] = start + low, start + high
            table[3:, own[is_swapped]] = ways[::-1, own[is_swapped]]
        for node in own[~is_done].tolist():
            is_inside = (ensemble.first[node] <= column_bins) & (column_bins <= ensemble.last[node])
            is_inside[is_missing] = missing_inside[node]
            chain = _chain(is_inside, start, ways[:, node], table.shape[1] + len(chains))
            table[1:, node] = chain[0]
            chains += [[feature, *link] for link in chain[1:]]
    return np.hstack([table, np.array(chains, dtype=np.intp).reshape(-1, 5).T])


def _rising_intervals(
    column_bins: Indices, first: Indices, last: Indices, takes_missing: Mask
) -> tuple[Indices, Indices, Mask, Mask]:
    """Translate intervals of a column's bins into intervals of its feature's, where the two rise together.

    The lowest bins together with the bin for missing are no interval, so the other bins are tested and the
    branches swapped. The two masks say where that is so, and where one interval is enough.
    """
    low, high, missing = (
        np.searchsorted(column_bins, first),
        np.searchsorted(column_bins, last, "right") - 1,
        len(column_bins),
    )
    is_swapped = takes_missing & (low == 0)
    low, high = np.where(is_swapped, [high + 1, np.full_like(high, missing - 1)], [low, high])
    return low, high, is_swapped, is_swapped | ~takes_missing


def _chain(is_inside: Mask, start: int, ways: Indices, free: int) -> list[list[int]]:
    """Return a chain of nodes that tests a scattered set of bins, with one node for each run of bins.

    Each node is its `first`, `last`, `inside` and `outside`. All but the first are numbered from `free` on.
    """
    if is_inside[0] and is_inside[-1]:
        is_inside, ways = ~is_inside, ways[::-1]
    runs = np.flatnonzero(np.diff(is_inside, prepend=False, append=False)).reshape(-1, 2).tolist() or [[0, 0]]
    onward = [*range(free, free + len(runs) - 1), ways[1]]
    return [[start + a, start + b - 1, ways[0], node] for (a, b), node in zip(runs, onward, strict=True)]
