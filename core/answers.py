"""What `core` gives back. Field names are those of the HTTP API, and every value is plain JSON data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from core.features.feature import Row, Value

Status = Literal["robust", "not_robust", "already_approved", "not_found", "impossible"]
ApprovedWhen = Literal["at_least", "at_most"]
ReasonDirection = Literal["too_high", "too_low", "missing", "level", "policy"]

# Part of every cache key and stored answer. Raise it when the same request would get another answer.
ENGINE_VERSION = "3"
# The codes of warnings that keep a letter from being written.
DECISION_IN_DOUBT = "decision_in_doubt"
UNREVIEWED_FEATURE = "unreviewed_feature"
FILE_NO_LONGER_ACCEPTED = "file_no_longer_accepted"
# The warning that says why a declined applicant has no counteroffer.
NO_COUNTEROFFER = "no_counteroffer"
# A pull on the score below this, in log-odds, is rounding and no reason.
LEAST_PULL = 1e-3

T = TypeVar("T")


def updated(value: T, fields: dict[str, object]) -> T:
    """Do what `dataclasses.replace` does for a class of this module, in a fraction of its time."""
    other = object.__new__(type(value))
    object.__setattr__(other, "__dict__", vars(value) | fields)
    return other


@dataclass(frozen=True)
class Notice:
    """A warning, with a stable code."""

    code: str
    message: str


@dataclass(frozen=True)
class Range:
    """A range of numbers. Both ends are included."""

    min: float
    max: float


@dataclass(frozen=True)
class Change:
    """The change of one feature in a plan. `before` is None for a value that the applicant has to supply.

    A change that waiting alone makes is `by_itself`. One that results from another change, by its feature's
    formula, `follows`. Neither of those is a step that the applicant takes.
    """

    feature: str
    before: Value
    after: Value
    text: str
    range: Range | None = None
    by_itself: bool = False
    follows: bool = False


@dataclass(frozen=True)
class Violation:
    feature: str
    message: str


@dataclass(frozen=True)
class Reason:
    """A cause of the decline. `impact` is how much worse it makes the score, in the score's own unit.

    Failed policy has the `direction` policy and no impact. Of several features, the direction is that of the
    one that weighs most.
    """

    code: str
    features: Sequence[str]
    impact: float
    direction: ReasonDirection | None = None
    text: str | None = None


@dataclass(frozen=True)
class Plausibility:
    """The local outlier factor of advice among approved applicants: near 1 is usual, and more is rarer."""

    outlier_factor: float
    typical: bool


@dataclass(frozen=True)
class Optimality:
    """What was proved of the advice's cost. No advice for the request can cost less than `lower_bound`.

    It is `proved` where the cost, before our own safety margins and rounding, is within 0.1% of that.
    """

    lower_bound: float
    proved: bool


@dataclass(frozen=True)
class Plan:
    """A verified counterfactual: approved, and within every constraint."""

    status: Status
    counterfactual: Row
    changes: Sequence[Change]
    score: float
    risk: float
    cost: float
    tier: str | None = None
    months: int | None = None
    ranges_proved: bool | None = None


@dataclass(frozen=True, kw_only=True)
class Counteroffer:
    """A loan that the live model and the policy approve today. `input` is the whole row that was approved.

    An `apr` of 0.12 is 12% a year, of which a twelfth is charged each month. `down_payment` is None where the
    model knows of none.
    """

    amount: float
    term_months: int
    down_payment: float | None
    apr: float
    monthly_payment: float
    total_repayment: float
    score: float
    tier: str | None
    input: Row


@dataclass(frozen=True, kw_only=True)
class Answer:
    """The outcome for one applicant. `message` says what it means and what to try next.

    The largest of the `counteroffers` comes first. A letter keeps them open for `offer_valid_days`.
    """

    status: Status
    message: str
    input: Row
    input_score: float
    counterfactual: Row | None = None
    changes: Sequence[Change] = ()
    score: float | None = None
    risk: float | None = None
    cost: float | None = None
    alternatives: Sequence[Plan] = ()
    reasons: Sequence[Reason] = ()
    plausibility: Plausibility | None = None
    approved_when: ApprovedWhen = "at_least"
    input_tier: str | None = None
    tier: str | None = None
    failed_policy: Sequence[str] = ()
    months: int | None = None
    ranges_proved: bool | None = None
    optimality: Optimality | None = None
    counteroffers: Sequence[Counteroffer] = ()
    offer_valid_days: int | None = None
    timed_out: bool = False
    warnings: Sequence[Notice] = ()


@dataclass(frozen=True, kw_only=True)
class Guarantee:
    """Bounds that hold with probability `confidence`. One that says nothing is None, and `notes` say why."""

    confidence: float
    risk_upper_bound: float | None
    declined_share_bound: float | None
    lipschitz: float | None
    lipschitz_risk_bound: float | None
    measured_mismatch: float | None
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class Bin:
    """One bar of a histogram: the `share` of the scores behind a risk that lie from `min` up to `max`."""

    min: float
    max: float
    share: float


@dataclass(frozen=True, kw_only=True)
class Assessment:
    """The risk of a submitted counterfactual. `cost` and `violations` need the applicant's row as well."""

    score: float
    approved: bool
    risk: float
    robust: bool
    approved_share: float
    guarantee: Guarantee
    cost: float | None = None
    violations: Sequence[Violation] | None = None
    histogram: Sequence[Bin] | None = None
    approved_when: ApprovedWhen = "at_least"
    tier: str | None = None
    failed_policy: Sequence[str] = ()
    warnings: Sequence[Notice] = ()
