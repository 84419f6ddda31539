from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from app.counterfactuals.tasks import explain_together
from app.demo import lender
from core.answers import Answer
from core.settings import Settings
from model_store.formats import ModelSnapshot, SearchParams
from tests.app.harness import ok, refused


def test_requests_that_wait_together_each_get_their_own_answer(embedded_service):
    def ask(row):
        return embedded_service.ask(row=row, reference=str(row["savings"]), timeout_ms=60_000)

    rows = [{**lender.APPLICANT, "savings": 100 * n} for n in range(16)]
    rows[7]["debt"] = "plenty"
    with ThreadPoolExecutor(16) as threads:
        responses = list(threads.map(ask, rows))
    refused(responses.pop(7), 422, "input.debt")
    del rows[7]
    for row, answer in zip(rows, map(ok, responses), strict=True):
        assert (answer["reference"], answer["input"]) == (str(row["savings"]), row)
        assert answer["cost"] == pytest.approx(ok(ask(row))["cost"], rel=1e-3)


def test_an_answer_that_its_group_cut_short_is_searched_again_alone():
    answers = [
        Answer(status="not_found", message="", input={}, input_score=0, timed_out=t) for t in (True, False)
    ]
    explainer = SimpleNamespace(explain_batch=lambda rows, _: answers[: len(rows)])
    workspace = SimpleNamespace(explainer=lambda _: explainer, holds=lambda *_: [])
    params = SearchParams(ModelSnapshot("m", "", "base", "", ()), 0.5, Settings(), store=False)
    cut_short, whole = explain_together(workspace, params, [({}, "A"), ({}, "B")])
    assert cut_short is None and whole.reference == "B"
    assert explain_together(workspace, params, [({}, "A")])[0].reference == "A"
