"""Represent values that depend on the features piece by piece, as the points of a scorecard do.

A `Piecewise` is a constant, a `Number` that the graph holds, or `Cases` of one variable, each of which is a
`Piecewise` again. This is an ordered decision diagram: variables come in one fixed order on every path, so
two diagrams combine by walking both at once. A constant is a float, a text, or None for a missing value.
Truth is 1.0 or 0.0, and None is unknown.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from core.errors import require
from core.features.feature import Level, level_key
from core.models.formats.builder import GraphBuilder, Levels, Number
from core.models.formats.fields import Field
from core.models.formats.matching import BOOLEANS, Source, match_levels, needs_levels, unknown_levels

Constant = float | str | None
Leaf = Constant | Number

# The pieces that one model may have evaluated. Conditions on many features at once multiply them.
MAX_PIECES = 400_000
TOO_COMPLEX = "The model's conditions divide the features into too many cases."


@dataclass(frozen=True)
class Cases:
    """This value depends on one variable. Levels have a case each, and a number one for each interval.

    Each interval goes up to and includes one of the `edges`, and the last lies above them all.
    """

    variable: Number | Levels
    edges: tuple[float, ...]
    cases: tuple["Piecewise", ...]
    missing: "Piecewise"


Piecewise = Leaf | Cases


class Interval(NamedTuple):
    """An interval holds the numbers between two ends, each of which may be open."""

    low: float = -math.inf
    high: float = math.inf
    low_is_open: bool = False
    high_is_open: bool = False

    @classmethod
    def of(cls, number: float) -> Self:
        return cls(number, number)

    @property
    def first(self) -> float:
        """This is the lowest float in the interval."""
        return math.nextafter(self.low, math.inf) if self.low_is_open and self.low > -math.inf else self.low

    @property
    def last(self) -> float:
        """This is the highest float in the interval."""
        is_open = self.high_is_open and self.high < math.inf
        return math.nextafter(self.high, -math.inf) if is_open else self.high


class StepFunction:
    """Bins map a value to the result of the first bin that holds it. A bin is an interval or a text."""

    def __init__(self, bins: Sequence[tuple[Interval | str, Leaf]], other: Leaf, missing: Leaf) -> None:
        self.other, self.missing = other, missing
        self.texts = {held: result for held, result in reversed(bins) if isinstance(held, str)}
        spans = [
            (math.nextafter(held.first, -math.inf), held.last, result)
            for held, result in bins
            if isinstance(held, Interval)
        ]
        self.edges = sorted({end for below, last, _ in spans for end in (below, last) if math.isfinite(end)})
        self.results = [other] * (len(self.edges) + 1)
        for below, last, result in reversed(spans):
            start = bisect_left(self.edges, below) + 1 if below > -math.inf else 0
            stop = bisect_left(self.edges, last) + 1
            self.results[start:stop] = [result] * (stop - start)

    def of_number(self, number: Number) -> Piecewise:
        return _simplified(number, self.edges, self.results, self.missing)

    def of_constant(self, value: Constant) -> Leaf:
        if isinstance(value, str):
            return self.texts.get(value, self.other)
        return self.missing if value is None else self.results[bisect_left(self.edges, value)]


class Combiner:
    """A combiner applies functions to diagrams, and refuses a model once that has taken too much work."""

    def __init__(self) -> None:
        self._pieces = 0

    def combine(self, function: Callable[..., Leaf], *values: Piecewise) -> Piecewise:
        """Apply a function to the diagrams' leaves, and return the diagram of its results."""
        self._pieces += 1
        require(self._pieces <= MAX_PIECES, "file_id", TOO_COMPLEX)
        inner = [value for value in values if isinstance(value, Cases)]
        if not inner:
            return function(*values)
        first = min(inner, key=lambda value: str(value.variable.column))
        variable = first.variable
        edges = sorted({edge for value in inner if value.variable == variable for edge in value.edges})
        count = variable.count if isinstance(variable, Levels) else len(edges) + 1

        def pieces(value: Piecewise) -> list[Piecewise]:
            if not isinstance(value, Cases) or value.variable != variable:
                return [value] * (count + 1)
            if isinstance(variable, Levels):
                return [*value.cases, value.missing]
            below_edges = [value.cases[bisect_left(value.edges, edge)] for edge in edges]
            return [*below_edges, value.cases[-1], value.missing]

        *cases, missing = (self.combine(function, *piece) for piece in zip(*map(pieces, values), strict=True))
        return _simplified(variable, edges, cases, missing)

    def binned(self, bins: StepFunction, value: Piecewise) -> Piecewise:
        """Return the result of the bin that holds the value."""
        numbers = list(dict.fromkeys(leaf for leaf in leaves(value) if isinstance(leaf, Number)))

        def result(leaf: Leaf, *of_numbers: Leaf) -> Leaf:
            return of_numbers[numbers.index(leaf)] if isinstance(leaf, Number) else bins.of_constant(leaf)

        return self.combine(result, value, *map(bins.of_number, numbers))

    def choose(self, condition: Piecewise, if_true: Piecewise, otherwise: Piecewise) -> Piecewise:
        """Return `if_true` where the condition is true, and `otherwise` where it is false or unknown."""
        return self.combine(lambda holds, yes, no: yes if holds else no, condition, if_true, otherwise)

    def is_missing(self, value: Piecewise) -> Piecewise:
        return self.binned(StepFunction([], 0.0, 1.0), value)

    def fill_missing(self, value: Piecewise, replacement: Constant) -> Piecewise:
        return value if replacement is None else self.choose(self.is_missing(value), replacement, value)


def _simplified(
    variable: Number | Levels, edges: Sequence[float], cases: Sequence[Piecewise], missing: Piecewise
) -> Piecewise:
    """Return the cases with equal neighbours merged, or their one value where all are equal."""
    if all(case == missing for case in cases):
        return missing
    if isinstance(variable, Levels):
        return Cases(variable, (), tuple(cases), missing)
    kept = [index for index in range(len(edges)) if cases[index] != cases[index + 1]]
    return Cases(variable, tuple(edges[i] for i in kept), (*(cases[i] for i in kept), cases[-1]), missing)


def parts(value: Piecewise) -> Iterator[Piecewise]:
    """Yield a diagram and everything below it. A part that several paths share is yielded once."""
    pending, seen = [value], set()
    while pending:
        part = pending.pop()
        if id(part) not in seen:
            seen.add(id(part))
            yield part
            pending += [part.missing, *part.cases[::-1]] if isinstance(part, Cases) else []


def leaves(value: Piecewise) -> Iterator[Leaf]:
    return (part for part in parts(value) if not isinstance(part, Cases))


def scored_range(value: Piecewise) -> tuple[float, float]:
    """Return the lowest and the highest number that has a result, apart from bins of a single number."""
    if not isinstance(value, Cases):
        return -math.inf, math.inf
    starts = [-math.inf, *(math.nextafter(edge, math.inf) for edge in value.edges)]
    spans = zip(starts, [*value.edges, math.inf], value.cases, strict=True)
    scored = [(first, last) for first, last, case in spans if case is not None and first < last]
    return (scored[0][0], scored[-1][1]) if scored else (-math.inf, math.inf)


def constant(text: Level) -> float | str:
    """Return a level or a file's literal as a constant, so that `2`, `"2.0"` and `"2"` are equal."""
    return BOOLEANS.get(str(text).casefold(), level_key(text))


def bin_of(value: float | str) -> Interval | str:
    """Return the bin that holds one constant."""
    return value if isinstance(value, str) else Interval.of(value)


def input_value(graph: GraphBuilder, source: Source, field: Field) -> Piecewise:
    """Return a feature's value as a card or a PMML model compares it, with levels in the file's spelling."""
    variable, feature = graph.variables[source.column], source.feature
    if isinstance(variable, Number):
        if field.levels and all(isinstance(constant(level), str) for level in field.levels):
            raise needs_levels(source, field.levels)
        return variable
    if source.dummy is not None:
        *cases, missing = source.dummy_values()
        return Cases(variable, (), tuple(cases), missing)
    matches = match_levels(feature, field.levels)
    has_names = any(isinstance(constant(level), str) for level in field.levels)
    values: Sequence[Level]
    if any(match is not None for match in matches) and (has_names or feature.encoding != "index"):
        values = [v if m is None else field.levels[m] for v, m in zip(feature.values, matches, strict=True)]
    elif has_names:
        raise unknown_levels(source, feature.values, field.levels)
    else:
        by_value = feature.numbers and feature.encoding != "index"
        values = feature.values if by_value else range(len(feature.values))
    return Cases(variable, (), tuple(map(constant, values)), None)
