import json
from datetime import datetime
from typing import Any, Self

from pydantic import BaseModel, Field

from model_store.jobs import Status, StoredJob


class Job(BaseModel):
    """Work that goes on in the background, and survives restarts."""

    id: str
    kind: str = Field(description="Such as `batch`. New kinds may be added.")
    model_id: str
    file_id: str | None = Field(None, description="The table of a batch, calibration, report or training.")
    file_name: str | None = Field(None, description="The name under which its file was uploaded, if any.")
    status: Status
    done: int
    total: int | None = Field(description="Null until the job's input has been read.")
    error: str | None = Field(description="Why the job failed, and what to do.")
    error_code: str | None = Field(description="Stable, for programs to branch on. New codes may be added.")
    result: Any = Field(description="Null until the job has succeeded. Its form depends on the kind.")
    created_at: datetime
    ended_at: datetime | None

    @classmethod
    def of(cls, job: StoredJob) -> Self:
        result, file_id = json.loads(job.result or "null"), json.loads(job.params).get("file_id")
        return cls.model_validate({**vars(job), "result": result, "file_id": file_id})


class JobPage(BaseModel):
    items: list[Job]
    next_cursor: str | None
