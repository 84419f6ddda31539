"""Rows that tie derived features to their sources.

A ratio or a product of two moving features is not linear. Its rows are exact at the ends of the bins and
loose between them, so the solver cuts the bins further where a solution has used that room.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from core.arrays import Array, differs
from core.features.rules import ROUNDING
from core.features.schema import Derivation, derived_values
from core.problem.problem import Problem
from core.solvers.exact.choice import Choice
from core.solvers.exact.options import OPTIONS
from core.solvers.exact.program import Program, Sum


def add_derived(program: Program, one: Problem, choices: Sequence[Choice], visited: Sequence[Array]) -> None:
    """Add the rows of every derived feature.

    At the `visited` points, which have bins of their own, the derived values are exact.
    """
    for derivation in one.schema.derivations:
        own, sources = choices[derivation.column], [choices[source] for source in derivation.sources]
        if all(source.is_fixed for source in sources):
            continue
        _add_formula(program, one, derivation, own, sources)
        for point in visited:
            if differs(point, one.origin[0])[derivation.sources].any():
                away = Sum.of(Sum(1.0) - choices[c].holding(point[c]) for c in derivation.sources)
                program.require(away + own.holding(point[derivation.column]), low=1)


def _add_formula(
    program: Program, one: Problem, derivation: Derivation, own: Choice, sources: Sequence[Choice]
) -> None:
    """Add the rows of one formula.

    While all of its sources stay, a derived feature keeps the value that the client sent, which may be
    rounded.
    """
    is_idle = program.variable()
    program.require(Sum.of(Sum(1.0) - source.stays for source in sources) + is_idle, low=1)
    for choice in (own, *sources):
        program.require(choice.stays - is_idle, low=0)
    gap = own.origin - float(derived_values(derivation, one.origin[0]))
    if np.isnan(gap):
        return
    value, formula = own.value - is_idle * gap, derivation.formula
    if formula.linear:
        factors = zip(sources, formula.linear.values(), strict=True)
        _add_equation(program, value, Sum.of(source.value * factor for source, factor in factors))
    elif formula.ratio and sources[1].is_fixed:
        _add_equation(program, value, sources[0].value * (1 / sources[1].origin))
    elif formula.ratio:
        low, high = own.bins.ends
        ends = min(low, own.origin - gap), max(high, own.origin - gap)
        _add_envelope(program, sources[0].brief_value, own.brief_value - is_idle * gap, ends, sources[1])
        _add_ratio_thresholds(program, own, sources[0], sources[1], is_idle)
    else:
        _add_product(program, own.brief_value - is_idle * gap, sources)


def _add_equation(program: Program, left: Sum, right: Sum) -> None:
    rounding = ROUNDING * (abs(left.constant) + abs(right.constant))
    program.require(left - right, -rounding, rounding)


def _add_product(program: Program, product: Sum, factors: Sequence[Choice]) -> None:
    """Add a product's rows.

    They are exact if one factor can move, and an envelope if two can. With more factors there are none.
    """
    first, *others = (factor for factor in factors if not factor.is_fixed)
    fixed = math.prod(factor.origin for factor in factors if factor.is_fixed)
    if not others:
        _add_equation(program, product, first.value * fixed)
    elif len(others) == 1:
        for one, other in itertools.permutations([first, *others]):
            low, high = sorted(fixed * end for end in one.bins.ends)
            _add_envelope(program, product, one.brief_value * fixed, (low, high), other)


def _add_envelope(program: Program, product: Sum, first: Sum, ends: Sequence[float], second: Choice) -> None:
    """Add McCormick's planes around `product = first · second`, for each bin of `second`.

    `first` lies between `ends`. So for each end `a`, and each end `b` of a bin, `(first − a)(second − b)` has
    a known sign wherever `second` is on the bin's side of `b`.
    """
    (low, high), (least, most) = ends, second.bins.ends
    if not np.abs([low, high, least, most]).max() < OPTIONS.endless:
        return
    for side, b, is_off in second.sides():
        room = (high - low) * (b - least if side > 0 else most - b)
        for sign, a in ((side, low), (-side, high)):
            corner = product - first * b - second.brief_value * a + a * b
            program.require(corner * sign + is_off * room, low=-ROUNDING * abs(a * b))


def _add_ratio_thresholds(program: Program, ratio: Choice, top: Choice, bottom: Choice, is_idle: Sum) -> None:
    """Add exact rows at the ends of a ratio's bins.

    With a positive denominator, `ratio ≥ t` is `top − t · bottom ≥ 0`, which is linear.
    """
    corners = np.array(list(itertools.product(top.bins.ends, bottom.bins.ends)))
    if corners[:, 1].min() < 0:
        return
    for side, end, is_off in ratio.sides():
        shortfall = -(side * corners @ [1, -end]).min()
        if 0 < shortfall < OPTIONS.endless:
            excess = (top.brief_value - bottom.brief_value * end) * side
            program.require(excess + (is_off + is_idle) * shortfall, low=0)
