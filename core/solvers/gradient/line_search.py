"""Stretch or shrink the descent's change until its margin, on the full risk, is just above 0.

The surrogate's few samples misjudge the margin by a nearly constant amount, so a search along one line
corrects it, mostly at the second check. Only the check's value is used, so nothing is fitted to its samples.
"""

from typing import Annotated

import numba
import numpy as np

from core.arrays import Array, Mask
from core.compiling import Matrix, Records, Vector, for_gradients
from core.problem.problem import Problem
from core.solvers.gradient.descent import Descent
from core.solvers.gradient.options import OPTIONS
from core.solvers.solver import Solution

# The state of one applicant's search. A place on the line is 0 at the descent's point, and −1 where the
# change along the line is fully undone.
SEARCH = np.dtype(
    [
        # The place to check next, the highest that fell short, and the lowest that passed.
        *((name, "f8") for name in ("at", "short", "past")),
        # The place and the margin of the previous check, and the margin's slope along the line.
        *((name, "f8") for name in ("last_at", "last_margin", "slope")),
        # What the descent's whole change gains.
        ("gain", "f8"),
    ]
)


def line_search(problem: Problem, descent: Descent) -> Solution:
    """Return the cheapest feasible point on each applicant's line that has a margin of 0 or more."""
    points = starts = descent.points
    lines, searches = _lines(
        starts, descent.gradient, problem.origin, problem.low, problem.high, problem.grid
    )
    solution, rows, part = Solution.empty(problem), np.arange(len(problem)), problem
    for attempt in range(OPTIONS.line_steps):
        points = part.snap(points)
        margin = part.margin(points) - OPTIONS.least_margin
        passes = margin >= 0
        solution.accept(rows[passes], points[passes])
        goes_on = _advance(searches, margin, attempt, OPTIONS.line_tolerance, OPTIONS.overshoot)
        if not (count := np.count_nonzero(goes_on)):
            break
        if count < len(rows):
            rows, starts, lines, searches = rows[goes_on], starts[goes_on], lines[goes_on], searches[goes_on]
            part = problem.take(rows)
        # The closest counterfactual is the answer once time is up, so its first miss is still corrected.
        if part.clock.expired() and (attempt or not part.is_closest):
            break
        points = starts + searches["at"][:, None] * lines
    return solution.keep(problem.is_feasible(solution.points), problem)


@for_gradients
def _lines(
    points: Matrix, gradient: Matrix, origin: Matrix, low: Matrix, high: Matrix, grid: Matrix
) -> tuple[Array, Records]:
    """Return each applicant's `[F]` direction, and the starting state of their search."""
    lines, searches = np.empty(points.shape), np.empty(len(points), SEARCH)
    is_inside = np.empty(points.shape[1], np.bool_)
    for row in range(len(points)):
        gain = inner_gain = 0.0
        for c in range(len(is_inside)):
            point = points[row, c]
            lines[row, c] = point - origin[row, c] if low[row, c] < high[row, c] else 0
            is_inside[c] = min(point - low[row, c], high[row, c] - point) > grid[row, c] / 2
            gain += lines[row, c] * gradient[row, c]
            inner_gain += lines[row, c] * gradient[row, c] * is_inside[c]
        # A feature at the end of its range gains most for its cost. So it stays there, as long as the other
        # features have enough gain to adjust.
        has_slack, search = inner_gain > 0.05 * gain, searches[row]
        for c in range(len(is_inside)):
            lines[row, c] *= is_inside[c] or not has_slack
        search.at, search.short, search.past = 0, -1, np.inf
        search.slope, search.gain = max(inner_gain if has_slack else gain, 1e-9), gain
    return lines, searches


@for_gradients
def _advance(
    searches: Annotated[Records, numba.from_dtype(SEARCH)[:]],
    margins: Vector,
    attempt: int,
    tolerance: float,
    overshoot: float,
) -> Mask:
    """Take one step of the secant method in each search's bracket, and return which searches go on."""
    goes_on = np.empty(len(searches), np.bool_)
    for row in range(len(searches)):
        search, margin = searches[row], margins[row]
        at, allowance = search.at, tolerance * (1 << attempt) * search.gain
        search.short, search.past = (search.short, at) if margin >= 0 else (at, search.past)
        goes_on[row] = not 0 <= margin <= max(allowance, 0)
        if attempt:
            secant = 0 if at == search.last_at else (margin - search.last_margin) / (at - search.last_at)
            goes_on[row] &= secant > 0.05 * search.slope or search.past < np.inf
            search.slope = min(max(secant, search.slope / 4), search.slope * 4)
        aim = min(overshoot * abs(margin) + allowance / 8, allowance)
        following = at + min((aim - margin) / search.slope, 1)
        search.at = following if search.short < following < search.past else (search.short + search.past) / 2
        search.last_at, search.last_margin = at, margin
    return goes_on
