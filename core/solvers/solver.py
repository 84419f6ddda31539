"""The interface that every solver has, and its result."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Array, Indices, Mask
from core.problem.problem import Problem


@dataclass
class Solution:
    """What a search proposes: `[B, F]` points, and the `[B]` mask of the applicants for whom one was found.

    The row of an applicant without a point holds their origin. No advice costs less than an applicant's
    lower bound, which is 0 where nothing is proved, and infinite where no feasible point is approved.
    """

    points: Array
    found: Mask
    lower_bounds: Array

    @classmethod
    def empty(cls, problem: Problem) -> Self:
        return cls(problem.origin.copy(), np.zeros(len(problem), dtype=bool), np.zeros(len(problem)))

    def point(self, row: int = 0) -> Array | None:
        return self.points[row] if self.found[row] else None

    def accept(self, rows: int | Indices | Mask, points: Array | None) -> Self:
        """Record the points of some applicants. None changes nothing."""
        if points is not None:
            self.points[rows], self.found[rows] = points, True
        return self

    def merge(self, rows: Indices, part: "Solution") -> Self:
        """Take over the solution of a problem that had only these applicants."""
        self.points[rows], self.found[rows] = part.points, part.found
        self.lower_bounds[rows] = part.lower_bounds
        return self

    def keep(self, rows: Mask, problem: Problem) -> Self:
        """Drop the points of all other applicants."""
        if np.count_nonzero(rows) < len(rows):
            self.points[~rows], self.found[~rows] = problem.origin[~rows], False
        return self


class Solver(ABC):
    """An algorithm that looks for cheap counterfactuals. It keeps nothing between calls but its options."""

    @abstractmethod
    def solve(self, problem: Problem, start: Array | None = None) -> Solution:
        """Return the cheapest point found for each applicant. `start` has a `[B, F]` hint for each.

        A point is feasible (`problem.is_feasible`) and has a `problem.margin` of 0 or more. The work is
        bounded and deterministic, and ends with the best so far once `problem.clock.expired()`.
        """
