"""Advise a sample of applicants by a definition that is not registered, and write their letters."""

import json
from collections.abc import Mapping
from typing import Any

from app.counterfactuals.letters import as_text
from app.drafts.schemas import Lever, SampleLetter, TrialResult
from app.models.tasks import Candidate, load_candidate
from app.pool.workspace import Workspace
from app.settings.defaults import core_settings
from core.answers import UNREVIEWED_FEATURE, Answer
from core.arrays import Array
from core.examples import synthetic_applicants
from core.features.offer_terms import can_offer
from core.features.schema import Schema
from core.languages.catalog import locale_of
from core.letters.holds import find_holds
from core.letters.wording import LetterWriter
from model_store.encoding import encode
from model_store.tables import now

MOST_LETTERS = 5


def try_out(
    workspace: Workspace, candidate: Candidate, sample: Array | None, defaults: Mapping[str, Any]
) -> TrialResult:
    """This runs in the sandbox. `sample` has rows of the reference data, if there is any."""
    from core.drafting.levers import SAMPLES, advise_declined, levers_of
    from core.explainer import Explainer
    from core.explanation.reference import Reference

    model, fields = load_candidate(workspace, candidate), json.loads(candidate.definition)
    explainer = Explainer(model, reference=None if sample is None else Reference(model, sample))
    rough = {"samples": SAMPLES, "timeout_ms": None, "include_reasons": True, "prove": False}
    settings = core_settings({**defaults, **rough, **({} if can_offer(fields) else {"counteroffers": 0})})
    points = synthetic_applicants(model.schema) if sample is None else sample
    answers = advise_declined(explainer, model, points, settings)
    context: dict[str, Any] = {"created_at": now(), "reference": None, "promise": None, "holds": []}
    context["settings"] = settings
    records = (json.loads(encode(vars(answer) | context)) for answer in _varied(answers))
    return TrialResult(
        declined=len(answers),
        advised=sum(bool(answer.changes) for answer in answers),
        levers=[Lever(**vars(lever)) for lever in levers_of(answers, model.schema.features)],
        letters=[_letter(record, model.schema, fields.get("letter", {})) for record in records],
    )


def _varied(answers: list[Answer]) -> list[Answer]:
    """Pick answers whose plans change different features, so that a reviewer reads each kind of step."""
    by_features = {frozenset(change.feature for change in answer.changes): answer for answer in answers}
    return sorted(by_features.values(), key=lambda answer: not answer.changes)[:MOST_LETTERS]


def _letter(record: dict[str, Any], schema: Schema, own_words: Mapping[str, Any]) -> SampleLetter:
    """The letter has the advice alone. It is for the review, so an unreviewed feature does not hold it."""
    language = record["settings"]["language"]
    letter = LetterWriter(schema, locale_of(language, currency=schema.currency), {}).write(record)
    holds = [hold for hold in find_holds(record, schema, own_words) if hold.code != UNREVIEWED_FEATURE]
    return SampleLetter(text=as_text(letter), holds=holds)
