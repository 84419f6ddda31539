"""How a request's `timeout_ms` is shared out, so that its answer comes within twice that plus 0.25 seconds.

A search stops improving at the *deadline*, and may then still tidy its result. One step can be slow, as a
check of the risk on many samples is. So no slow step begins unless it will end by the *hard deadline*, which
leaves time for the one check that verification needs.
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Array, Indices, Mask
from core.errors import InputError
from core.risk.source import RiskSource
from core.settings import MAX_TIMEOUT_MS, Settings

EXTRA_SECONDS = 0.25
# This time is kept for what cannot be cut short, such as writing the answer and sending it.
ANSWER_SECONDS = 0.05
# A step that is this quick is always taken, so that a small model gives advice even on a stalled machine.
QUICK_SECONDS = 0.004
# The search for the closest counterfactual always gets this long, since its result may be the only answer.
GRACE_SECONDS = 0.03


@dataclass(frozen=True)
class TimeLimit:
    """A request's two deadlines, as times of `time.monotonic`, and how long one check of the risk takes."""

    deadline: float = math.inf
    hard_deadline: float = math.inf
    check_seconds: float = 0.0

    @classmethod
    def of(cls, settings: Settings, source: RiskSource, start: float) -> Self:
        """Return the limit of a request that began at `start`, or refuse it if no check of the risk fits."""
        if settings.timeout_ms is None:
            return cls()
        timeout, check = settings.timeout_ms / 1000, source.check_seconds
        spare = 2 * timeout + EXTRA_SECONDS - ANSWER_SECONDS - check
        if spare < 0:
            raise _too_slow(settings, check)
        # The rest of the spare time is for steps that take longer than was foreseen.
        hard_deadline = start + 0.7 * spare
        return cls(min(time.monotonic() + timeout, hard_deadline), hard_deadline, check)

    def fitting(self, count: int, seconds: float) -> int:
        """Return how many of `count` steps fit before the hard deadline, if each takes these `seconds`."""
        if self.hard_deadline == math.inf or count * seconds <= QUICK_SECONDS:
            return count
        return int(min(count, max(self.hard_deadline - time.monotonic(), 0) / seconds))


class Clock:
    """Tells a search when to stop, and records which applicants of a batch ran out of time.

    The clock of a part of the batch (see `take`) writes to the record of the whole batch. `deadline` is a
    time of `time.monotonic`, and `row_seconds` is how long the live model takes to score one point.
    """

    def __init__(self, limit: TimeLimit, applicants: int, row_seconds: float) -> None:
        self.limit, self.deadline, self._row_seconds = limit, limit.deadline, row_seconds
        self._rows, self._timed_out = np.arange(applicants), np.zeros(applicants, dtype=bool)
        # Whether a step had to be left out, which ends the search as the deadline does. Parts share it.
        self._is_stopped = np.array(False)

    def _copy(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def take(self, rows: Indices) -> Self:
        """Return the clock of some of the applicants."""
        part = self._copy()
        part._rows = self._rows[rows]
        return part

    def with_grace(self) -> Self:
        """Return a clock that has a moment left, even if this one has expired."""
        other, now = self._copy(), min(time.monotonic(), self.limit.hard_deadline)
        other.deadline, other._is_stopped = max(self.deadline, now + GRACE_SECONDS), np.array(False)
        return other

    def until(self, deadline: float) -> Self:
        """Return a clock with another deadline, and with its own record of who ran out of time."""
        other = self._copy()
        other.deadline, other._is_stopped = deadline, self._is_stopped.copy()
        other._timed_out = np.zeros_like(self._timed_out)
        return other

    def expired(self) -> bool:
        """Return whether time is up. Ask only while work is left, since a yes marks these rows timed out."""
        if is_late := bool(self._is_stopped) or time.monotonic() > self.deadline:
            self.mark_timed_out()
        return is_late

    @property
    def timed_out(self) -> Mask:
        """For each applicant, whether a lack of time has cut their search short."""
        return self._timed_out[self._rows]

    def mark_timed_out(self) -> None:
        self._timed_out[self._rows] = True

    def stop(self) -> None:
        """Make the clock expire now, because a step that the search needs does not fit."""
        self._is_stopped[...] = True
        self.mark_timed_out()

    def affordable(self, count: int, runs: int) -> int:
        """Return how many of `count` steps fit, if each runs a model `runs` times.

        Where not all of them fit, these rows are marked timed out.
        """
        if (fitting := self.limit.fitting(count, runs * self._row_seconds)) < count:
            self.mark_timed_out()
        return fitting

    def in_time(self, compute: Callable[[slice], Array], count: int, runs: int, missed: float) -> Array:
        """Compute `count` results in slices, where each result runs a model `runs` times.

        The results that do not fit before the hard deadline are `missed`, and the clock then stops.
        """
        if count and self.limit.fitting(count, runs * self._row_seconds) == count:
            return compute(slice(0, count))
        results, done = np.full(count, missed), 0
        while size := self.limit.fitting(count - done, runs * self._row_seconds):
            results[done : done + size] = compute(slice(done, done + size))
            done += size
        if done < count:
            self.stop()
        return results


def _too_slow(settings: Settings, check: float) -> InputError:
    """Return the error for a check that does not fit. Its remedies leave a search time for two checks."""
    cause = f"One check of the risk takes about {1000 * check:,.0f} ms, too long for this timeout_ms."
    needed = math.ceil(20 * check) * 100
    longer = f"raise timeout_ms to {needed}" if needed <= MAX_TIMEOUT_MS else "send a batch"
    if settings.source != "neighborhood":
        return InputError("timeout_ms", f"{cause} Give fewer variants a weight above 0, or {longer}.")
    fewer = max(1, int(settings.samples * (settings.timeout_ms or 0) / needed))
    return InputError("samples", f"{cause} Lower samples to {fewer}, or {longer}.")
