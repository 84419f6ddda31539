"""How the tree solver keeps each kind of rule, and computes derived features.

Compiled code cannot read Python's objects. So `FormulaWriter` writes each rule as records, `excess` says how
far a point breaks one, and `repair` moves features until all of them hold. A new kind of rule needs a number
below, a case in `FormulaWriter.formulas` and a branch in `excess`.
"""

from collections.abc import Sequence
from typing import NamedTuple, assert_never

import numpy as np

from core.arrays import Array, Mask
from core.compiling import Record, Records, allocating, internal
from core.features.feature import FLOAT32_MAX
from core.features.rules import ROUNDING, Condition, Implies, Linear
from core.features.schema import Schema
from core.problem.grid import value_differs
from core.solvers.trees.arrays import Moves, Space
from core.solvers.trees.moves import is_barred, powered_effort, snap

# Mending one rule can break the next. A repair may take one step for each rule, and this many more.
EXTRA_REPAIRS = 4
SECANT_STEPS = 6

# The kinds of formulas. The first three derive a feature, and the others are rules. RANGE is the rule that a
# derived feature stays within its limits.
SUM, PRODUCT, RATIO, LINEAR, LINEAR_CHANGE, IMPLIES, POLICY, RANGE = range(8)
# A formula has the terms from `start` to `stop`, of which those before `middle` are the `when` of a rule.
# The terms from `stop` to `end` name the features whose changes can mend it.
FORMULA = np.dtype(
    [
        *((name, "i8") for name in ("kind", "column", "start", "middle", "stop", "end")),
        *((name, "f8") for name in ("low", "high")),
    ]
)
# A term of a sum, or a condition. `numbers[start:stop]` are its levels' amounts or the positions that it
# admits, if it `is_listed`. `numbers[stop:end]` are positions that it excludes.
TERM = np.dtype(
    [
        *((name, "i8") for name in ("column", "is_listed", "start", "stop", "end")),
        *((name, "f8") for name in ("coefficient", "low", "high")),
    ]
)


class Formulas(NamedTuple):
    """A schema's formulas as arrays.

    The first `derivations` entries derive features, and the rest are rules.
    """

    entries: Records
    terms: Records
    numbers: Array
    derivations: int


class FormulaWriter:
    """Writes a schema's derived features and rules as `Formulas`."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._entries: list[tuple[float, ...]] = []
        self._terms: list[tuple[float, ...]] = []
        self._numbers: list[float] = []
        # The conditions that were written. The search tries the positions on both sides of their limits.
        self.conditions: list[Condition] = []

    def formulas(self) -> Formulas:
        schema = self._schema
        for column, formula, sources in schema.derivations:
            kind = SUM if formula.linear else RATIO if formula.ratio else PRODUCT
            factors = formula.linear.values() if formula.linear else [1.0] * len(sources)
            self._add(kind, [self._term(*pair) for pair in zip(sources, factors, strict=True)], column=column)
        for column, _, _ in schema.derivations:
            self._add(RANGE, [self._term(column)], column=column)
        for rule in schema.rules:
            match rule:
                case Linear():
                    pairs = zip(rule.columns, rule.coefficients, strict=True)
                    terms = [self._term(column, factor, rule.amounts.get(column)) for column, factor in pairs]
                    kind = LINEAR_CHANGE if rule.of_change else LINEAR
                    self._add(kind, terms, limits=(rule.low, rule.high))
                case Implies():
                    terms = [self._condition(condition) for condition in rule.when + rule.then]
                    self._add(POLICY if rule.is_strict else IMPLIES, terms, when=len(rule.when))
                case _:
                    assert_never(rule)
        entries, all_terms = np.array(self._entries, FORMULA), np.array(self._terms, TERM)
        return Formulas(entries, all_terms, np.array(self._numbers, dtype=float), len(schema.derivations))

    def _add(
        self,
        kind: int,
        terms: list[tuple[float, ...]],
        column: int = -1,
        when: int = 0,
        limits: tuple[float, float] = (0, 0),
    ) -> None:
        start, underlying = len(self._terms), self._schema.underlying([int(term[0]) for term in terms])
        self._terms += terms + [self._term(c) for c in underlying if not self._schema.is_derived[c]]
        self._entries.append(
            (kind, column, start, start + when, start + len(terms), len(self._terms), *limits)
        )

    def _term(
        self, column: int, coefficient: float = 1, listed: Array | Sequence[float] | None = None
    ) -> tuple[float, ...]:
        start = len(self._numbers)
        self._numbers.extend(() if listed is None else listed)
        return column, listed is not None, start, len(self._numbers), len(self._numbers), coefficient, 0, 0

    def _condition(self, condition: Condition) -> tuple[float, ...]:
        self.conditions.append(condition)
        head = self._term(condition.column, listed=condition.positions)[:4]
        self._numbers.extend(condition.excluded)
        return *head, len(self._numbers), 1, condition.low, condition.high


@internal
def derive(formulas: Formulas, point: Array, anchor: Array) -> None:
    """Bring the derived features up to date where their sources left `anchor`, as `Schema.derive` does."""
    entries, terms = formulas.entries, formulas.terms
    for number in range(formulas.derivations):
        formula, has_moved = entries[number], False
        value = 0.0 if formula.kind == SUM else 1.0
        for index in range(formula.start, formula.stop):
            source = point[terms[index].column]
            has_moved |= value_differs(source, anchor[terms[index].column])
            if formula.kind == SUM:
                value += terms[index].coefficient * source
            else:
                value = value / source if formula.kind == RATIO and index > formula.start else value * source
        point[formula.column] = (
            (value if abs(value) <= FLOAT32_MAX else np.nan) if has_moved else anchor[formula.column]
        )


@internal
def _admits(term: Record, numbers: Array, position: float) -> bool:
    found = not term.is_listed
    for index in range(term.start, term.end):
        if numbers[index] == position:
            found = index < term.stop
    return found and term.low <= position <= term.high


@internal
def _amount(term: Record, numbers: Array, position: float) -> float:
    return term.coefficient * (
        numbers[term.start + int(position)] if term.is_listed and position >= 0 else position
    )


@internal
def excess(formulas: Formulas, number: int, features: Records, point: Array) -> float:
    """Return 0 if a rule holds.

    Otherwise return how far its sum is too high or too low, or how many of its conditions are unmet.
    """
    rule, terms, numbers = formulas.entries[number], formulas.terms, formulas.numbers
    if rule.kind == RANGE:
        feature, position = features[rule.column], point[rule.column]
        if not value_differs(position, feature.origin):
            return 0.0
        beyond = position - min(max(position, feature.floor), feature.ceiling)
        return (
            0.0 if abs(beyond) <= ROUNDING * abs(position) else beyond if np.isfinite(beyond) else FLOAT32_MAX
        )
    if rule.kind in (IMPLIES, POLICY):
        is_excused, unmet = rule.kind == IMPLIES, 0.0
        for index in range(rule.start, rule.stop):
            term = terms[index]
            position, before = point[term.column], features[term.column].baseline
            if index < rule.middle:
                if not _admits(term, numbers, position):
                    return 0.0
                is_excused &= _admits(term, numbers, before)
            elif not _admits(term, numbers, position):
                is_further = position < min(term.low, before) or position > max(term.high, before)
                is_worse = before == before and (position != before if term.is_listed else is_further)
                unmet += is_worse or not is_excused
        return unmet
    whole, shift, size = 0.0, 0.0, 0.0
    for index in range(rule.start, rule.stop):
        term = terms[index]
        before = _amount(term, numbers, features[term.column].baseline)
        change = _amount(term, numbers, point[term.column]) - before
        whole += before if rule.kind == LINEAR else 0
        if change == change:
            shift, size = shift + change, size + abs(before)
    beyond = shift - min(max(shift, min(rule.low - whole, 0)), max(rule.high - whole, 0))
    return beyond if whole == whole and abs(beyond) > ROUNDING * (size + abs(shift)) / 2 else 0.0


@internal
def gain_near(moves: Moves, column: int, position: float) -> float:
    """Return the gain of the listed move that is nearest to a position."""
    positions, nearest = moves.positions, moves.starts[column]
    for move in range(nearest + 1, moves.starts[column + 1]):
        if abs(positions[move] - position) < abs(positions[nearest] - position):
            nearest = move
    return moves.gains[nearest]


@allocating
def repair(
    space: Space, formulas: Formulas, moves: Moves, origin: Array, point: Array, pinned: int, price: float
) -> bool:
    """Change the point until it keeps every rule, and say whether that worked.

    Each step takes the first broken rule, and moves the one feature that mends it best: as far as possible,
    and then for the least cost net of its gain at `price`. No feature moves twice, and `pinned` not at all.
    """
    derive(formulas, point, origin)
    count = len(formulas.entries)
    if count == 0:
        return True
    features, is_moved = space.features, np.zeros(len(point), np.bool_)
    if pinned >= 0:
        is_moved[pinned] = True
    for _ in range(count + EXTRA_REPAIRS):
        broken = formulas.derivations
        while broken < count and excess(formulas, broken, features, point) == 0:
            broken += 1
        if broken == count:
            return True
        column, position = _best_repair(space, formulas, moves, origin, point, broken, is_moved, price)
        if column < 0:
            break
        point[column], is_moved[column] = position, True
        derive(formulas, point, origin)
    return False


@internal
def _best_repair(
    space: Space,
    formulas: Formulas,
    moves: Moves,
    origin: Array,
    point: Array,
    broken: int,
    is_moved: Mask,
    price: float,
) -> tuple[int, float]:
    """Return the feature to move for one broken rule, or −1 if none helps, and its new position."""
    features, rule = space.features, formulas.entries[broken]
    before, changes = excess(formulas, broken, features, point), 0
    for column in range(len(point)):
        changes += powered_effort(features[column], point[column], space.power) > 0
    best, best_position, least_left, least_cost = -1, 0.0, abs(before), -np.inf
    for index in range(rule.stop, rule.end):
        column = formulas.terms[index].column
        feature, held = features[column], point[column]
        if (
            is_moved[column]
            or not feature.low < feature.high
            or (held == feature.origin and changes >= space.max_changes)
        ):
            continue
        first, stop = moves.starts[column], moves.starts[column + 1]
        is_solved = rule.kind not in (IMPLIES, POLICY) and not feature.has_levels
        wanted = _solve(formulas, broken, features, origin, point, column) if is_solved else held
        spent = powered_effort(feature, held, space.power) - price * gain_near(moves, column, held)
        for way in range(3 if is_solved else stop - first):
            position, gain = (
                moves.positions[first + way * (not is_solved)],
                moves.gains[first + way * (not is_solved)],
            )
            if is_solved:
                position = snap(feature, space.barred, wanted, 1.0 if way else -1.0)
                # An equation can need more digits than the grid has, which a number without a step may have.
                is_between = feature.low <= wanted <= feature.below or feature.above <= wanted <= feature.high
                if (
                    way == 2
                    and is_between
                    and not (feature.has_step or is_barred(feature, space.barred, wanted))
                ):
                    position = wanted
                gain = gain_near(moves, column, position)
            point[column] = position
            derive(formulas, point, origin)
            left = abs(excess(formulas, broken, features, point))
            net = powered_effort(feature, position, space.power) - price * gain - spent
            if left < least_left or (
                left == least_left and net < least_cost and not (is_solved and way == 2 and best == column)
            ):
                best, best_position, least_left, least_cost = column, position, left, net
        point[column] = held
        derive(formulas, point, origin)
    return best, best_position


@internal
def _solve(
    formulas: Formulas, number: int, features: Records, origin: Array, point: Array, column: int
) -> float:
    """Return the position of one number at which a sum just keeps its rule, by the secant method."""
    feature, held = features[column], point[column]
    for _ in range(SECANT_STEPS):
        position, step = point[column], feature.grid / feature.per / 64
        derive(formulas, point, origin)
        before = excess(formulas, number, features, point)
        point[column] = position + step
        derive(formulas, point, origin)
        after = excess(formulas, number, features, point)
        if before != 0 and after == 0:
            break
        point[column] = position
        if before == 0 or before == after:
            break
        point[column] = position - before * step / (after - before)
    wanted, point[column] = point[column], held
    return wanted if np.isfinite(wanted) else held
