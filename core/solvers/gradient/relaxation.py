"""One applicant's problem as a quadratic program, with the margin and the derived features linearized.

Its unknown is the design vector (see `Design`), in which a level's mark may be a fraction. The variables are
each number's rise and fall in units of cost, then the marks that may change, then a shortfall, which keeps
the program feasible where the margin cannot be reached, and last the largest effort, for ℓ∞.
"""

from typing import NamedTuple

import daqp
import numpy as np

from core.arrays import Array, Mask
from core.compiling import IndexVector, Matrix, Vector, for_gradients
from core.models.networks.design import Design
from core.problem.problem import Problem
from core.solvers.gradient.options import OPTIONS
from core.solvers.gradient.rules import linear_row, sort_rules

# The solver needs a positive curvature on every variable.
FLAT = 1e-3
UNBOUNDED = 1e30


class Bounds(NamedTuple):
    """Bounds on the design vector."""

    low: Array
    high: Array


class Optimum(NamedTuple):
    vector: Array
    value: float
    shortfall: float


class Relaxation:
    def __init__(self, problem: Problem, design: Design, wanted: Mask) -> None:
        """Set up the program in which only the `wanted` entries of the design vector may move."""
        schema, origin = problem.schema, problem.origin[0]
        self.problem, self.design = problem.freezing(~wanted[: len(schema)]), design
        self.origin = design.encode(origin)
        self.root = self._root_box(wanted[len(schema) :])
        count, is_open = len(schema), self.root.low < self.root.high
        self.numbers = np.flatnonzero(is_open[:count] & ~schema.is_derived)
        self.derived = np.flatnonzero(schema.is_derived & ~schema.is_unknown(origin))
        self.marks = count + np.flatnonzero(is_open[count:])
        self.owners = design.columns[self.marks - count]

        ranks = np.abs(design.positions[self.marks - count] - origin[self.owners])
        self._mark_efforts = problem.unit_cost[self.owners] * np.where(
            schema.is_category[self.owners], ranks > 0, ranks
        )
        self._efforts = problem.unit_cost[self.numbers]
        self._groups = (self.owners == np.unique(self.owners)[:, None]).astype(float)
        rules = sort_rules(schema.rules).rows
        self._rule_rows = np.array([linear_row(design, rule) for rule in rules]).reshape(-1, design.width)
        self._rule_room = np.array([rule.room(problem.baseline[0]) for rule in rules]).reshape(-1, 2).T

    def _root_box(self, wanted_marks: Mask) -> Bounds:
        problem, design, schema = self.problem, self.design, self.problem.schema
        is_marked = design.is_marked(problem.origin[0])
        low, high = (
            np.where(is_marked, 0, np.where(schema.is_derived, limit[0], end[0]))
            for limit, end in ((problem.floor, problem.low), (problem.ceiling, problem.high))
        )
        columns, levels = design.columns, design.positions
        falls = (levels >= problem.low[0, columns]) & (levels <= problem.below[0, columns])
        rises = (levels >= problem.above[0, columns]) & (levels <= problem.high[0, columns])
        is_open = (problem.movable[0] & schema.has_levels)[columns]
        is_allowed = (falls | rises) & wanted_marks
        own = self.origin[len(schema) :]
        return Bounds(np.append(low, own * ~is_open), np.append(high, np.maximum(own, is_open & is_allowed)))

    def linearize(self, center: Array, planes: Array, needs: Array, damping: float) -> None:
        """Ask for `planes @ vector ≥ needs`, with a pull towards the `[F]` point `center`."""
        size = self.size = max(float(self.problem.cost(center[None])[0]), 1e-3)
        self._lift(center)
        self._set_objective(self.design.encode(center), damping)
        numbers, marks = len(self.numbers), len(self.marks)

        gains = planes @ self.basis
        best = np.abs(gains).max(1, initial=1e-12)
        gains = gains / best[:, None]
        gains[:, -2] = 1
        groups = np.zeros((len(self._groups), gains.shape[1]))
        groups[:, 2 * numbers : 2 * numbers + marks] = self._groups
        self._needs, self._gain_unit = (needs - planes @ self.offset) / best, best.max()
        rows = [self.basis[self.derived], self._rule_rows @ self.basis, groups, gains]
        fall, rise = self._rule_room + self._rule_rows @ (
            self.design.encode(self.problem.baseline[0]) - self.offset
        )
        lower, upper = (
            [fall, np.ones(len(groups)), self._needs],
            [rise, np.ones(len(groups)), np.full(len(gains), np.inf)],
        )
        if self.problem.norm.is_maximum:
            efforts = np.zeros((numbers + len(groups), gains.shape[1]))
            efforts[:numbers, : 2 * numbers] = np.tile(np.eye(numbers), 2)
            efforts[numbers:, 2 * numbers : -2] = self._groups * self._mark_efforts / size
            efforts[:, -1] = -1
            rows.append(efforts)
            lower.append(np.full(len(efforts), -np.inf))
            upper.append(np.zeros(len(efforts)))
        self._rows, self._row_ends = (
            np.concatenate(rows),
            np.array([np.concatenate(lower), np.concatenate(upper)]),
        )
        self._program: daqp.Model | None = None

    def _lift(self, center: Array) -> None:
        """Write the design vector as `offset + basis @ variables`."""
        numbers, marks = len(self.numbers), len(self.marks)
        basis, offset = np.zeros((self.design.width, 2 * numbers + marks + 2)), self.origin.copy()
        basis[self.numbers, np.arange(numbers)] = self.size / self._efforts
        basis[self.numbers, numbers + np.arange(numbers)] = -self.size / self._efforts
        basis[self.marks, 2 * numbers + np.arange(marks)] = 1
        offset[self.marks] = 0
        for column, formula, sources in self.problem.schema.derivations:
            with np.errstate(all="ignore"):
                slopes = np.array(formula.slopes(list(center[sources])))
            if column in self.derived and np.isfinite([*slopes, center[column]]).all():
                basis[column] = slopes @ basis[sources]
                offset[column] = center[column] + slopes @ (offset[sources] - np.nan_to_num(center[sources]))
        self.basis, self.offset = basis, offset

    def _set_objective(self, center: Array, damping: float) -> None:
        """Set the objective: the cost, or half its square under ℓ2, plus the pull towards the center.

        Both are in units of the center's cost.
        """
        moves = (center - self.origin)[self.numbers] * self._efforts / self.size
        moves = np.concatenate([moves, -moves]).clip(min=0)
        norm, marks = self.problem.norm, self._mark_efforts / self.size
        # In ℓ∞ a small price on every change keeps those that buy nothing out.
        is_squared = norm.power == 2
        price = 0.01 if norm.is_maximum else float(not is_squared)
        pull = damping / max(int(np.count_nonzero(moves)), 1) if norm.is_maximum else damping
        mark_prices = marks * marks / 2 if is_squared else marks * price
        self._curvature = np.diag([*[pull + is_squared] * len(moves), *[FLAT] * (len(marks) + 2)])
        self._prices = np.concatenate(
            [
                price - pull * moves,
                mark_prices - FLAT * center[self.marks],
                [OPTIONS.shortfall_price, norm.is_maximum],
            ]
        )
        self._constant = pull * (moves @ moves) / 2

    def solve(self, box: Bounds) -> Optimum | None:
        """Return the best vector in the box, or None where the rules leave none."""
        if np.count_nonzero(box.low > box.high):
            return None
        entries = self.numbers, self.marks, self.derived
        lower, upper = _ends(
            *box, self.origin, self.offset, *entries, self._efforts, self.size, self._row_ends
        )
        if self._program is None:
            self._program = daqp.Model()
            self._program.settings = {"primal_tol": 1e-9}
            flag, _ = self._program.setup(self._curvature, self._prices, self._rows, upper, lower)
        else:
            # Neighboring nodes differ in one bound, so the last solution is a few steps from this one.
            flag = self._program.update(bupper=upper, blower=lower)
        if flag >= 0:
            variables, value, flag, _ = self._program.solve()
        if flag < 1:
            self._program = None
            return None
        vector = _vector(self.offset, self.basis, variables, *box)
        return Optimum(vector, value + self._constant, variables[-2] * self._gain_unit)


@for_gradients
def _ends(
    low: Vector,
    high: Vector,
    origin: Vector,
    offset: Vector,
    numbers: IndexVector,
    marks: IndexVector,
    derived: IndexVector,
    efforts: Vector,
    size: float,
    row_ends: Matrix,
) -> tuple[Array, Array]:
    """Return the lower and the upper bounds of the variables and then of the rows, for a box of vectors."""
    ends = np.empty((2, 2 * len(numbers) + len(marks) + 2 + len(derived) + row_ends.shape[1]))
    for side, (own, other) in enumerate(((low, high), (high, low))):
        for i, entry in enumerate(numbers):
            ends[side, i] = max((own[entry] - origin[entry]) * efforts[i] / size, 0)
            ends[side, len(numbers) + i] = max((origin[entry] - other[entry]) * efforts[i] / size, 0)
        at = 2 * len(numbers)
        for i, entry in enumerate(marks):
            ends[side, at + i] = own[entry]
        at += len(marks) + 2
        ends[side, at - 2] = ends[side, at - 1] = side * UNBOUNDED
        for i, entry in enumerate(derived):
            ends[side, at + i] = own[entry] - offset[entry]
        for i in range(row_ends.shape[1]):
            ends[side, at + len(derived) + i] = row_ends[side, i]
        for i in range(ends.shape[1]):
            ends[side, i] = min(max(ends[side, i], -UNBOUNDED), UNBOUNDED)
    return ends[0], ends[1]


@for_gradients
def _vector(offset: Vector, basis: Matrix, variables: Vector, low: Vector, high: Vector) -> Array:
    """Return the design vector of a solution. A variable within the solver's tolerance of 0 counts as 0."""
    vector = np.empty(len(offset))
    for entry in range(len(offset)):
        moved = 0.0
        for i in range(len(variables)):
            if variables[i] >= 1e-8:
                moved += basis[entry, i] * variables[i]
        vector[entry] = min(max(offset[entry] + moved, low[entry]), high[entry])
    return vector
