"""What a training keeps about itself. These forms are stored, so a new field needs a default."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from app.models.lineup import Lineup
from app.models.registration import FIRST_VARIANT
from core.training.recipe import Recipe

KIND = "training"


@dataclass(frozen=True, kw_only=True)
class TrainingOrder:
    """The networks with these `numbers`, for the model that has or will get this `fingerprint`.

    `live` is None for a new model. `features` are None where they are to be drafted.
    """

    file_id: str
    label: str
    favorable_class: str
    leave_out: list[str]
    recipe: Recipe
    numbers: list[int]
    fingerprint: str
    live: Lineup | None
    features: list[dict[str, Any]] | None
    rules: list[dict[str, Any]]
    cutoff: float


def variant_name(number: int) -> str:
    return f"retrain-{number:03}" if number else FIRST_VARIANT


def last_number(names: Iterable[str]) -> int:
    """The highest number among the variants that are named as a training names them, or 0."""
    matches = (re.fullmatch(r"retrain-([0-9]+)", name) for name in names)
    return max((int(match[1]) for match in matches if match), default=0)
