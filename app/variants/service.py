"""Add a variant, whose file has its first run in the sandbox."""

from app.http.commits import commit
from app.models.doubts import require_no_new_doubt
from app.models.tasks import Candidate
from app.services import Services
from app.variants import schemas
from app.variants.tasks import compare_variant, inspect_variant
from core.errors import InputError, require
from model_store.models import StoredModel, Variant
from model_store.variants import add_variant, is_repeat, snapshot_of


async def add(services: Services, model: StoredModel, body: schemas.NewVariant) -> schemas.Variant:
    require(body.score_column or not body.scores_file_id, "score_column", "Name the column with the scores.")
    if is_repeat(model, body.name, body.file_id, body.weight) and not body.score_column:
        return await commit(services.storage, lambda _: schemas.Variant.of(model, body.name, model))
    format = body.format or model.live.format
    try:
        search, warnings = await services.sandbox.run(
            inspect_variant, snapshot_of(model, hedged=False), body.file_id, format
        )
    except InputError as error:
        raise _blame_the_file(error) from None
    if not (parity := await _parity(services, model, body, format)):
        remedy = (
            "If the file is right, confirm it with your own scores: give scores_file_id and score_column."
        )
        require_no_new_doubt(warnings, model.live.warnings, remedy)
    given = body.model_dump(include={"name", "file_id", "weight"})
    variant = Variant(**given, format=format, search=search, warnings=warnings, parity=parity)
    return await commit(
        services.storage,
        lambda connection: schemas.Variant.of(add_variant(connection, model, variant), body.name, model),
    )


async def _parity(
    services: Services, model: StoredModel, body: schemas.NewVariant, format: str
) -> dict[str, float] | None:
    """Hold the file to the scores that it brings, if any."""
    if not body.score_column:
        return None
    table_id = body.scores_file_id or model.revision.reference_file_id
    require(table_id, "scores_file_id", "The model has no reference data, so name a table with the scores.")
    candidate = Candidate(model.definition, body.file_id, format, reference_file_id=table_id)
    summary = await services.sandbox.run(compare_variant, candidate, body.score_column)
    return summary | {"revision": model.revision.number}


def _blame_the_file(error: InputError) -> InputError:
    """Restate an error about the model's fields, which a variant cannot change, as the file's."""
    if all(fault.field in ("file_id", "format") for fault in error.faults):
        return error
    remedy = "Export it with the live file's inputs and outputs, or register it as another model."
    return InputError("file_id", f"The file does not fit the model's {error} {remedy}")
