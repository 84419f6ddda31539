"""Changes to a model's variants. Each runs in a transaction, and first locks the model by `change_model`."""

from collections.abc import Mapping, Sequence

import sqlalchemy as sa

from model_store.errors import Conflict, NotFound
from model_store.files import missing_file
from model_store.formats import ModelSnapshot
from model_store.models import StoredModel, Variant, change_model, find_model
from model_store.revisions import Revision, list_revisions, score_changes
from model_store.tables import advice, variants

MAX_VARIANTS = 200


def variant_of(model: StoredModel, name: str, field: str = "") -> Variant:
    """Return a model's variant. If there is none, the error names `field` as the request's field at fault."""
    if name not in model.variants:
        message = f"The model has no such variant. It has: {', '.join(model.variants)}."
        raise NotFound("variant_not_found", message, field)
    return model.variants[name]


def is_repeat(model: StoredModel, name: str, file_id: str, weight: float) -> bool:
    """Return whether the model has this very variant already. Raise `Conflict` if it could not be added."""
    if (known := model.variants.get(name)) is None:
        if len(model.variants) >= MAX_VARIANTS:
            raise Conflict("too_many_variants", f"A model has at most {MAX_VARIANTS} variants. Delete one.")
        return False
    if known.file_id != file_id:
        raise Conflict("name_taken", "A variant of another file has this name. Choose another name.", "name")
    if known.weight != weight:
        message = f"This variant exists, with a weight of {known.weight:g}. Change its weight with PATCH."
        raise Conflict("name_taken", message, "weight")
    return True


def add_variant(connection: sa.Connection, checked: StoredModel, variant: Variant) -> StoredModel:
    """Add a variant to `checked`, the model that its file was found to fit.

    Adding the same variant again changes nothing, except that it can bring a `parity`.
    """
    model = change_model(connection, checked.id)
    if model.fingerprint != checked.fingerprint:
        raise Conflict("model_changed", "The model was replaced meanwhile. Add the variant again.")
    if not is_repeat(model, variant.name, variant.file_id, variant.weight):
        try:
            connection.execute(variants.insert(), {"model_id": model.id, **vars(variant)})
        except sa.exc.IntegrityError:
            raise missing_file("file_id") from None
    elif variant.parity:
        its_row = variants.update().filter_by(model_id=model.id, name=variant.name)
        connection.execute(its_row.values(parity=variant.parity))
    return find_model(connection, model.id)


def has_parity(connection: sa.Connection, model: StoredModel, name: str, revision: Revision) -> bool:
    """True if a variant's file gave the lender's own scores, under a revision that scores like this one."""
    file_id, wanted = variant_of(model, name).file_id, score_changes(revision.fields)
    shown = {
        each.parity["revision"] for each in model.variants.values() if each.parity and each.file_id == file_id
    }
    return any(
        (each.number in shown or (each.parity or {}).get("file_id") == file_id)
        and score_changes(each.fields) == wanted
        for each in list_revisions(connection, model.id)
    )


def weigh_variant(connection: sa.Connection, model_id: str, name: str, weight: float) -> StoredModel:
    variant_of(change_model(connection, model_id), name)
    connection.execute(variants.update().filter_by(model_id=model_id, name=name).values(weight=weight))
    return find_model(connection, model_id)


def set_warnings(
    connection: sa.Connection, model_id: str, name: str, warnings: Sequence[Mapping[str, str]]
) -> None:
    connection.execute(variants.update().filter_by(model_id=model_id, name=name).values(warnings=warnings))


def promote_variant(connection: sa.Connection, model_id: str, name: str) -> StoredModel:
    model = change_model(connection, model_id, live_variant=name)
    variant_of(model, name)
    return model


def delete_variant(connection: sa.Connection, model_id: str, name: str) -> None:
    model = change_model(connection, model_id)
    if variant_of(model, name) is model.live:
        raise Conflict("variant_is_live", "The live variant cannot be deleted. Promote another first.")
    try:
        connection.execute(variants.delete().filter_by(model_id=model_id, name=name))
    except sa.exc.IntegrityError:
        message = "Stored advice cites this variant. To stop hedging against it, set its weight to 0."
        raise Conflict("variant_in_use", message) from None


def replaceable_refits(connection: sa.Connection, model: StoredModel) -> list[str]:
    """Return the names of the refits that can be deleted: those that are not live and gave no advice."""
    gave_advice = sa.exists().where(advice.c.model_id == model.id, advice.c.variant == variants.c.name)
    query = sa.select(variants.c.name).filter_by(model_id=model.id).where(variants.c.refit.is_not(None))
    return list(connection.scalars(query.where(variants.c.name != model.live_variant, ~gave_advice)))


def replace_refits(
    connection: sa.Connection, model_id: str, fingerprint: str, refits: Sequence[Variant]
) -> None:
    """Add new refits in place of the earlier ones.

    An earlier one that stored advice cites stays with a weight of 0, and a live one stays as it is.
    """
    model = change_model(connection, model_id)
    if model.fingerprint != fingerprint:
        raise Conflict("model_changed", "The model was replaced meanwhile. Fit its refits again.")
    is_earlier = (variants.c.model_id == model_id) & variants.c.refit.is_not(None)
    connection.execute(
        variants.update().where(is_earlier, variants.c.name != model.live_variant).values(weight=0)
    )
    connection.execute(
        variants.delete().where(is_earlier, variants.c.name.in_(replaceable_refits(connection, model)))
    )
    for refit in refits:
        add_variant(connection, model, refit)


def snapshot_of(model: StoredModel, *, hedged: bool, variant: str | None = None) -> ModelSnapshot:
    """Return a snapshot of the live file, or of `variant` as if it were live.

    `hedged` adds the weighted variants.
    """
    live = variant_of(model, variant or model.live_variant, "variant")
    weighted = [v for v in model.variants.values() if v.weight or v is live] if hedged else []
    files = tuple((v.file_id, v.weight or 1.0) for v in weighted)
    formats = tuple((v.file_id, v.format) for v in weighted or [live] if v.format != "onnx")
    revision = model.revision.number
    return ModelSnapshot(model.id, model.fingerprint, live.name, live.file_id, files, revision, formats)
