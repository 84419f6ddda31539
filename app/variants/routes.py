from app.http.commits import commit
from app.http.fields import Text
from app.http.pages import Cursor, Limit
from app.http.problems import problems
from app.http.routing import ServicesDep, resource_router
from app.variants.promotion import promote
from app.variants.schemas import NewVariant, Promotion, Variant, VariantChange, VariantPage
from app.variants.service import add
from model_store import variants
from model_store.database import Connection
from model_store.models import find_model

router = resource_router("models")


@router.post("/{model_id}/variants", status_code=201, responses=problems(404, 409, 413, 415))
async def add_variant(model_id: Text, body: NewVariant, services: ServicesDep) -> Variant:
    """Check an uploaded file against the model's features, and add it as a retrain or a candidate."""
    variant = await add(services, await services.storage.read(find_model, model_id), body)
    await services.preparer.prepare(model_id)
    return variant


@router.get("/{model_id}/variants", responses=problems(404))
async def list_variants(
    model_id: Text, services: ServicesDep, cursor: Cursor = None, limit: Limit = variants.MAX_VARIANTS
) -> VariantPage:
    """List a model's variants, in the order of their names."""
    model = await services.storage.read(find_model, model_id)
    names = [name for name in model.variants if name > (cursor or "")]
    return VariantPage(
        items=[Variant.of(model, name) for name in names[:limit]],
        next_cursor=names[limit - 1] if len(names) > limit else None,
    )


@router.get("/{model_id}/variants/{name}", responses=problems(404))
async def get_variant(model_id: Text, name: Text, services: ServicesDep) -> Variant:
    """Get one variant."""
    model = await services.storage.read(find_model, model_id)
    return Variant.of(model, variants.variant_of(model, name).name)


@router.patch("/{model_id}/variants/{name}", responses=problems(404, 413, 415))
async def update_variant(model_id: Text, name: Text, change: VariantChange, services: ServicesDep) -> Variant:
    """Change a variant's weight. Calibrations made with the old weight stop matching."""
    before = await services.storage.read(find_model, model_id)

    def weigh(connection: Connection) -> Variant:
        return Variant.of(variants.weigh_variant(connection, model_id, name, change.weight), name, before)

    return await commit(services.storage, weigh)


@router.delete("/{model_id}/variants/{name}", status_code=204, responses=problems(404, 409))
async def delete_variant(model_id: Text, name: Text, services: ServicesDep) -> None:
    """Delete a variant that is not live and that gave no stored advice. Its file stays."""
    await commit(services.storage, lambda connection: variants.delete_variant(connection, model_id, name))


@router.post("/{model_id}/variants/{name}/promote", responses=problems(404, 409, 413, 415))
async def promote_variant(
    model_id: Text, name: Text, services: ServicesDep, gate: Promotion | None = None
) -> Variant:
    """Make a variant live, on every replica at once.

    No weight changes, but a live variant's 0 counts as 1.
    """
    variant = await promote(services, model_id, name, gate or Promotion())
    await services.preparer.prepare(model_id)
    return variant
