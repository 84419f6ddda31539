"""Turns of a steady length, from rows that take anything from a millisecond to a second."""

from collections.abc import Callable, Sequence
from time import monotonic
from typing import TypeVar

from app.jobs.kinds import TURN_SECONDS

T = TypeVar("T")
R = TypeVar("R")

FIRST_SLICE = 8
GROWTH = 8


def for_one_turn(compute: Callable[[Sequence[T]], Sequence[R]], items: Sequence[T]) -> list[R]:
    """The results for as many of the first items as fit in a turn, which is never none.

    `compute` gets slices that grow while there is time, since it is faster on many items at once.
    """
    began, size = monotonic(), FIRST_SLICE
    results: list[R] = []
    while size and len(results) < len(items):
        results += compute(items[len(results) : len(results) + size])
        spent = max(monotonic() - began, 1e-9)
        fitting = len(results) * (TURN_SECONDS - spent) / spent
        size = int(min(fitting, GROWTH * size)) if fitting >= FIRST_SLICE else 0
    return results
