"""The schemas of the JSON that jobs and calibrations store.

Rows outlive the code that wrote them, so:

- A dataclass is stored as an object. To rename a field, write a migration that renames its key.
- A named tuple is stored as an array, so its fields keep their order.
- A new field needs a default, which older rows then get. That holds for `Settings` and `Recipe` too.
- Any other change needs a new `version`, and a reader for the old one.

tests/model_store/test_formats.py fails when a stored key is lost, those of nested classes included.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

from core.answers import ENGINE_VERSION, Notice
from core.calibration.backtest import Replay
from core.calibration.curve import LockTrial, Point, Tally, Trial
from core.calibration.sample import SampleGroup
from core.calibration.study import GroupCurve
from core.errors import Fault
from core.features.feature import Row
from core.refits.plans import Planning, RefitPlan
from core.reports.summary import Census
from core.settings import Settings
from core.training.recipe import Recipe
from model_store.encoding import Stored

# A stored object that names no version of the engine was made by this one.
FIRST_ENGINE = "1"

NOT_COVERED = "promise_not_covered"

# What judged a calibration. It is `retrains` if all judges are the lender's own files, and else `refits`.
Basis = Literal["retrains", "refits"]
# What the next retrain is fitted on: `all_loans` are those of the table and the newer ones together.
RetrainOn = Literal["new_loans", "all_loans"]


class ModelSnapshot(NamedTuple):
    """The exact files that a computation runs on.

    `variant` and `file_id` decide who is approved. `hedged` holds each hedged file with its weight. A
    snapshot stays true whatever happens to the model later, so it serves as a cache key and pins a job.
    `formats` holds each file that is not ONNX with its format.
    """

    model_id: str
    fingerprint: str
    variant: str
    file_id: str
    hedged: tuple[tuple[str, float], ...]
    revision: int = 1
    formats: tuple[tuple[str, str], ...] = ()

    def format_of(self, file_id: str) -> str:
        return dict(self.formats).get(file_id, "onnx")


@dataclass(frozen=True)
class Target:
    """A validity that a calibration reaches. With a `caveat`, the request gets its τ but no promise.

    A calibration by another version of the engine always has a caveat. It is set here, so that a job which
    was started before an upgrade stops promising too.

    `plan_settings` are those with which the promised plan is searched, where they are not the request's.
    """

    validity: float
    tau: float
    calibration_id: str
    caveat: Notice | None
    engine_version: str = FIRST_ENGINE
    basis: Basis = "retrains"
    retrain_on: RetrainOn | None = None
    covered_share: float | None = None
    plan_settings: Settings | None = None

    def __post_init__(self) -> None:
        if self.engine_version != ENGINE_VERSION:
            message = (
                f"Calibration {self.calibration_id} measured version {self.engine_version} of the engine, "
                f"and this is version {ENGINE_VERSION}, so advice has its tau and no promise. The service "
                "repeats it once, if its table still exists. If no such job is running, calibrate again."
            )
            object.__setattr__(self, "caveat", Notice("calibration_outdated", message))


@dataclass(frozen=True)
class SearchParams:
    """Everything that an answer depends on, apart from the applicant."""

    snapshot: ModelSnapshot
    cutoff: float
    settings: Settings
    store: bool
    target: Target | None = None


@dataclass(frozen=True)
class BatchParams(Stored):
    search: SearchParams
    file_id: str
    reference_column: str | None


@dataclass(frozen=True)
class BatchLayout(Stored):
    """The columns of a batch's file: the model's `features`, and the `extras` that it carries."""

    features: list[str]
    extras: list[str]


class BatchRow(NamedTuple):
    """A row of a batch's file. It has either `values` or `faults`, and a chunk is a list of these."""

    number: int
    line: int
    reference: str | None
    extras: dict[str, str]
    values: Row | None
    faults: Sequence[Fault]


class StandIn(NamedTuple):
    """A refit that plays the live model in a double bootstrap, and the files of its own refits."""

    file_id: str
    refits: Sequence[str]


@dataclass(frozen=True)
class MailingParams(Stored):
    """`columns` are those that the request named for each detail, and all rows share the `credit_report`."""

    batch_id: str
    columns: dict[str, list[str]]
    language: str | None
    credit_report: dict[str, Any]


@dataclass(frozen=True)
class MailingLayout(Stored):
    """The columns of every detail, and how the table's dates are written."""

    columns: dict[str, list[str]]
    is_day_first: bool


@dataclass(frozen=True)
class CalibrationParams(Stored):
    """What a calibration measures. With a `target`, it goes only as far as that validity needs.

    With `stand_ins` it is a double bootstrap. `discount` is what a backtest takes off its bounds.
    """

    snapshot: ModelSnapshot
    settings: Settings
    file_id: str
    applicants: int
    engine_version: str = FIRST_ENGINE
    basis: Basis = "retrains"
    locks: list[str] = field(default_factory=list)
    target: float | None = None
    groups: Sequence[str] = field(default_factory=list)
    stand_ins: Sequence[StandIn] = field(default_factory=list)
    discount: float = 0.0

    @property
    def retrain_on(self) -> RetrainOn | None:
        """The kind of retrain that refits stand for. The lender's own retrains are of no stated kind."""
        if self.basis == "retrains":
            return None
        return "new_loans" if self.stand_ins else "all_loans"


@dataclass(frozen=True)
class Findings:
    """What each τ buys, measured on this many declined `applicants` and judged by this many `retrains`.

    Retrains of unequal weight count as fewer. `locks` has the points for applicants who freeze each feature.
    The bounds hold in each of the `groups` that is measured. `retrain_on` is null for real retrains.
    """

    points: list[Point]
    applicants: int
    retrains: float
    locks: dict[str, list[Point]] = field(default_factory=dict)
    warnings: list[Notice] = field(default_factory=list)
    groups: list[GroupCurve] = field(default_factory=list)
    retrain_on: RetrainOn | None = None


@dataclass(frozen=True)
class RefitRecipe:
    """How to fit `count` refits on a table of past loans."""

    file_id: str
    label: str
    favorable_value: bool | int | float | str
    count: int
    seed: int
    retrain_on: RetrainOn = "new_loans"
    date_column: str | None = None


@dataclass(frozen=True)
class RefitOrigin(Stored):
    """What made a variant that is a refit, and the live file and the revision that it mirrors.

    A stand-in has the files of its own `refits`. `discount` is what the job's backtest takes off a bound.
    """

    recipe: RefitRecipe
    live_file_id: str
    revision: int
    refits: Sequence[str] = ()
    discount: float = 0.0


@dataclass(frozen=True)
class RefitParams(Stored):
    """`snapshot` hedges against the lender's own variants alone. The refits join those in the `calibration`.

    Its `target` is the promise, which becomes the model's default unless the job `is_renewal` of one.
    `backtest` is the calibration that is replayed at past dates.
    """

    snapshot: ModelSnapshot
    recipe: RefitRecipe
    calibration: CalibrationParams | None = None
    is_renewal: bool = False
    backtest: CalibrationParams | None = None


@dataclass(frozen=True)
class RefitFacts(Stored):
    """The notes on a refit job's table."""

    notes: list[str]


@dataclass(frozen=True)
class KeptPromise(Stored):
    """The last τ of a model's default promise, and how its calibration was made.

    While that calibration is outdated, `job_id` is the job that renews it, `attempt` identifies the state of
    the model that the job was started for, and `failure` says why the job did not renew it.
    """

    calibration_id: str
    tau: float
    file_id: str
    applicants: int
    locks: Sequence[str]
    job_id: str | None = None
    attempt: str | None = None
    failure: str | None = None
    groups: Sequence[str] = field(default_factory=list)


@dataclass(frozen=True)
class PromiseWatch(Stored):
    """The returns after this letter test a model's promise. It is not made while it is `stopped_because`."""

    after_letter_id: str = ""
    stopped_because: str | None = None


class Selection(NamedTuple):
    """The advice that an audit replays. With `open_on`, it is one piece for each applicant on that day."""

    model_id: str
    since: datetime | None
    promised_only: bool = False
    open_on: date | None = None


class IdRange(NamedTuple):
    """A range of stored advice: its first and last id, and how many records it had when it was planned."""

    first: str
    last: str
    size: int


@dataclass(frozen=True)
class AuditParams(Stored):
    """The parameters of an audit, which replays the selected advice against the snapshot's live file."""

    snapshot: ModelSnapshot
    selection: Selection
    fill: Row


class AuditCounts(NamedTuple):
    """`exposed` has the scores of the plans that fail by that alone. `committed` of them are honored."""

    checked: int
    broken: int
    unscorable: int
    faults: Sequence[tuple[Fault, int]]
    exposed: Sequence[float] = ()
    committed: int = 0


@dataclass(frozen=True, kw_only=True)
class ReportParams(Stored):
    """The parameters of a report.

    `snapshot` has every weighted variant, and `basis` is None where none of them can judge. `definition` and
    `parity` are copied from the revision, so that the report can still be shown after its model is deleted.
    """

    search: SearchParams
    snapshot: ModelSnapshot
    basis: Basis | None
    file_id: str
    groups: Sequence[str]
    sample: int
    definition: str
    parity: dict[str, Any] | None
    engine_version: str
    stand_ins: Sequence[StandIn] = ()
    label: str | None = None
    favorable_value: bool | int | float | str | None = None


@dataclass(frozen=True)
class ReportFacts(Stored):
    """What a report knows before its searches. `judges` has the judges' weights."""

    census: Census
    judges: list[float]
    warnings: list[Notice]
    has_challenger: bool = False


class ReportRow(NamedTuple):
    """A sampled applicant. A chunk is a list of these, and its output a list of `Outcome`."""

    number: int
    weight: float
    groups: Sequence[int]
    values: Row


@dataclass(frozen=True, kw_only=True)
class TrainingParams(Stored):
    """The parameters of a training: the networks with these `numbers`, for the model with this `fingerprint`.

    `live` is None for a new model. `features` are None where they are to be drafted.
    """

    file_id: str
    label: str
    favorable_class: str
    leave_out: list[str]
    recipe: Recipe
    numbers: list[int]
    fingerprint: str
    live: ModelSnapshot | None
    features: list[dict[str, Any]] | None
    rules: list[dict[str, Any]]
    cutoff: float


@dataclass(frozen=True)
class LockState:
    """The part of a calibration that measures its locks."""

    taus: list[float] = field(default_factory=list)
    waiting: list[int] = field(default_factory=list)
    trials: list[LockTrial] = field(default_factory=list)
    tallies: list[dict[str, Tally | None]] = field(default_factory=list)


@dataclass(frozen=True)
class CalibrationState(Stored):
    """A calibration between two steps: the fields of its `Study`, and the part that measures its locks.

    A double bootstrap also has `live_rows`, and the least τ that each has `reached` with the live model.
    """

    rows: Sequence[Row]
    taus: list[float]
    waiting: list[int]
    trials: list[Trial]
    tallies: list[Tally]
    locked: LockState = field(default_factory=LockState)
    warnings: list[Notice] = field(default_factory=list)
    groups: Sequence[SampleGroup] = ()
    added: int = 0
    discount: float = 0.0
    group_tallies: dict[int, list[Tally]] = field(default_factory=dict)
    pilot_taus: list[float] = field(default_factory=list)
    pilot: list[Tally] = field(default_factory=list)
    live_rows: Sequence[Row] = ()
    reached: Sequence[float | None] = ()


@dataclass(frozen=True)
class ReplayState:
    """One date of a backtest between two steps.

    `file_id` is the model of that date, and `file_ids` are its refits by the `plan`. The later model has two
    files: with its cutoff set again, and with the old one. `study` first finds the `promise`, and then
    advises the applicants who came after the date.
    """

    plan: RefitPlan
    file_id: str
    later_file_ids: Sequence[str] = ()
    file_ids: Sequence[str] = ()
    study: CalibrationState | None = None
    promise: Point | None = None


@dataclass(frozen=True)
class RefitState(Stored):
    """A refit job between two steps.

    First comes the `planning`, then the files and their agreement, then the `replays` of the backtest, and
    last the calibration with its findings.
    """

    file_ids: list[str]
    calibration: CalibrationState | None = None
    agreement: float | None = None
    findings: Findings | None = None
    planning: Planning | None = None
    dates_done: int = 0
    replaying: ReplayState | None = None
    replays: list[Replay] = field(default_factory=list)


@dataclass(frozen=True)
class TrainingStep(Stored):
    """Train the networks with these `numbers` up to `epoch`. A chunk lists the steps that are left."""

    part: int
    numbers: Sequence[int]
    epoch: int
    twin: bool = False
