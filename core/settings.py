"""What a request asks for, apart from the applicant."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, Literal, Self

from core.errors import require
from core.features.feature import Direction, Level, Row, is_number, require_choice
from core.languages.catalog import check_language

Source = Literal["neighborhood", "variants", "uniform", "truncated_gaussian"]
Norm = Literal["l1", "l2", "linf"]
Method = Literal["constrained", "stepwise"]

MAX_SAMPLES, MAX_SAMPLE_VALUES = 100_000, 5_000_000
MAX_ALTERNATIVES = 10
MAX_COUNTEROFFERS = 5
MAX_MONTHS = 600
MAX_TIMEOUT_MS = 60_000


@dataclass(frozen=True)
class Constraint:
    """One applicant's own limits on a feature. They narrow the model's, and never widen them."""

    change: Direction | None = None
    min: Level | None = None
    max: Level | None = None
    values: Sequence[Level] | None = None
    weight: float | None = None
    max_change: float | None = None
    max_change_share: float | None = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The settings of the HTTP API, with the paper's θ, τ, σ and k as defaults.

    With `timeout_ms` of None only the searches' step limits apply, so the answer does not depend on the load.
    `start` may leave features out, which then begin at the applicant's values.
    """

    theta: float = 1.0
    tau: float = 0.2
    source: Source = "neighborhood"
    spread: float | None = None
    sigma: float = 0.1
    samples: int = 1000
    seed: int = 0
    norm: Norm = "l1"
    method: Method = "constrained"
    start: Row | None = None
    constraints: Mapping[str, Constraint] = field(default_factory=dict)
    max_changes: int | None = None
    max_cost: float | None = None
    alternatives: int = 0
    include_reasons: bool = False
    timeout_ms: int | None = 2000
    tier: str | None = None
    tolerance: float | None = None
    months: int | None = None
    soonest: bool = False
    language: str = "en"
    prove: bool = False
    counteroffers: int = 0

    def __post_init__(self) -> None:
        require(1e-6 <= self.theta <= 1e6, "theta", "Must be from 1e-6 to 1e6.")
        require(0 < self.tau <= 1, "tau", "Must be above 0 and at most 1.")
        require(0 <= self.sigma <= 100, "sigma", "Must be from 0 to 100.")
        require(1 <= self.samples <= MAX_SAMPLES, "samples", f"Must be from 1 to {MAX_SAMPLES}.")
        require(0 <= self.seed < 2**63, "seed", "Must be from 0 to 2^63 − 1.")
        require_choice(self.source, Source, "source")
        require_choice(self.norm, Norm, "norm")
        require_choice(self.method, Method, "method")
        closed_form = self.source in ("uniform", "truncated_gaussian")
        require(self.spread is not None or not closed_form, "spread", f"The source {self.source} needs it.")
        require(self.spread is None or 0 < self.spread <= 1, "spread", "Must be above 0 and at most 1.")
        require(self.max_changes is None or self.max_changes >= 0, "max_changes", "Must be 0 or more.")
        affordable = self.max_cost is None or (is_number(self.max_cost) and self.max_cost >= 0)
        require(affordable, "max_cost", "Must be a finite number, 0 or more.")
        few = 0 <= self.alternatives <= MAX_ALTERNATIVES
        require(few, "alternatives", f"Must be from 0 to {MAX_ALTERNATIVES}.")
        few = self.counteroffers in range(MAX_COUNTEROFFERS + 1)
        require(few, "counteroffers", f"Must be from 0 to {MAX_COUNTEROFFERS}.")
        require(self.tolerance is None or 0 <= self.tolerance <= 1, "tolerance", "Must be from 0 to 1.")
        is_whole = isinstance(self.months, Integral) and 0 <= self.months <= MAX_MONTHS
        require(self.months is None or is_whole, "months", f"Must be a whole number from 0 to {MAX_MONTHS}.")
        require(self.months is not None or not self.soonest, "soonest", "Needs months, the longest to wait.")
        check_language(self.language, "language")
        soon = self.timeout_ms is None or 1 <= self.timeout_ms <= MAX_TIMEOUT_MS
        require(soon, "timeout_ms", f"Must be from 1 to {MAX_TIMEOUT_MS}.")

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """Read settings as `dataclasses.asdict` writes them."""
        constraints = {
            name: Constraint(**limits) for name, limits in (fields.get("constraints") or {}).items()
        }
        return cls(**{**fields, "constraints": constraints})


def check_samples(settings: Settings, features: int) -> None:
    most = MAX_SAMPLE_VALUES // features
    fits = settings.samples <= most or settings.source != "neighborhood"
    require(fits, "samples", f"Must be at most {most} for a model with this many features.")
