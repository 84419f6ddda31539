"""Draft a registration from a table, a model's file, or both. This runs the model, and so imports torch."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.answers import Answer
from core.arrays import Array
from core.columns import Table
from core.drafting.draft import Draft, draft_features
from core.drafting.evidence import Held, hold_to_table, table_points
from core.drafting.levers import Lever, levers_of, sample_advice
from core.drafting.model_files import SavedModel
from core.drafting.offers import COUNTEROFFERS, draft_offers
from core.errors import Fault, InputError, require
from core.explanation.directions import against_meanings, direction_notice, effects
from core.features.feature import Level
from core.features.labels import check_currency
from core.features.schema import Schema
from core.models.model import Model

CLASS_FIELDS = ("favorable_class", "unfavorable_class", "favorable_classes")
# The applicants that the model is tried on.
SAMPLE_ROWS = 2000

NO_CLASS = (
    "Directions were not checked against the model, and no advice was tried. For that, draft anew with the "
    "model's file and the class that is approved."
)


@dataclass(frozen=True)
class RegistrationDraft:
    """`levers`, `notes` and `omissions` are for the reviewer. The rest goes into a registration."""

    features: list[dict[str, Any]]
    rules: list[dict[str, Any]]
    defaults: dict[str, Any]
    levers: list[Lever]
    notes: list[str]
    currency: str | None = None
    monthly_budget_share: float | None = None
    offers: dict[str, Any] | None = None
    scoring: dict[str, Any] | None = None
    # What the lender has yet to state, because the model's file leaves it out.
    omissions: Sequence[Fault] = ()


def draft_registration(
    table: Table | None,
    saved: SavedModel | None,
    leave_out: Collection[str] = (),
    *,
    label: str | None = None,
    favorable_value: Level | None = None,
    score_column: str | None = None,
    currency: str | None = None,
    dictionary: Callable[[Sequence[str]], Mapping[str, str]] | None = None,
    meanings: Mapping[str, str | None] | None = None,
    **decision: Any,
) -> RegistrationDraft:
    """Draft features that advice can safely use, and try them on a few declined applicants.

    `decision` has what is known of `Model`'s class, `cutoff`, `output` and `scoring`. Directions need the
    class, and levers need the cutoff of a points model too. The model is held to the table's outcomes in
    `label`, and to the lender's scores in `score_column`. An error about the table is on the field `inputs`.
    `dictionary` gives the lender's descriptions of the columns with some names, and `meanings` are those
    that the lender states.
    """
    check_currency(currency)
    named = {"label": label, "score_column": score_column}
    columns = {field: table.column(name, field) for field, name in named.items() if table and name}
    leave_out = [*leave_out, *(column.name for column in columns.values())]
    if saved:
        draft = saved.draft(table, leave_out)
    elif table:
        draft = draft_features(table, leave_out)
    else:
        raise InputError("inputs", "Give a table, a model's file, or both.")
    if table:
        table.refuse_doubts(fields["name"] for fields in draft.bare)
    if dictionary:
        names = [*(fields["name"] for fields in draft.bare), *(group.name for group in draft.groups)]
        draft = replace(draft, descriptions=dictionary(names))
    if meanings:
        draft = draft.with_meanings(meanings)
    levers: list[Lever] = []
    weights = None
    notes = [NO_CLASS]
    has_class = not decision.keys().isdisjoint(CLASS_FIELDS)
    saved = saved.with_named_class() if saved and has_class else saved
    held = Held(draft, decision.get("scoring"))
    if saved:
        held = hold_to_table(draft, saved, table, decision, has_class, favorable_value, **columns)
        draft, decision = held.draft, decision | {"scoring": held.scoring}
    if held.omissions:
        notes = [
            f"No advice was tried, since this is still to be stated. {InputError(*f)}" for f in held.omissions
        ]
    elif saved and (has_class or saved.gives_points(decision.get("output"))):
        try:
            weights, levers, notes = _try_model(draft, saved, decision)
        except InputError as error:
            if error.faults[0].field.split(".")[0] in (*CLASS_FIELDS, "cutoff"):
                raise
            notes = [f"The model does not run on this draft, so edit it before you register it. {error}"]
    offers, offer_notes = draft_offers(draft)
    return RegistrationDraft(
        draft.features,
        draft.rules,
        draft.defaults | ({"counteroffers": COUNTEROFFERS} if offers else {}),
        levers,
        [*held.notes, *draft.notes_for(currency, weights), *offer_notes, *notes],
        currency,
        draft.monthly_budget_share,
        offers,
        held.scoring or None,
        held.omissions,
    )


def _try_model(
    draft: Draft, saved: SavedModel, decision: Mapping[str, Any]
) -> tuple[dict[str, float], list[Lever], list[str]]:
    """Return each feature's share of what moves the score, the levers of sample advice, and notes."""
    lacks_cutoff = saved.gives_points(decision.get("output")) and "cutoff" not in decision
    # A direction does not depend on the cutoff, so any will do where none is known.
    options = {**decision, "cutoff": 0} if lacks_cutoff else decision
    schema = Schema.from_json(draft.features, draft.rules, monthly_budget_share=draft.monthly_budget_share)
    model = Model(saved.content, schema, format=saved.format, **options)
    points = _sample(draft, schema) if draft.columns else schema.examples(SAMPLE_ROWS)
    points = points[~np.isnan(model.predict(points))]
    require(len(points), "inputs", "The model gives no score for any row.")
    moves, gains = effects(model, points)
    sizes = np.abs(gains).mean(1)
    weights = dict(zip(schema.names, (sizes / (sizes.sum() or 1)).tolist(), strict=True))
    notes = [notice.message for notice in direction_notice(against_meanings(model, moves, gains))]
    if lacks_cutoff:
        return weights, [], [*notes, "No advice was tried, since the cutoff is not known."]
    answers = sample_advice(model, points, draft.defaults)
    return weights, levers_of(answers, schema.features), [*notes, _trial_note(answers, bool(draft.columns))]


def _trial_note(answers: Sequence[Answer], are_real: bool) -> str:
    if not answers:
        return (
            "The model declines none of the sample, so no advice was tried. Check the class and the cutoff."
        )
    advised = sum(bool(answer.changes) for answer in answers)
    who = "declined applicants from the table" if are_real else "synthetic declined applicants"
    remedy = " Check the class and the cutoff, and loosen the frozen features and caps that you can."
    return f"In a trial on {len(answers)} {who}, {advised} got advice." + remedy * (
        2 * advised < len(answers)
    )


def _sample(draft: Draft, schema: Schema) -> Array:
    """Rows of the table as points, in a fixed random order. Those that the features refuse are left out."""
    points = table_points(draft, schema)
    points = points[np.random.default_rng(0).permutation(len(points))[:SAMPLE_ROWS]]
    is_nullable = np.array([feature.nullable for feature in schema.features])
    return points[(np.isfinite(points) | (np.isnan(points) & is_nullable)).all(1)]
