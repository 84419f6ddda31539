"""A model's total as a sum of the program's variables."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from core.arrays import Array
from core.models.additive import Additive
from core.models.networks.design import Design
from core.models.trees.flat_trees import FlatTrees
from core.problem.problem import Problem
from core.solvers.exact.choice import Choice, as_bits
from core.solvers.exact.program import Program, Sum


class Total(NamedTuple):
    """A sum that is never below the total that onnxruntime computes, and the range that the sum stays in."""

    value: Sum
    low: float
    high: float


class Leaf(NamedTuple):
    value: float
    # The set of bins that leads to it, for each feature that matters on the way.
    bins: dict[int, int]


def add_total(
    program: Program,
    one: Problem,
    choices: Sequence[Choice],
    model: Additive,
    budget: float,
    positions: Sequence[Array] = (),
) -> Total:
    """Add a model's total. Leaves that give no score, or cost more than `budget` to reach, are ruled out.

    Trees read each bin at its near end or, where they are given, at the `positions`.
    """
    if model.trees:
        positions = positions or [choice.bins.near for choice in choices]
        value, low, high = _Trees(program, one, choices, model.trees, budget, positions).total()
        error = model.error
    else:
        value, low, high, size = _linear(one, choices, model.weights)
        error = model.error + model.relative_error * size
    return Total(value + model.bias + error, low + model.bias + error, high + model.bias + error)


def _linear(one: Problem, choices: Sequence[Choice], weights: Array) -> tuple[Sum, float, float, float]:
    """Return a linear model's sum, its lowest and highest value, and how large its terms can get together."""
    design, total, ends = Design(one.schema), Sum(), []
    for column, choice in enumerate(choices):
        bins, own = choice.bins, design.marks_of[column]
        positions = design.positions[own.start - len(choices) : own.stop - len(choices)]
        is_at = (bins.near[:, None] == positions) | (np.isnan(bins.near)[:, None] & np.isnan(positions))
        # A marked value has a weight of its own, in place of the slope's share.
        marks = is_at @ weights[own] - is_at.any(1) * np.nan_to_num(bins.near) * weights[column]
        total.add(choice.value, weights[column]).add(choice.lookup(marks))
        terms = np.nan_to_num([bins.low, bins.high]) * weights[column] + marks
        ends.append((terms.min(), terms.max()))
    low, high = np.sum(ends, axis=0)
    return total, low, high, np.abs(ends).max(1).sum()


class _Trees:
    """A variable for each leaf in reach, which can be 1 only where every feature is in the leaf's bins."""

    def __init__(
        self,
        program: Program,
        one: Problem,
        choices: Sequence[Choice],
        trees: FlatTrees,
        budget: float,
        positions: Sequence[Array],
    ) -> None:
        self._program, self._choices, self._trees, self._norm = program, choices, trees, one.norm
        self._budget = budget**one.norm.power * (1 + 1e-9)
        self._most_changes = math.inf if one.settings.max_changes is None else one.settings.max_changes
        self._is_counted = (~one.schema.is_derived).tolist()
        self._tree_bins = [
            start + np.searchsorted(trees.bins.edges[start + 1 : stop], own, "right")
            for own, (start, stop) in zip(positions, pairwise(trees.bins.starts), strict=True)
        ]
        self._inside, self._price = cache(self._bins_inside), cache(self._least_price)

    def total(self) -> Total:
        total, low, high = Sum(), 0.0, 0.0
        for root in self._trees.roots.tolist():
            leaves, tests = self._walk(root)
            values = [leaf.value for leaf in leaves] or [0.0]
            low, high = low + min(values), high + max(values)
            # Leaves count from the best of their tree, which keeps the coefficients small.
            for leaf, share in zip(leaves, self._shares(leaves, tests), strict=True):
                total.add(share, leaf.value - max(values))
        return Total(total + high, low, high)

    def _bins_inside(self, column: int, first: int, last: int) -> int:
        return as_bits((first <= self._tree_bins[column]) & (self._tree_bins[column] <= last))

    def _least_price(self, column: int, bits: int) -> tuple[float, bool]:
        """Return the least powered effort of reaching a set of bins, and whether that takes a change."""
        bins = self._choices[column].bins
        if bits >> bins.stay & 1:
            return 0.0, False
        least = min(effort for k, effort in enumerate(bins.efforts.tolist()) if bits >> k & 1)
        return least**self._norm.power, self._is_counted[column]

    def _is_in_reach(self, bins: dict[int, int]) -> bool:
        prices, changes = zip(*map(self._price, bins, bins.values()), strict=True)
        price = max(prices) if self._norm.is_maximum else sum(prices)
        return price <= self._budget and sum(changes) <= self._most_changes

    def _walk(self, root: int) -> tuple[list[Leaf], dict[int, set[int]]]:
        """Return a tree's leaves in reach and, by feature, the sets of bins that its branches stand for."""
        trees, leaves, tests = self._trees, [], defaultdict(set)
        pending: list[tuple[int, dict[int, int]]] = [(root, {})]
        while pending:
            node, bins = pending.pop()
            if trees.inside[node] == node:
                leaves += [] if np.isnan(trees.value[node]) else [Leaf(float(trees.value[node]), bins)]
                self._program.check_size(len(leaves))
                continue
            column = int(trees.feature[node])
            every, inside = (
                self._choices[column].every,
                self._inside(column, trees.first[node], trees.last[node]),
            )
            before = bins.get(column, every)
            for child, branch in ((trees.inside[node], inside), (trees.outside[node], every ^ inside)):
                if before & branch == before:
                    pending.append((child, bins))
                elif before & branch and self._is_in_reach(after := bins | {column: before & branch}):
                    tests[column].add(branch)
                    pending.append((child, after))
        return leaves, tests

    def _shares(self, leaves: list[Leaf], tests: dict[int, set[int]]) -> list[Sum]:
        """Return a sum for each leaf that is 1 where the point reaches it.

        A tree that tests a single feature needs no new variables for that.
        """
        program, choices = self._program, self._choices
        if len(tests) == 1:
            shares = [choices[column].within(leaf.bins[column]) for leaf in leaves for column in tests]
        else:
            shares = [program.variable() if tests else Sum(1.0) for _ in leaves]
            for column, branches in tests.items():
                own = [
                    (leaf.bins[column], s)
                    for leaf, s in zip(leaves, shares, strict=True)
                    if column in leaf.bins
                ]
                for branch in branches:
                    behind = Sum.of(share for bits, share in own if bits & branch == bits)
                    program.require(behind.add(choices[column].within(branch), -1.0), high=0)
        program.require(Sum.of(shares), 1, 1)
        return shares
