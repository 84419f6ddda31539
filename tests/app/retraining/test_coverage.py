"""Which answers carry the promise, with a search whose results are given."""

import json
from dataclasses import replace
from types import SimpleNamespace

from app.counterfactuals.tasks import explain
from core.answers import ENGINE_VERSION, Answer
from core.settings import Settings
from model_store.formats import ModelSnapshot, SearchParams, Target

CALIBRATED = Answer(status="robust", message="", input={}, input_score=0, cost=2)
CHEAPER_ALTERNATIVE = replace(CALIBRATED, cost=1)
TARGET = Target(0.9, 0.2, "c", None, ENGINE_VERSION)


def outcome(target, **changes):
    """The cost of the advice, whether it has the promise, and its warnings."""

    def explain_batch(rows, settings, keep_first=False, plan_settings=None):
        return [replace(CALIBRATED if keep_first else CHEAPER_ALTERNATIVE, **changes)]

    explainer = SimpleNamespace(explain_batch=explain_batch)
    workspace = SimpleNamespace(explainer=lambda _: explainer, holds=lambda *_: [])
    params = SearchParams(
        ModelSnapshot("m", "", "base", "", ()), 0.5, Settings(alternatives=1), False, target
    )
    body = json.loads(explain(workspace, params, {}, None).body)
    return body["cost"], bool(body["promise"]), [warning["code"] for warning in body["warnings"]]


def test_a_cheaper_alternative_becomes_the_advice_only_without_a_promise():
    assert outcome(TARGET) == (2, True, [])
    assert outcome(None) == (1, False, [])


def test_a_search_that_was_cut_short_has_no_promise():
    assert outcome(TARGET, timed_out=True) == (2, False, ["promise_not_covered"])


def test_a_calibration_of_another_engine_gives_no_promise():
    assert outcome(replace(TARGET, engine_version="1")) == (1, False, ["calibration_outdated"])
