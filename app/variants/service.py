"""Add a variant, whose file has its first run in the sandbox."""

from app.http.commits import commit
from app.models.doubts import require_no_new_doubt
from app.services import Services
from app.variants import schemas
from app.variants.tasks import inspect_variant
from core.errors import InputError
from model_store.models import StoredModel, Variant
from model_store.variants import add_variant, is_repeat, snapshot_of


async def add(services: Services, model: StoredModel, body: schemas.NewVariant) -> schemas.Variant:
    if is_repeat(model, body.name, body.file_id, body.weight):
        return await commit(services.storage, lambda _: schemas.Variant.of(model, body.name, model))
    format = body.format or model.live.format
    try:
        search, warnings = await services.sandbox.run(
            inspect_variant, snapshot_of(model, hedged=False), body.file_id, format
        )
    except InputError as error:
        raise _blame_the_file(error) from None
    remedy = "If the file is right, register it as another model, with your own scores to confirm it."
    require_no_new_doubt(warnings, model.live.warnings, remedy)
    variant = Variant(**body.model_dump(exclude={"format"}), format=format, search=search, warnings=warnings)
    return await commit(
        services.storage,
        lambda connection: schemas.Variant.of(add_variant(connection, model, variant), body.name, model),
    )


def _blame_the_file(error: InputError) -> InputError:
    """A registration's faults name the model's fields, which a variant cannot change."""
    if all(fault.field in ("file_id", "format") for fault in error.faults):
        return error
    remedy = "Export it with the live file's inputs and outputs, or register it as another model."
    return InputError("file_id", f"The file does not fit the model's {error} {remedy}")
