import json
from typing import Self

from pydantic import BaseModel, Field

from app.http.fields import Name, Text
from app.jobs.schemas import Job
from app.settings.schemas import AdviceSettings
from model_store.jobs import StoredJob

KIND = "batch"


class BatchRequest(AdviceSettings):
    """A file of applicants, and any settings.

    `timeout_ms` has no effect, since a job's searches run to their end.
    """

    model_id: Name
    file_id: Text = Field(description="An uploaded table with a column for each feature.")
    reference_column: Text | None = Field(None, description="The column with your own id for each row.")


class Counts(BaseModel):
    """The number of rows with each status."""

    robust: int = 0
    not_robust: int = 0
    already_approved: int = 0
    not_found: int = 0
    impossible: int = 0
    invalid: int = 0


class Batch(Job):
    """A batch job. `done` and `total` count rows."""

    result: Counts | None
    held: int = Field(0, description="At the end, how many rows have advice that must not go out.")

    @classmethod
    def of(cls, job: StoredJob) -> Self:
        return super().of(job).model_copy(update={"held": json.loads(job.result or "{}").get("held", 0)})
