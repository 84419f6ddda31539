"""Look for a cheaper point that the gradient hides: a long move of one feature, or of two or three.

Moves are judged by the live model's own scores, as a share of what the incumbent gained.
"""

import numpy as np

from core.arrays import Array, Indices
from core.problem.problem import Problem
from core.solvers.gradient.options import OPTIONS


def restart_point(one: Problem, incumbent: Array) -> Array | None:
    """Return an `[F]` point from which a search promises to beat one applicant's `incumbent`, or None."""
    if len(one.schema) > OPTIONS.restart_features or one.clock.expired():
        return None
    origin, cost = one.origin[0], one.cost(incumbent[None])[0]
    before, after = one.decision.margin(one.model.predict(np.stack([origin, incumbent])))

    def gained(changes: Array) -> Array:
        scores = one.predict(one.complete(origin + changes))
        return (one.decision.margin(scores) - before) / (after - before)

    moves, columns = _single_moves(one, cost)
    efforts, singles = one.cost(origin + moves), gained(moves)
    best = np.argsort(efforts / singles.clip(1e-9, 1))[: OPTIONS.beam_width]
    moves, columns, efforts, singles = moves[best], columns[best], efforts[best], singles[best]
    plans, costs, gains = [moves], [efforts], [singles]
    for _ in ("pairs", "triples"):
        first, last = np.nonzero(plans[-1][:, columns] == 0)
        joined = one.norm(np.column_stack([costs[-1][first], efforts[last]]))
        best = np.argsort(joined / (gains[-1][first] + singles[last]).clip(1e-9, 1) ** 2)[
            : OPTIONS.beam_width
        ]
        plans.append(plans[-1][first[best]] + moves[last[best]])
        costs.append(joined[best])
        gains.append(gained(plans[-1]))
    prices = _prices(np.concatenate(costs), np.concatenate(gains))
    ranked = np.argsort(prices)[: (prices < (1 - OPTIONS.restart_saving) * cost).sum()]
    if not len(ranked):
        return None
    points = one.snap(origin + np.concatenate(plans)[ranked])
    points = points[one.is_feasible(points)][: OPTIONS.finalists]
    before, after, *margins = one.estimate(np.vstack([origin, incumbent, points]), OPTIONS.finalist_samples)
    prices = _prices(one.cost(points), (np.array(margins) - before) / (after - before))
    return points[prices.argmin()] if prices.min(initial=np.inf) < cost else None


def _prices(costs: Array, gains: Array) -> Array:
    """Return what each plan would cost if it went on at its own rate until it had the incumbent's gain."""
    return np.where(gains >= OPTIONS.restart_gain, costs / gains.clip(OPTIONS.restart_gain, 1), np.inf)


def _single_moves(one: Problem, cost: float) -> tuple[Array, Indices]:
    """Return `[n, F]` changes that each move one number or ordinal, and the column that each moves."""
    origin, is_free = one.origin[0], one.movable[0] & ~one.schema.is_category
    lengths = np.outer([-1, 1], OPTIONS.restart_lengths).reshape(-1, 1)
    ends = np.sort(one.snap(origin + lengths * cost * is_free / np.where(is_free, one.unit_cost, 1)), axis=0)
    rows, columns = np.nonzero(one.changed(ends) & (ends != np.roll(ends, 1, axis=0)))
    moves = np.zeros((len(rows), len(origin)))
    moves[np.arange(len(rows)), columns] = (ends - origin)[rows, columns]
    return moves, columns
