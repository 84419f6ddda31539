"""Depth-first branch and bound, for the constraints that a quadratic program cannot express.

Those are whole levels, rules of kind `implies`, `max_changes` and the features' steps. Each is enforced by
splitting the box of the design vector, and only once a solution breaks it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from core.arrays import Array, Indices, Mask
from core.features.rules import Condition
from core.solvers.gradient.options import OPTIONS
from core.solvers.gradient.relaxation import Bounds, Relaxation
from core.solvers.gradient.rules import sort_rules, ways_to_keep

DOWN_AND_UP = np.array([[-1.0], [1.0]])


class Node(NamedTuple):
    box: Bounds
    # The features that count against `max_changes` whether they move or not.
    committed: Mask
    bound: float = -np.inf


class Incumbent(NamedTuple):
    point: Array
    shortfall: float


class Branching:
    def __init__(self, relaxation: Relaxation) -> None:
        self.relaxation, self.problem, self.design = relaxation, relaxation.problem, relaxation.design
        schema = self.schema = self.problem.schema
        self.rules = sort_rules(schema.rules)
        self.is_marked = self.design.is_marked(self.problem.origin[0])

    def best(self, gradient: Array, expired: Callable[[], bool]) -> Incumbent | None:
        """Return the best `[F]` point of the linearized problem. Fine steps are rounded along `gradient`."""
        stack = [Node(self.relaxation.root, np.zeros(len(self.schema), dtype=bool))]
        incumbent, limit, budget = None, np.inf, OPTIONS.nodes
        while stack and budget and not expired():
            node = stack.pop()
            if node.bound >= limit:
                continue
            budget -= 1
            solution = self.relaxation.solve(node.box)
            if solution is None or solution.value >= limit:
                continue
            point, children = self._split(node._replace(bound=solution.value), solution.vector, gradient)
            stack += reversed(children)
            if point is not None:
                incumbent, limit = (
                    Incumbent(point, solution.shortfall),
                    solution.value - OPTIONS.gap * abs(solution.value),
                )
                budget = min(budget, OPTIONS.improving_nodes)
        return incumbent

    def _split(self, node: Node, vector: Array, gradient: Array) -> tuple[Array | None, list[Node]]:
        """Return a point that breaks nothing, or else the node's children with the most promising first."""
        problem, marks = self.problem, self.relaxation.marks
        doubt = np.minimum(vector[marks], 1 - vector[marks])
        if doubt.max(initial=0) > 1e-6:
            is_change = self.relaxation.origin[marks] == 0
            return None, self._by_level(node, vector, marks[(doubt * is_change).argmax()])
        point = np.where(self.is_marked, problem.origin[0], vector[: len(self.schema)])
        chosen = marks[vector[marks] > 0.5] - len(self.schema)
        point[self.design.columns[chosen]] = self.design.positions[chosen]
        for rule in self.rules.branched:
            if rule.holds(point, problem.baseline[0]):
                continue
            if children := list(self._by_conditions(node, *ways_to_keep(rule, problem.baseline[0]))):
                return None, children
        changed = problem.changed(point[None])[0]
        if (
            problem.settings.max_changes is not None
            and (changed | node.committed).sum() > problem.settings.max_changes
        ):
            gains = np.zeros(len(self.schema))
            owners = np.append(np.arange(len(self.schema)), self.design.columns)
            np.add.at(gains, owners, (vector - self.relaxation.origin) * gradient)
            return None, list(self._by_changes(node, np.where(changed & ~node.committed, gains, -np.inf)))
        return self._round(node, point, gradient[: len(self.schema)])

    def _by_level(self, node: Node, vector: Array, mark: int) -> list[Node]:
        """Branch on a feature whose levels are mixed.

        A category either takes the level or does not, and an ordinal lies either above the mean of its
        mixture or not.
        """
        count = len(self.schema)
        column = self.design.columns[mark - count]
        if self.schema.is_category[column]:
            return _by_nearness(node, mark, vector[mark], 0, 1)
        own = self.relaxation.marks[self.relaxation.owners == column]
        mean = np.average(self.design.positions[own - count], weights=vector[own])
        sides = (lambda levels: levels > mean, lambda levels: levels <= mean)
        return [node._replace(box=self._keeping_levels(node.box, column, side)) for side in sides]

    def _round(self, node: Node, point: Array, gradient: Array) -> tuple[Array | None, list[Node]]:
        """Return the point rounded if that is harmless, or else children that round it each way."""
        problem = self.problem
        down, up = problem.snap(np.array([point, point]), DOWN_AND_UP)
        widths = np.fmax((up - down) * problem.unit_cost, 0)
        if widths.max() <= OPTIONS.fine_step * self.relaxation.size:
            rounded = np.where((gradient > 0) & (up <= node.box.high[: len(up)]), up, down)
            rounded = np.where(rounded < node.box.low[: len(up)], up, rounded)
            # A rule that ties numbers exactly may have no solution among their short decimals.
            tied = np.where(self.schema.is_linked & (self.schema.step == 0), point, rounded)
            trials = problem.complete(np.array([rounded, tied]))
            is_rounded_fine, is_tied_fine = problem.is_feasible(trials)
            widths = widths * self.schema.is_linked
            if is_rounded_fine or not widths.any():
                return trials[0], []
            if is_tied_fine and self.rules.has_equality:
                return trials[1], []
        column = int(widths.argmax())
        children = _by_nearness(node, column, point[column], down[column], up[column])
        coarse = np.flatnonzero(widths > OPTIONS.fine_step * self.relaxation.size)
        if len(coarse) > OPTIONS.many_steps:
            children.insert(0, _half_rounded(node, coarse, point, down, up, gradient * (up - down)))
        return None, children

    def _by_changes(self, node: Node, gains: Array) -> Iterator[Node]:
        """Branch on `max_changes`.

        In the first child only the features that gain most may change, and each other child freezes one of
        them.
        """
        assert self.problem.settings.max_changes is not None
        best = np.argsort(-gains)[: self.problem.settings.max_changes - node.committed.sum()]
        columns = np.arange(len(gains))
        yield self._frozen(node, ~node.committed & ~np.isin(columns, best) & ~self.schema.is_derived)
        for rank in reversed(range(len(best))):
            kept = node._replace(committed=node.committed | np.isin(columns, best[:rank]))
            yield self._frozen(kept, columns == best[rank])

    def _frozen(self, node: Node, frozen: Mask) -> Node:
        entries, origin = np.append(frozen, frozen[self.design.columns]), self.relaxation.origin
        low = np.where(entries, np.maximum(node.box.low, origin), node.box.low)
        return node._replace(
            box=Bounds(low, np.where(entries, np.minimum(node.box.high, origin), node.box.high))
        )

    def _by_conditions(
        self, node: Node, holding: list[Condition], failing: list[Condition]
    ) -> Iterator[Node]:
        """Yield the children in which all of `holding` hold, and those in which one of `failing` fails."""
        boxes = [node.box]
        for condition in holding:
            boxes = [part for box in boxes for part in self._within(box, condition)]
        for condition in failing:
            boxes += self._outside(node.box, condition)
        for box in boxes:
            if (box.low > node.box.low).any() or (box.high < node.box.high).any():
                yield node._replace(box=box)

    def _within(self, box: Bounds, condition: Condition) -> list[Bounds]:
        column, origin = condition.column, self.problem.origin[0]
        if self._is_fixed(column):
            return [box] if condition.holds(origin) else []
        if self.schema.has_levels[column]:
            return [self._keeping_levels(box, column, condition.admits)]
        spans = (
            [(condition.low, condition.high)]
            if condition.positions is None
            else [(p, p) for p in condition.positions]
        )
        return [_narrowed(box, column, low, high) for low, high in spans]

    def _outside(self, box: Bounds, condition: Condition) -> list[Bounds]:
        column, origin = condition.column, self.problem.origin[0]
        if self._is_fixed(column):
            return [] if condition.holds(origin) else [box]
        if self.schema.has_levels[column]:
            return [self._keeping_levels(box, column, lambda levels: ~condition.admits(levels))]
        ends = (
            [condition.low, condition.high]
            if condition.positions is None
            else np.repeat(condition.positions, 2)
        )
        apart = self.problem.grid[0, column] / 2
        gaps = zip([-np.inf, *ends[1::2]], [*ends[::2], np.inf], strict=True)
        return [_narrowed(box, column, low + apart, high - apart) for low, high in gaps if low < high]

    def _is_fixed(self, column: int) -> bool:
        return not self.problem.movable[0, column] and column not in self.relaxation.derived

    def _keeping_levels(self, box: Bounds, column: int, admits: Callable[[Array], Mask]) -> Bounds:
        marks, high = self.design.marks_of[column], box.high.copy()
        high[marks] *= admits(
            self.design.positions[marks.start - len(self.schema) : marks.stop - len(self.schema)]
        )
        return Bounds(box.low, high)


def _narrowed(box: Bounds, entry: int, low: float, high: float) -> Bounds:
    narrowed = Bounds(box.low.copy(), box.high.copy())
    narrowed.low[entry], narrowed.high[entry] = max(box.low[entry], low), min(box.high[entry], high)
    return narrowed


def _half_rounded(node: Node, columns: Indices, point: Array, down: Array, up: Array, gains: Array) -> Node:
    """Return a child in which the half of the columns that lie nearest to a step are rounded.

    Under ℓ∞ they are all equally near, and their gains decide.
    """
    leanings = ((point - down) / (up - down) - 0.5 + 1e-3 * gains / np.abs(gains[columns]).max())[columns]
    surest = np.argsort(-np.abs(leanings))[: len(columns) // 2]
    low, high, fixed = node.box.low.copy(), node.box.high.copy(), columns[surest]
    values = np.where(leanings[surest] > 0, up[fixed], down[fixed])
    low[fixed], high[fixed] = np.maximum(low[fixed], values), np.minimum(high[fixed], values)
    return node._replace(box=Bounds(low, high))


def _by_nearness(node: Node, entry: int, value: float, down: float, up: float) -> list[Node]:
    boxes = [_narrowed(node.box, entry, -np.inf, down), _narrowed(node.box, entry, up, np.inf)]
    return [node._replace(box=box) for box in (boxes if value - down < up - value else boxes[::-1])]
