"""The plan of a model's refits, as plain data that a job can store. This module does not load torch."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

# A family's settings, as plain JSON data.
Recipe = dict[str, Any]


@dataclass(frozen=True)
class RefitPlan:
    """All that the refits of one model on one table have in common, as plain JSON data.

    A refit is a model of the `family`, fitted by the `recipe` on a bootstrap sample of `sample_share` of the
    table's size, in which a bad loan counts `bad_weight` times. `slope` and `shift` then bring its scores to
    the live model's scale. `is_nearest` says that the family only stands in for a live model of another
    kind. `notes` are sentences for the model's owner. A plan that `is_past` replays an earlier date, so its
    refits take no weights from the live model, which has seen later loans.
    """

    family: str
    is_nearest: bool
    notes: list[str]
    seed: int
    recipe: Recipe
    bad_weight: float
    slope: float
    shift: float
    sample_share: float = 1.0
    is_past: bool = False


class Candidate(NamedTuple):
    """A recipe that is still to be tried, and how often it has been tuned."""

    family: str
    recipe: Recipe
    tunings: int = 0


@dataclass(frozen=True)
class Planning:
    """A plan in the making, as plain JSON data.

    While `candidates` are left, `plan` holds the best one so far. Its scores lie at `distance` from the live
    model's, and its ranks have this `correlation` with them. After that, `trials` collects the totals of
    refits at the probes, until the size of the samples is settled and the plan `is_done`.
    """

    plan: RefitPlan
    candidates: list[Candidate]
    distance: float | None = None
    correlation: float = 0.0
    trials: list[list[float]] = field(default_factory=list)
    is_done: bool = False
