from dataclasses import dataclass

from pydantic import BaseModel, Field

from app.http.fields import Body, Name, Text
from core.answers import Notice, Range
from core.returns.results import Funnel, MonthFunnel


class OutcomesRequest(Body):
    """An uploaded table with a row for each applicant. Columns with usual names need not be named."""

    model_id: Name
    file_id: Text
    reference_column: Text | None = None
    made_column: Text | None = Field(
        None, description="Whether the loan was made. Without such a column, every row is a loan."
    )
    defaulted_column: Text | None = Field(None, description="Whether it defaulted. Blank if not yet known.")
    score_column: Text | None = Field(
        None,
        description="The model's score of each loan that was approved at once. It is needed only where no "
        "stored answer has that score.",
    )


class Outcomes(BaseModel):
    """What was stored. An outcome replaces an earlier one with the same reference."""

    model_id: str
    rows: int
    with_letter: int = Field(description="The rows of applicants who were sent a letter.")
    approved_at_once: int = Field(description="The rows that have no letter, and a score to compare by.")
    unmatched: int = Field(description="The other rows, which are not stored.")
    columns: dict[str, str] = Field(description="The column that was read for each detail.")
    warnings: list[Notice]


@dataclass(frozen=True, kw_only=True)
class PromiseTest:
    """The test of the promise, since it was last resumed.

    It counts the applicants who were promised a validity, followed their first plan, would have been approved
    by the model that gave it, and met an updated model. That model approved `kept` of the `tested`.
    """

    tested: int
    kept: int
    promised_validity: float | None
    realized_validity: float | None
    realized_validity_interval: Range | None
    stopped: bool


@dataclass(frozen=True, kw_only=True)
class Results(Funnel):
    """The figures of all applicants who were sent a letter, and of each month's.

    They count applicants and not records. `approved` and `honored` do not overlap. `realized_validity` is the
    share of those who followed a plan whom the live model approved. `like_score_default_rate` is of loans
    approved at once, weighted to have the scores of those behind `followed_default_rate`. Intervals are at
    95%, and a share of nobody is null.
    """

    model_id: str
    months: list[MonthFunnel]
    promise: PromiseTest
    warnings: list[Notice]
