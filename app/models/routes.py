import re
from typing import Annotated

from fastapi import Query

from app.http.access import CallerDep, for_explain
from app.http.commits import commit
from app.http.fields import Text
from app.http.pages import PAGE_SIZE, Cursor, Limit, next_cursor
from app.http.problems import problems
from app.http.routing import ServicesDep, resource_router
from app.models.revising import revise
from app.models.schemas import (
    CHANGED_DEFAULTS,
    ChangedDefaults,
    Example,
    Model,
    ModelChange,
    ModelPage,
    NewRevision,
    Registration,
    Revision,
    RevisionPage,
)
from app.models.service import change_defaults, find_example, register
from core.errors import require
from model_store import models, revisions

router = resource_router("models")


@router.post("", status_code=201, response_model_exclude_unset=True, responses=problems(404, 409, 413, 415))
async def register_model(body: Registration, services: ServicesDep) -> Model:
    """Check an uploaded file against its features, and make it the live variant `base` of a new model."""
    model = await register(services, body)
    await services.preparer.prepare(model.id)
    return model


@router.get("", response_model_exclude_unset=True)
@for_explain
async def list_models(services: ServicesDep, cursor: Cursor = None, limit: Limit = PAGE_SIZE) -> ModelPage:
    """List the models, in the order of their ids."""
    found = await services.storage.read(models.list_models, cursor, limit + 1)
    return ModelPage(
        items=[Model.of(model) for model in found[:limit]], next_cursor=next_cursor(found, limit)
    )


@router.get("/{model_id}", response_model_exclude_unset=True, responses=problems(404))
@for_explain
async def get_model(model_id: Text, services: ServicesDep) -> Model:
    """Get a model's features, rules and defaults, and the kind of search that it gets."""
    return Model.of(await services.storage.read(models.find_model, model_id))


@router.put("/{model_id}", response_model_exclude_unset=True, responses=problems(404, 409, 413, 415))
async def revise_model(model_id: Text, body: NewRevision, services: ServicesDep) -> Model:
    """Make the model's next revision. Its variants, its advice and the calibrations that still fit are kept.

    Anything may change that leaves the file's inputs, and the direction and unit of its score, as they are.
    """
    model = await revise(services, await services.storage.read(models.find_model, model_id), body)
    await services.preparer.prepare(model_id)
    return model


@router.get("/{model_id}/revisions", response_model_exclude_unset=True, responses=problems(404))
@for_explain
async def list_revisions(
    model_id: Text, services: ServicesDep, cursor: Cursor = None, limit: Limit = PAGE_SIZE
) -> RevisionPage:
    """List every definition that the model has had, newest first."""
    await services.storage.read(models.find_model, model_id)
    require(
        cursor is None or re.fullmatch("[0-9]{1,9}", cursor), "cursor", "Give the last page's next_cursor."
    )
    before = int(cursor) if cursor else None
    found = await services.storage.read(revisions.list_revisions, model_id, before, limit + 1)
    items = [Revision.model_validate(Revision.fields_of(each)) for each in found[:limit]]
    changed = [
        ChangedDefaults(revision=each.number, **each.fields[CHANGED_DEFAULTS])
        for each in found[:limit]
        if CHANGED_DEFAULTS in each.fields
    ]
    last = str(items[-1].revision) if len(found) > limit else None
    return RevisionPage(items=items, changed_defaults=changed, next_cursor=last)


@router.patch("/{model_id}", response_model_exclude_unset=True, responses=problems(404, 413, 415))
async def update_model(model_id: Text, change: ModelChange, services: ServicesDep) -> Model:
    """Change the defaults. PUT changes the features, the cutoff and the policy."""
    changes = change.defaults.model_dump(exclude_unset=True)
    return await commit(
        services.storage, lambda connection: Model.of(change_defaults(connection, model_id, changes))
    )


@router.delete("/{model_id}", status_code=204, responses=problems(404, 409))
async def delete_model(model_id: Text, services: ServicesDep) -> None:
    """Delete a model that no stored advice cites, with its variants. Its files stay."""
    await commit(services.storage, lambda connection: models.delete_model(connection, model_id))


Seed = Annotated[int, Query(ge=0, le=2**31, description="Another seed gives another applicant.")]


@router.get("/{model_id}/example", responses=problems(404))
@for_explain
async def get_example(model_id: Text, services: ServicesDep, caller: CallerDep, seed: Seed = 0) -> Example:
    """Get an applicant to try the model with. It is a declined one, if the model declines any."""
    return await find_example(services, model_id, seed, may_be_real=caller.scope == "manage")
