"""A model's finished calibrations, and whether they still speak of it."""

from typing import Self

from pydantic import BaseModel, Field

from app.calibrations.orders import MATCHED_SETTINGS, Findings, terms_of
from app.counterfactuals.settings import AdviceSettings, core_settings
from app.encoding import decode
from app.http.access import for_explain
from app.http.fields import Text
from app.http.pages import PAGE_SIZE, Cursor, Limit, next_cursor
from app.http.problems import problems
from app.http.routing import ServicesDep, resource_router
from app.models.lineup import lineup_of
from model_store.models import Calibration, StoredModel, find_model

router = resource_router("models")


class FinishedCalibration(BaseModel):
    id: str
    file_id: str = Field(description="The file that was calibrated as the live one.")
    current: bool = Field(
        description="Whether the live file, the variants and their weights are the same now."
    )
    settings: AdviceSettings = Field(
        description="What a request needs beside `target_validity` for a promise."
    )
    result: Findings

    @classmethod
    def of(cls, model: StoredModel, calibration: Calibration) -> Self:
        matched = {name: calibration.terms[name] for name in MATCHED_SETTINGS}
        return cls(
            id=calibration.id,
            file_id=calibration.terms["live file"],
            current=calibration.terms == terms_of(lineup_of(model, hedged=True), core_settings(matched)),
            settings=AdviceSettings.model_validate({**matched, **calibration.limits}),
            result=decode(Findings, calibration.findings),
        )


class FinishedCalibrationPage(BaseModel):
    items: list[FinishedCalibration]
    next_cursor: str | None


@router.get("/{model_id}/calibrations", response_model_exclude_unset=True, responses=problems(404))
@for_explain
async def list_calibrations(
    model_id: Text, services: ServicesDep, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> FinishedCalibrationPage:
    """The calibrations of a model that succeeded, newest first."""
    model = await services.storage.read(find_model, model_id)
    found = [each for each in model.calibrations if cursor is None or each.id < cursor]
    items = [FinishedCalibration.of(model, each) for each in found[:limit]]
    return FinishedCalibrationPage(items=items, next_cursor=next_cursor(found, limit))
