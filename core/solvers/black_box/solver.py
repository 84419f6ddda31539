"""The black-box solver, and the order of its steps."""

import numpy as np

from core.arrays import Array, Mask
from core.problem.problem import Problem
from core.solvers.black_box.archive import Archive
from core.solvers.black_box.candidates import CandidateMoves
from core.solvers.black_box.exhaustive import MAX_POINTS, combinations, grid_positions
from core.solvers.black_box.gains import GainEstimator
from core.solvers.black_box.local_search import LocalSearch
from core.solvers.black_box.options import OPTIONS
from core.solvers.black_box.repair import Repair
from core.solvers.pruning import finish
from core.solvers.solver import Solution, Solver


class BlackBoxSolver(Solver):
    """A solver that needs only the model's scores. The package's docstring describes its method."""

    def solve(self, problem: Problem, start: Array | None = None) -> Solution:
        solution = Solution.empty(problem)
        for row in range(len(problem)):
            hint = start[row] if start is not None and problem.is_feasible(start)[row] else None
            with np.errstate(invalid="ignore", over="ignore"):
                solution.accept(row, BlackBoxSearch(problem.among([row])).run(hint))
        return finish(problem, solution)


class BlackBoxSearch:
    """The state of the search for one applicant."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.origin = problem, problem.origin[0]
        self.archive, self.estimator, self.repair = Archive(problem), GainEstimator(problem), Repair(problem)
        self.candidates = CandidateMoves(problem, self.estimator.models, self.estimator.is_noisy)
        self.local_search = LocalSearch(self.archive, self.candidates, self.estimator, self.repair)
        self._centers: set[bytes] = set()
        self._supports: set[bytes] = set()

    def run(self, start: Array | None) -> Array | None:
        archive = self.archive
        # An applicant who fails the policy is not feasible as they are, so the search begins at a repair.
        archive.score(self.repair(self.problem.origin)[0])
        if start is not None:
            archive.evaluate(start)
        archive.confirm()
        if archive.incumbent_cost == 0 or not self.problem.movable.any():
            return archive.incumbent
        if len(archive.points):
            self._descend(archive.points[0] if start is None else start)
        if archive.incumbent is None and not self.problem.clock.expired():
            self._try_random_points()
            self._descend(self._next_center())
        if archive.incumbent is None:
            archive.evaluate_safest()
        self._try_all()
        self._tighten()
        return archive.incumbent

    def _descend(self, center: Array | None) -> None:
        # Rules and derived features tie moves together, so sums of gains mislead more often.
        archive, idle, patience = self.archive, 0, OPTIONS.patience + self.repair.has_links
        for _ in range(OPTIONS.rounds):
            if (
                center is None
                or idle >= (1 if archive.incumbent is None else patience)
                or self.problem.clock.expired()
            ):
                return
            cost, margin = archive.incumbent_cost, archive.margins.max()
            self._centers.add(center.tobytes())
            self._supports.add(self.problem.changed(center).tobytes())
            self.local_search.explore(center)
            climbed = archive.incumbent is None and archive.margins.max() > margin * (1 - OPTIONS.least_climb)
            idle = 0 if climbed or archive.incumbent_cost < cost * (1 - OPTIONS.least_saving) else idle + 1
            center = self._next_center()

    def _next_center(self) -> Array | None:
        """Return the incumbent if it is new, or else the most promising point that changes other features."""
        archive = self.archive
        margins = archive.margins
        if archive.incumbent is None:
            return next(
                (p for p in archive.points[np.argsort(-margins)] if p.tobytes() not in self._centers), None
            )
        if archive.incumbent.tobytes() not in self._centers:
            return archive.incumbent
        # What each point would cost if it went on, at its own rate, until it passed.
        done = (1 - np.minimum(margins, 0) / min(margins[0], -1e-9)).clip(1e-3, 1)
        ranked = archive.points[
            np.argsort(np.where(archive.costs > 0, archive.costs / done**2, np.inf))[:200]
        ]
        supports = self.problem.changed(ranked)
        return next(
            (p for p, s in zip(ranked, supports, strict=True) if s.tobytes() not in self._supports), None
        )

    def _try_random_points(self) -> None:
        """Score random points. They help where no single change moves the score, as in a flat region."""
        problem, random = self.problem, np.random.default_rng(0)
        count = OPTIONS.random_points[self.estimator.is_expensive and self._has_approval()]
        shape = (count, len(self.origin))
        shares = np.where(
            random.random(shape) < 0.3, 1, random.random(shape) ** random.uniform(1, 3, (count, 1))
        )
        ends = np.where(random.random(shape) < 0.5, problem.low, problem.high)
        ends = np.where(ends == self.origin, problem.low + problem.high - ends, ends)
        free = problem.movable[0]
        most = min(
            free.sum(), free.sum() if problem.settings.max_changes is None else problem.settings.max_changes
        )
        ranks = np.argsort(np.argsort(random.random(shape) - free, axis=1), axis=1)
        changes = (ends - self.origin) * shares * (ranks < random.integers(most // 2, most + 1, (count, 1)))
        costs = problem.cost(self.origin + changes)[:, None]
        changes *= (
            np.minimum(1, self.archive.budget / np.maximum(costs, 1e-30)) ** ~problem.schema.is_category
        )
        self.archive.score(self.repair(problem.snap(self.origin + changes))[0][: 2 * count])
        self.archive.confirm()

    def _has_approval(self) -> bool:
        safest = self.archive.points[np.argsort(-self.archive.margins, kind="stable")[:1]]
        return bool(self.problem.decision.passes(self.problem.model.predict(safest)).any())

    def _try_all(self) -> None:
        """Try every point that is cheaper than the incumbent, if there are few. That gives the optimum."""
        problem, archive = self.problem, self.archive
        size = np.where(problem.movable, (problem.high - problem.low) / problem.grid + 1, 1).prod()
        limit = MAX_POINTS if archive.incumbent is None or size <= 2 * MAX_POINTS else OPTIONS.few_points
        moves = None if self.problem.clock.expired() else self._all_moves(limit)
        points = None if moves is None else combinations(problem, moves, archive.budget, limit)
        if points is None:
            return
        points = self.repair(points)[0] if len(points) <= OPTIONS.few_points else points
        points = points[problem.is_feasible(points)]
        points = points[problem.decision.passes(problem.predict(points))]
        points = points[np.argsort(problem.cost(points), kind="stable")[: OPTIONS.few_points]]
        for first in range(0, len(points), OPTIONS.batch):
            if self.problem.clock.expired() or problem.cost(points[first][None])[0] > archive.budget:
                return
            archive.score(points[first : first + OPTIONS.batch])
            archive.confirm()

    def _all_moves(self, limit: int) -> list[Array] | None:
        """Return each feature's moves, or None if there are too many.

        They are its breakpoints if no position between those can be better, and else its whole grid.
        """
        problem, moves = self.problem, []
        breakpoints_suffice = not (self.candidates.is_smooth or self.repair.has_links)
        for column, start in enumerate(self.origin):
            positions: Array | None = np.empty(0)
            if problem.movable[0, column]:
                is_category = problem.schema.is_category[column]
                reach = np.inf if is_category else self.archive.budget / problem.unit_cost[column]
                positions = grid_positions(problem, column, start - reach, start + reach, min(limit, 2000))
            if self.candidates.is_number[column] and (breakpoints_suffice or positions is None):
                if self.candidates.is_smooth:
                    return None
                breakpoints = self.candidates.breakpoints[:, column]
                positions = breakpoints[(breakpoints == breakpoints) & (breakpoints != start)]
            if positions is None:
                return None
            moves.append(positions)
        return moves

    def _tighten(self) -> None:
        """Shrink the incumbent's changes while it still passes: first together, and then each alone."""
        problem, archive = self.problem, self.archive
        if archive.incumbent is None:
            return
        is_fine = self.candidates.is_smooth or self.repair.has_links
        changed = problem.changed(archive.incumbent)
        if is_fine and changed.sum() > 1 and not problem.norm.is_sparse:
            self._shrink(changed & ~problem.schema.is_category)
        if is_fine or problem.norm.is_maximum:
            for column in np.argsort(-problem.efforts(archive.incumbent[None])[0])[: changed.sum()]:
                self._shrink(np.arange(len(changed)) == column)

    def _shrink(self, features: Mask) -> None:
        """Move these features back towards the origin.

        Each pass searches an eighth of the last one's line.
        """
        problem, archive = self.problem, self.archive
        assert archive.incumbent is not None
        far, outward = archive.incumbent, np.sign(np.nan_to_num(archive.incumbent - self.origin))
        low, high = 0.0, 1.0
        for _ in range(2 if self.estimator.is_noisy else 7):
            is_tight = self.estimator.is_noisy and archive.incumbent_margin < 0.003
            if is_tight or self.problem.clock.expired():
                return
            shares = np.linspace(low, high, 9)
            snapped = problem.snap(self.origin + shares[:, None] * (far - self.origin), outward)
            line = problem.complete(np.where(features, snapped, far))
            points, parents = self.repair(line[:-1])
            passing = parents[(archive.score(points) >= 0) & (archive.cost(points) <= archive.incumbent_cost)]
            first = passing.min(initial=8)
            if first == 0 or len({point.tobytes() for point in line}) <= 2:
                break
            low, high = shares[first - 1], shares[first]
        archive.confirm()
