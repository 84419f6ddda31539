"""The demo as users get it, from `trex demo` and `trex serve --demo`."""

import json
import shlex
import subprocess

import numpy as np
import pytest

from app.demo import lender, registration
from tests.app.harness import TREX, environment, ok, probabilities
from tests.app.notices import pages_of

CUTOFF = lender.DEFINITION["cutoff"]


@pytest.fixture(scope="module")
def answers(demo_service):
    """The answers to declined applicants whom the demo's calibration has not seen."""
    points = lender.applicants(200, 99)
    declined = points[probabilities(lender.train(), points) < CUTOFF][:40]
    rows = [dict(zip(lender.APPLICANT, point, strict=True)) for point in declined.tolist()]
    return [demo_service.explain(row=row, timeout_ms=60_000) for row in rows]


def test_the_command_prints_a_notice_and_a_curl_line_that_gets_the_same_advice(tmp_path, demo_service):
    variables = environment(data_dir=tmp_path / "unused", device="cpu") | {"COLUMNS": "300"}
    output = subprocess.check_output([*TREX, "demo"], env=variables, text=True, timeout=300)
    curl = shlex.split(output.splitlines()[-1])
    answer = ok(demo_service.post("/v1/counterfactuals", json=json.loads(curl[-1])))
    assert "\nrobust: " in output and answer["changes"]
    assert all(change["text"] in output for change in answer["changes"])
    assert f"We can lend you ${answer['counteroffers'][0]['amount']:,.0f}" in output
    assert "Equal Credit Opportunity Act" in output and "at least 90%" in output
    assert not (tmp_path / "unused").exists()


def test_retrains_that_the_demo_never_saw_keep_its_promise(answers):
    plans = [list(answer["counterfactual"].values()) for answer in answers if answer["promise"]]
    # A plan for the full loan comes before a robust one for a smaller loan, so some have no promise.
    assert {answer["status"] for answer in answers if not answer["promise"]} <= {"not_robust"}
    assert len(plans) >= 0.8 * len(answers)
    kept = [probabilities(lender.train(seed), plans) >= CUTOFF for seed in range(100, 110)]
    assert np.mean(kept) >= registration.PROMISE


def test_no_advice_is_held_or_blames_a_good_value(answers):
    wrong = {"income": "too_high", "savings": "too_high", "years_employed": "too_high"}
    for answer in answers:
        assert answer["reasons"] and not answer["holds"]
        for reason in answer["reasons"]:
            assert reason["direction"] != wrong.get(reason["code"], "too_low"), answer["input"]


@pytest.mark.parametrize("language", ["en", "es", "de"])
def test_a_notice_with_counteroffers_has_its_plan_on_the_first_page(demo_service, language):
    answer = demo_service.explain(row=registration.APPLICANT, language=language, timeout_ms=60_000)
    body = {"counterfactual_id": answer["id"], "recipient": registration.RECIPIENT}
    letter = ok(demo_service.post("/v1/letters", json=body), 201)
    pages = pages_of(demo_service.get(f"/v1/letters/{letter['id']}/document").content)
    assert len(answer["counteroffers"]) == 3 and answer["changes"] and answer["reasons"]
    assert all(" ".join(change["text"].split()) in pages[0] for change in answer["changes"])
    assert all(reason["text"] in " ".join(pages) for reason in answer["reasons"])


def test_the_request_in_the_manual_gets_robust_advice(demo_service):
    answer = demo_service.explain(months=24, soonest=True, constraints={"income": {"change": "none"}})
    assert answer["status"] == "robust" and answer["promise"]
