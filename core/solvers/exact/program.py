"""Builds a mixed-integer linear program and solves it with HiGHS.

HiGHS works to a tolerance. Every row is widened by more than that, so that no valid point is cut off and a
bound is a proof.
"""

import math
import time
from collections.abc import Iterable, Mapping
from typing import NamedTuple

import highspy
import numpy as np
from scipy import sparse

from core.arrays import Array
from core.solvers.exact.options import OPTIONS, Work

Status = highspy.HighsModelStatus
STOPPED = (Status.kOptimal, Status.kTimeLimit, Status.kSolutionLimit)


class TooLargeError(Exception):
    """The program has outgrown its limit, or the time for building it has run out."""


class Sum:
    """A constant plus multiples of variables. `terms` maps each variable's number to its coefficient."""

    __slots__ = ("constant", "terms")
    # Makes numpy's numbers leave arithmetic with a sum to this class.
    __array_ufunc__ = None

    def __init__(self, constant: float = 0.0, terms: Mapping[int, float] | None = None) -> None:
        self.constant, self.terms = constant, dict(terms or {})

    @classmethod
    def of(cls, parts: Iterable["Sum"]) -> "Sum":
        total = cls()
        for part in parts:
            total.add(part)
        return total

    def add(self, other: "Sum | float", factor: float = 1.0) -> "Sum":
        """Add a multiple of another sum or of a number, in place."""
        if not isinstance(other, Sum):
            self.constant += factor * other
            return self
        self.constant += factor * other.constant
        for variable, coefficient in other.terms.items():
            self.terms[variable] = self.terms.get(variable, 0.0) + factor * coefficient
        return self

    def __add__(self, other: "Sum | float") -> "Sum":
        return Sum(self.constant, self.terms).add(other)

    def __sub__(self, other: "Sum | float") -> "Sum":
        return Sum(self.constant, self.terms).add(other, -1.0)

    def __mul__(self, factor: float) -> "Sum":
        return Sum().add(self, factor)

    def at(self, values: Array) -> float:
        return self.constant + float(values[list(self.terms)] @ list(self.terms.values()))


class Result(NamedTuple):
    # No solution has a smaller objective. It is infinite where there is none.
    bound: float
    # The variables' values in the best solution that was found.
    values: Array | None = None


class Program:
    """Variables that run from 0 to an upper end, and rows that bound sums of them."""

    def __init__(self, work: Work, deadline: float) -> None:
        self._work, self._deadline = work, deadline
        self._upper: list[float] = []
        self._is_integer: list[bool] = []
        self._starts, self._variables = [0], list[int]()
        self._coefficients: list[float] = []
        self._ends: list[tuple[float, float]] = []

    def variable(self, upper: float = 1.0, is_integer: bool = False) -> Sum:
        self._upper.append(upper)
        self._is_integer.append(is_integer)
        return Sum(0.0, {len(self._upper) - 1: 1.0})

    def require(self, total: Sum, low: float = -math.inf, high: float = math.inf) -> None:
        self._variables += total.terms
        self._coefficients += total.terms.values()
        self._starts.append(len(self._variables))
        self._ends.append((low - total.constant, high - total.constant))
        self.check_size()

    def check_size(self, more: int = 0) -> None:
        if len(self._variables) + more > self._work.entries or time.monotonic() > self._deadline:
            raise TooLargeError

    def minimize(self, objective: Sum, start: Mapping[int, float] | None = None) -> Result:
        """Minimize an objective that is at most about 1. `start` has the integers of a known solution."""
        matrix, low, high = self._relaxed_rows()
        if ((np.diff(matrix.indptr) == 0) & ((low > 0) | (high < 0))).any():
            return Result(math.inf)
        if not self._upper:
            return Result(objective.constant, np.empty(0))
        highs = self._run(matrix, low, high, objective, start, presolve=True)
        # HiGHS' presolve has called feasible programs infeasible. Where it was given a start, that verdict
        # shows as an optimum that took no node. Either is believed only if it holds without presolve.
        status, took_no_node = highs.getModelStatus(), highs.getInfo().mip_node_count == 0
        if status == Status.kInfeasible or (start and status == Status.kOptimal and took_no_node):
            highs = self._run(matrix, low, high, objective, start, presolve=False)
        return self._result(highs)

    def _run(
        self,
        matrix: sparse.csr_array,
        low: Array,
        high: Array,
        objective: Sum,
        start: Mapping[int, float] | None,
        presolve: bool,
    ) -> highspy.Highs:
        highs, count = highspy.Highs(), len(self._upper)
        limits: dict[str, float | str] = {
            "presolve": "choose" if presolve else "off",
            "mip_max_nodes": self._work.nodes,
            "mip_max_improving_sols": self._work.solutions,
            "time_limit": max(self._deadline - time.monotonic(), 1e-3),
        }
        for name, value in {**OPTIONS.highs, **limits}.items():
            highs.setOptionValue(name, value)
        costs = np.zeros(count)
        costs[list(objective.terms)] = list(objective.terms.values())
        highs.passModel(  # type: ignore[call-overload]
            *(count, len(low), matrix.nnz, highspy.MatrixFormat.kRowwise, highspy.ObjSense.kMinimize),
            *(objective.constant, costs, np.zeros(count), np.array(self._upper), low, high),
            *(matrix.indptr, matrix.indices, matrix.data, np.array(self._is_integer, dtype=np.int32)),
        )
        if start:
            highs.setSolution(len(start), np.array(list(start), np.int32), np.array(list(start.values())))
        highs.run()
        return highs

    def _result(self, highs: highspy.Highs) -> Result:
        status, info = highs.getModelStatus(), highs.getInfo()
        if status == Status.kInfeasible:
            return Result(math.inf)
        if status not in STOPPED or not (any(self._is_integer) or status == Status.kOptimal):
            return Result(-math.inf)
        bound = info.mip_dual_bound if any(self._is_integer) else info.objective_function_value
        is_found = info.primal_solution_status == highspy.SolutionStatus.kSolutionStatusFeasible
        values = np.array(highs.getSolution().col_value) if is_found else None
        return Result(bound - OPTIONS.widening, values)

    @np.errstate(invalid="ignore")
    def _relaxed_rows(self) -> tuple[sparse.csr_array, Array, Array]:
        """Return the rows, each scaled to a largest coefficient of 1 and widened by more than the tolerance.

        HiGHS would drop a tiny coefficient, and would miss a small gain that can be had without end. Such
        terms are taken out here, and their rows widened by all that they could add.
        """
        count, variables = len(self._ends), np.array(self._variables, dtype=np.intp)
        rows, values = np.repeat(np.arange(count), np.diff(self._starts)), np.array(self._coefficients)
        upper, (low, high) = np.array(self._upper)[variables], np.reshape(self._ends, (count, 2)).T

        def per_row(amounts: Array) -> Array:
            return np.bincount(rows, amounts, count).astype(float)

        sizes = np.zeros(count)
        np.maximum.at(sizes, rows, np.abs(values) * np.isfinite(upper))
        is_kept = np.isfinite(upper) & (np.abs(values) > OPTIONS.least_coefficient * sizes[rows])
        lost = np.where(is_kept | (values == 0), 0, values * upper)
        # A row whose coefficients are all ±1 and whose ends are whole numbers is exact, and is not widened.
        is_exact = (per_row(np.abs(values) != 1) == 0) & (low == np.rint(low)) & (high == np.rint(high))
        room, sizes = OPTIONS.widening * ~is_exact * (sizes > 0), np.where(sizes > 0, sizes, 1)
        low = (low - per_row(lost.clip(min=0))) / sizes - room
        high = (high - per_row(lost.clip(max=0))) / sizes + room
        entries = (values / sizes[rows])[is_kept], (rows[is_kept], variables[is_kept])
        # An end that is NaN says nothing, and HiGHS refuses one that is vast.
        low, high = np.fmax(low, -np.inf).clip(max=1e15), np.fmin(high, np.inf).clip(min=-1e15)
        return sparse.csr_array(entries, shape=(count, len(self._upper))), low, high
