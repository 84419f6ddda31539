"""Give a model its next revision. Its variants, its advice and the calibrations that still fit are kept."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from app.calibrations.keeping import remember_promise, with_last_tau
from app.http.commits import commit
from app.models.schemas import CHANGED_DEFAULTS, OTHER_CLASS, Model, NewRevision, Scoring, definition_of
from app.models.service import RISK_SETTINGS, check_body, check_defaults, inspect, require_renewable
from app.models.tasks import Inspection
from app.pool.workspace import WORDS
from app.services import Services
from core.errors import require
from core.features.feature import Feature, level_key
from model_store.database import Connection
from model_store.errors import Conflict
from model_store.models import StoredModel, change_model, revise_model, schema_of
from model_store.revisions import Revision, list_revisions, read_definition, score_changes
from model_store.variants import set_warnings, snapshot_of

MAX_REVISIONS = 10_000
# These fields of a feature change an answer's words, but not its advice.
WORDING = ("label", "reason_code", "reviewed", "unit", "value_labels", "translations", "reasons")
ANOTHER_MODEL = "Register the file as another model for that."


async def revise(services: Services, model: StoredModel, body: NewRevision) -> Model:
    _require_revision(model, body.revision)
    before = definition_of(model.revision)
    # The API shows a model with the `favorable_class` that its file implies, and a client may send that back.
    if body.favorable_class == before.get(OTHER_CLASS):
        body = body.model_copy(update={"favorable_class": None})
    if "output" not in body.model_fields_set:
        body = body.model_copy(update={"output": before["output"]})
    body = _with_kept_fields(before, body)
    _require_same_score(before, body)
    await asyncio.to_thread(_require_same_inputs, model.definition, json.dumps(body.stored()))
    keeps_reference = "reference_file_id" not in body.model_fields_set
    reference_file_id = model.revision.reference_file_id if keeps_reference else body.reference_file_id
    live, parity = model.live, earlier_parity(model, body.score_column, reference_file_id)
    if reference_file_id == model.revision.reference_file_id and _only_rewords(before, body):
        found, defaults = await _reworded(services, model, body)
    else:
        found, defaults = await inspect(
            services, body, live.file_id, live.format, reference_file_id, parity, live.warnings, is_new=False
        )
    given = None if body.defaults is None else defaults

    def add_revision(connection: Connection) -> Model:
        return Model.of(_commit(connection, model, body.revision, found, reference_file_id, given), model)

    return await commit(services.storage, add_revision)


def _only_rewords(before: Mapping[str, Any], body: NewRevision) -> bool:
    """Return whether the body changes words, and has nothing for which the file would have to be loaded."""
    after = _completed_as(before, body.stored())
    derives_defaults = body.defaults is not None and body.defaults.given().keys().isdisjoint(RISK_SETTINGS)
    needs_file = body.checks or derives_defaults
    return not needs_file and after != before and _for_the_file(after) == _for_the_file(before)


def _completed_as(before: Mapping[str, Any], fields: dict[str, Any]) -> dict[str, Any]:
    """Return a definition with what loading the file would add: the usual cutoff, and the other class."""
    fields = {"cutoff": 0.5} | fields
    return fields | ({OTHER_CLASS: before[OTHER_CLASS]} if OTHER_CLASS in before else {})


def _for_the_file(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the parts of a definition that the sandbox tries.

    It counts which features have a reason code, since the file may give one to the others.
    """
    features = [
        {name: each[name] for name in each if name not in WORDS} | {"has_code": "reason_code" in each}
        for each in fields["features"]
    ]
    policy = [(rule["code"], rule.get("when"), rule["require"]) for rule in fields.get("policy", ())]
    logo = fields.get("creditor", {}).get("logo_file_id")
    return {**fields, "features": features, "policy": policy, "creditor": logo, "letter": None}


async def _reworded(
    services: Services, model: StoredModel, body: NewRevision
) -> tuple[Inspection, dict[str, Any]]:
    """Like `inspect`, for a body that changes only words. The last revision's findings still hold."""
    revision, live = model.revision, model.live
    _, given = await check_body(body, revision.reference_file_id)
    _, sample = await services.storage.read(read_definition, snapshot_of(model, hedged=False))
    definition = json.dumps(_completed_as(revision.fields, body.stored()))
    return Inspection(definition, live.search, live.warnings, sample, parity=revision.parity), given


def _with_kept_fields(before: Mapping[str, Any], body: NewRevision) -> NewRevision:
    """Keep the `scoring` and the label if the body omits them, so that an old spec changes no score."""
    kept: dict[str, Any] = {}
    if body.scoring is None and "scoring" in before:
        kept["scoring"] = Scoring.model_validate(before["scoring"])
    if body.favorable_value is None and body.label in (None, before.get("label")):
        kept["favorable_value"] = before.get("favorable_value")
    return body.model_copy(update={"label": body.label or before.get("label"), **kept})


def earlier_parity(
    model: StoredModel, score_column: str | None, reference_file_id: str | None
) -> Mapping[str, Any] | None:
    """Return the stored parity if it belongs to an earlier live file, and its score column is unchanged.

    After a promotion, that column has the earlier file's scores, so the live file cannot be compared with it.
    """
    revision, parity = model.revision, model.revision.parity
    before = revision.fields.get("score_column"), revision.reference_file_id
    is_same_column = before == (score_column, reference_file_id)
    return parity if parity and is_same_column and parity["file_id"] != model.live.file_id else None


def _commit(
    connection: Connection,
    checked: StoredModel,
    expected: int | None,
    found: Inspection,
    reference_file_id: str | None,
    defaults: Mapping[str, Any] | None,
) -> StoredModel:
    """Store the revision, unless the model has changed since it was checked.

    `checked` is the model on whose live file the definition was tried. `defaults` of None keeps the model's.
    """
    model = change_model(connection, checked.id)
    if (model.fingerprint, model.live.file_id) != (checked.fingerprint, checked.live.file_id):
        raise Conflict("model_changed", "The model's live file changed meanwhile. Send the revision again.")
    _require_revision(model, expected)
    _require_same_inputs(model.definition, found.definition)
    defaults = model.defaults if defaults is None else with_last_tau(model, defaults)
    check_defaults(defaults, found.definition)
    if (number := model.revision.number + 1) > MAX_REVISIONS:
        raise Conflict("too_many_revisions", f"A model has at most {MAX_REVISIONS:,} revisions.")
    revision = Revision(
        definition=_with_changed_defaults(found.definition, model.defaults, defaults),
        number=number,
        equivalent_to=_first_equivalent(connection, model.id, found.definition) or number,
        reference_file_id=reference_file_id,
        parity=found.parity,
    )
    set_warnings(connection, model.id, model.live_variant, found.warnings)
    revise_model(connection, model.id, revision, found.reference_sample, defaults)
    return require_renewable(connection, model, remember_promise(connection, model.id))


def _with_changed_defaults(definition: str, before: Mapping[str, Any], after: Mapping[str, Any]) -> str:
    def changed(defaults: Mapping[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in defaults.items() if before.get(name) != after.get(name)}

    change = {"before": changed(before), "after": changed(after)}
    if not any(change.values()):
        return definition
    return json.dumps(json.loads(definition) | {CHANGED_DEFAULTS: change})


def _require_revision(model: StoredModel, expected: int | None) -> None:
    if expected not in (None, present := model.revision.number):
        message = f"The model is at revision {present}. Read it again, and make your change to that."
        raise Conflict("revision_mismatch", message, "revision")


def _require_same_score(before: Mapping[str, Any], body: NewRevision) -> None:
    """Refuse a change of the score's direction or unit, since stored advice and calibrations hold scores."""
    require(body.output == before["output"], "output", f"Must stay '{before['output']}'. {ANOTHER_MODEL}")
    for names in (("unfavorable_class",), ("favorable_class", "favorable_classes")):
        old, new = (_classes(fields, names) for fields in (before, vars(body)))
        cure = f"Must name {' or '.join(sorted(old))}" if old else "Must be left out"
        require(
            old & new or old == new,
            names[0],
            f"{cure}, or scores would change their direction. {ANOTHER_MODEL}",
        )


def _classes(fields: Mapping[str, Any], names: tuple[str, ...]) -> set[str]:
    given = [fields.get(name) or [] for name in names]
    return {label for labels in given for label in ([labels] if isinstance(labels, str) else labels)}


def _require_same_inputs(before: str, after: str) -> None:
    """Refuse another order or encoding of the inputs, which the file could silently misread."""
    schema = schema_of(after)
    old, new = ([f for f in each.features if f.model_input] for each in (schema_of(before), schema))
    for was, now in zip_longest(old, new):
        message = (
            f"The file's inputs must stay, in this order: {', '.join(f.name for f in old)}. {ANOTHER_MODEL}"
        )
        require(was and now and was.name == now.name, "features", message)
        message = f"'{was.name}' must keep its levels, their order and their encoding. {ANOTHER_MODEL}"
        require(_enters_alike(was, now), f"features.{schema.columns[now.name]}", message)


def _enters_alike(was: Feature, now: Feature) -> bool:
    """Return whether every value reaches the file as it did before. Levels may be added at the end."""
    if all(not feature.has_levels or feature.encoding == "value" for feature in (was, now)):
        return True
    old, new = (list(map(level_key, feature.values)) for feature in (was, now))
    is_same_encoding = was.encoding == now.encoding and (bool(was.encoding) or was.kind == now.kind)
    return is_same_encoding and new[: len(old)] == old


def _first_equivalent(connection: Connection, model_id: str, definition: str) -> int | None:
    """Return the first revision that gives the same advice as this definition, apart from its wording."""
    wanted = _without_wording(json.loads(definition))
    earlier = (each for each in list_revisions(connection, model_id) if each.equivalent_to == each.number)
    return next((each.number for each in earlier if _without_wording(each.fields) == wanted), None)


def _without_wording(fields: Mapping[str, Any]) -> list[object]:
    """Return all parts of a definition that a search depends on, with defaults filled in.

    The tiers are left out, since a calibration records its own tier's cutoff.
    """
    features = list(map(_unworded, fields["features"]))
    policy = [(rule.get("when"), rule["require"]) for rule in fields.get("policy", ())]
    classes = _classes(fields, ("favorable_class", "favorable_classes"))
    return [
        features,
        fields["rules"],
        policy,
        classes,
        fields["cutoff"],
        score_changes(fields),
        fields.get("points_to_double_odds", 20),
        fields.get("monthly_budget_share"),
    ]


def _unworded(fields: Mapping[str, Any]) -> Feature:
    """Return a feature without its words. Its meaning is dropped too, if the search makes no use of it."""
    feature = Feature.from_json({name: value for name, value in fields.items() if name not in WORDING})
    entry = feature.meaning_entry
    is_step = feature.change != "none" and not (feature.protected or feature.follows)
    is_used = entry and (entry.changes == "earned" or entry.loan or feature.window_months or is_step)
    return feature if is_used else replace(feature, meaning=None, per=None)
