from typing import Annotated

from pydantic import Field

from app.http.fields import WHOLE, Level, Name, Text
from app.jobs.schemas import Job
from app.settings.schemas import AdviceSettings
from core.reports.groups import FEWEST
from core.reports.summary import ReportResult

KIND = "report"

MAX_COLUMNS = 10
DEFAULT_SAMPLE, MAX_SAMPLE = 2000, 20_000


class ReportRequest(AdviceSettings):
    """A file of applicants, and the settings of the requests to report on. No advice is stored."""

    model_id: Name
    file_id: Text = Field(description="An uploaded table with a column for each feature.")
    groups: list[Text] = Field(
        [],
        max_length=MAX_COLUMNS,
        description="Columns to compare by, which need not be features. Numbers are cut into bands.",
    )
    label: Text | None = Field(
        None,
        description="The column with past loans' outcomes, for the challenger. By default the model's, or "
        "else the one that is named like an outcome.",
    )
    favorable_value: Level | None = Field(
        None, description="The label's value for a good loan, where its name and values do not tell."
    )
    sample: Annotated[int, Field(ge=FEWEST, le=MAX_SAMPLE), WHOLE] = Field(
        DEFAULT_SAMPLE, description="The most declined applicants to search. Small groups are drawn first."
    )


class Report(Job):
    """A report job. `done` and `total` count the declined applicants who are searched."""

    result: ReportResult | None
