"""Reports on a linear model, whose advice is known: raise x0 until 8·x0 + 4·x1 − 6 is logit(1 − τ)."""

import json
from html.parser import HTMLParser

import numpy as np
import pytest
from scipy.special import expit, logit
from scipy.stats.contingency import relative_risk

from tests.app.harness import ok, refused
from tests.app.retraining.family import LOSS, Family, shifted
from tests.core.networks import unit_features

SETTINGS = {**LOSS, "tau": 0.3}
MARKUP = "<script>alert(1)</script>"
RANDOM = np.random.default_rng(0)
# Group b is further from approval than group a. The last 40 rows are approved.
SEX = np.array(["a"] * 150 + ["b"] * 30 + [""] * 12 + ["a"] * 40)
X0 = np.r_[RANDOM.uniform(0.3, 0.4, 150), RANDOM.uniform(0, 0.1, 30), [0.2] * 12, [0.9] * 40].round(3)
X1 = RANDOM.uniform(0.3, 0.4, len(SEX)).round(3)
COSTS = (logit(0.7) + 6 - 8 * X0 - 4 * X1) / 8
LINES = ["id,x0,x1,sex,age"] + [f"ID-{n},{X0[n]},{X1[n]},{SEX[n]},{20 + n % 50}" for n in range(len(SEX))]


def report(family, lines=LINES, **fields):
    return family.run("reports", file_id=family.service.upload("\n".join(lines).encode()), **fields)


def by_value(job, column):
    return {group["value"]: group for group in job["result"]["groups"] if group["column"] == column}


def warnings(job):
    return {warning["code"]: warning["message"] for warning in job["result"]["warnings"]}


class Page(HTMLParser):
    def __init__(self, service, job):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.response = service.get(f"/v1/reports/{job['id']}/html")
        assert self.response.status_code == 200, self.response.text
        self.feed(self.response.text)
        self.text = " ".join("".join(self.texts).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.texts.append(data)


def test_the_figures_are_those_of_the_closed_form(service):
    # The advice ends 0.85 above the cutoff, so of the weights 1, 1 and 2 only the last judge declines it.
    family = Family(service, mild=-0.2, firm=-0.5)
    ok(family.add("harsh", shifted(-1), weight=2), 201)
    job = report(family, groups=["SEX", "age", "x0", "sex"], **SETTINGS)
    overall, groups = job["result"]["overall"], by_value(job, "sex")
    assert (job["done"], job["total"], overall["applicants"], overall["declined"]) == (192, 192, 232, 192)
    assert (overall["robust_share"], overall["validity"]) == (1, 0.5)
    assert overall["levers"] == [{"feature": "x0", "share": 1, "direction": "increase"}]
    assert list(groups) == ["a", "b", "(missing)"]
    for value, cell in zip(groups, ["a", "b", ""], strict=True):
        own, declined = groups[value], (cell == SEX) & (X0 < 0.9)
        assert (own["applicants"], own["declined"]) == ((cell == SEX).sum(), declined.sum())
        assert own["cost"] == pytest.approx(COSTS[declined].mean(), abs=0.002)
        assert own["too_small"] == (value == "(missing)")
    assert len(by_value(job, "age")) == len(by_value(job, "x0")) == 5
    dearer = [(f["column"], f["value"]) for f in job["result"]["findings"] if f["code"] == "cost_higher"]
    assert ("sex", "b") in dearer and ("sex", "a") not in dearer
    assert not ok(service.get("/v1/counterfactuals", params={"model_id": family.id}))["items"]

    page = Page(service, job)
    assert f"advice costs {groups['b']['cost']:#.3g} on average" in page.text and "ID-" not in page.text
    again = family.run("reports", **json.loads(next(text for text in page.texts if '"file_id"' in text)))
    assert again["result"] == job["result"]
    assert len(ok(service.get("/v1/jobs", params={"kind": "report", "model_id": family.id}))["items"]) == 2
    ok(service.delete(f"/v1/models/{family.id}"), 204)
    assert Page(service, job).text == page.text
    ok(service.delete(f"/v1/jobs/{job['id']}"), 204)
    refused(service.get(f"/v1/reports/{job['id']}/html"), 404)


def test_a_sample_searches_the_small_groups_and_weighs_them_down(embedded_service):
    job = report(Family(embedded_service), groups=["sex"], sample=52, **SETTINGS)
    overall = job["result"]["overall"]
    assert [group["searched"] for group in by_value(job, "sex").values()] == [20, 20, 12]
    assert (overall["declined"], overall["searched"]) == (192, 52)
    assert overall["cost"] == pytest.approx(COSTS[:192].mean(), abs=0.02)
    assert overall["validity"] is overall["validity_interval"] is None and "no_retrains" in warnings(job)


def test_a_judge_never_sees_advice_that_was_hedged_against_it(embedded_service):
    # Requests are hedged against the harsh retrain, which then approves. Without it, advice falls short.
    family, settings = Family(embedded_service, harsh=-2), {"source": "variants", "tau": 0.25}
    answer = ok(family.ask(**settings))
    assert family.risk(answer["counterfactual"], **settings)["approved_share"] == 1
    overall = report(family, ["x0,x1", *["0.2,0.3"] * 12], **settings)["result"]["overall"]
    assert overall["validity"] == 0 and overall["cost"] == pytest.approx(answer["cost"], rel=1e-3)


def test_the_default_promise_is_held_against_each_group(embedded_service):
    # These retrains lean on x1 far more than the live model does, so they decline where it is low.
    family = Family(embedded_service)
    for number in range(6):
        ok(family.add(f"r{number}", shifted(-1 + number / 100, (8, 12))), 201)
    family.calibrate(40, **LOSS)
    defaults = {"defaults": {**LOSS, "target_validity": 0.6}}
    ok(embedded_service.patch(f"/v1/models/{family.id}", json=defaults))
    rows = [f"0.{n + 10},{x1},{name}" for n in range(20) for x1, name in ((0, "low"), (0.4, "high"))]
    job = report(family, ["x0,x1,kind", *rows], groups=["kind"])
    assert job["result"]["promise"] == 0.6
    assert {value: own["validity"] for value, own in by_value(job, "kind").items()} == {"high": 1, "low": 0}
    failing = [each["value"] for each in job["result"]["findings"] if each["code"] == "promise_fails"]
    assert failing == ["low"] and "where 60.0% was promised" in Page(embedded_service, job).text


def test_points_tiers_and_policy_decide_and_a_protected_feature_can_group(embedded_service):
    card = 'feature,bin,points\nx0,"(-inf, 0.5)",0\nx0,"[0.5, 0.8)",30\nx0,"[0.8, inf)",60\nx1,*,500'
    features = unit_features(2)
    features[1] |= {"protected": True}
    body = {
        "id": "reported-card",
        "file_id": embedded_service.upload(card.encode()),
        "format": "points",
        "cutoff": 520,
        "features": features,
        "tiers": [{"name": "prime", "cutoff": 550}],
        "policy": [{"code": "CAP", "text": MARKUP, "require": {"x1": {"max": 0.5}}}],
    }
    ok(embedded_service.post("/v1/models", json=body), 201)
    rows = "x0,x1\n" + "0.6,0\n" * 10 + "0.9,0\n" * 10 + "0.9,1\n" * 10
    request = {"model_id": body["id"], "file_id": embedded_service.upload(rows.encode()), "groups": ["x1"]}
    for tier, declined in (None, 0), ("prime", 10):
        job = embedded_service.ended(
            ok(embedded_service.post("/v1/reports", json={**request, "tier": tier, "tau": 1}), 202)
        )
        groups = by_value(job, "x1")
        assert (groups["0"]["declined"], groups["1"]["declined"]) == (declined, 10)
        assert groups["1"]["statuses"]["impossible"] == 1
        assert groups["1"]["reasons_without_advice"] == [{"code": "CAP", "share": 1}]
    page = Page(embedded_service, job)
    assert "at least 550 points, for the tier prime" in page.text and "is marked as protected" in page.text
    assert MARKUP in page.text and "script" not in page.tags


def test_a_spreadsheet_is_read_its_bad_rows_are_counted_and_its_text_stays_text(embedded_service):
    cells = [MARKUP, " North ", "north", "NORTH", "{{ 7 * 7 }}"] * 10 + ["only-me"]
    rows = [f"0,9;0,5;{cell}" for cell in cells]
    lines = [
        "\ufeffApplicants",
        "",
        "X0;x1;<b>area</b>",
        *rows[:2],
        "secret;0,5;north",
        *rows[2:],
        "Total;1;",
    ]
    job = report(Family(embedded_service), lines, groups=["<b>area</b>"])
    counts = {value.lower(): own["applicants"] for value, own in by_value(job, "<b>area</b>").items()}
    assert counts == {MARKUP: 10, "north": 31, "{{ 7 * 7 }}": 10} and job["total"] == 0
    assert (
        warnings(job)["rows_left_out"] == "Left out 2 of 53 rows. The first is on line 6. x0: Not a number."
    )
    page = Page(embedded_service, job)
    assert all(text in page.text for text in (MARKUP, "By <b>area</b>", "{{ 7 * 7 }}", "Left out 2 of 53"))
    assert "only-me" not in page.text + json.dumps(job) and "secret" not in page.text
    assert "svg" in page.tags and not page.tags & {"script", "link", "img", "a"}
    assert not page.attributes & {"src", "href", "style"}
    assert page.response.headers["content-security-policy"].startswith("default-src 'none'")


@pytest.mark.parametrize(
    ("column", "cause"), [("id", "too rare to be groups"), ("race", "Choose from: x0, x1")]
)
def test_a_column_that_cannot_group_fails_the_job_which_then_has_no_page(embedded_service, column, cause):
    job = report(Family(embedded_service), groups=["sex", column])
    assert job["error"].startswith("groups.1: ") and cause in job["error"] and "ID-" not in job["error"]
    problem = refused(embedded_service.get(f"/v1/reports/{job['id']}/html"), 409)
    assert problem["code"] == "job_not_succeeded" and cause in problem["detail"]


def test_what_can_be_refused_at_once_is(embedded_service):
    family, file_id = Family(embedded_service), embedded_service.upload(b"x0,x1\n0,0")
    refused(family.start("reports", file_id="absent"), 404, "file_id")
    refused(family.start("reports", file_id=file_id, target_validity=0.9), 409, "target_validity")
    for field, value in ("sample", 0), ("groups", list("abcdefghijk")), ("tier", "gold"):
        refused(family.start("reports", file_id=file_id, **{field: value}), 422, field)


def test_the_command_writes_the_page_or_the_figures(embedded_service, trex, tmp_path):
    (file := tmp_path / "applicants.csv").write_text("\n".join(LINES))
    command = "report", Family(embedded_service).id, file, "--url", embedded_service.url
    status, printed = trex(*command, "-g", "sex", "--tau", 1, "--sample", 60, "-o", tmp_path / "r.json")
    assert status == 0 and "232 applicants, 192 declined, 60 searched." in printed
    assert "Finding: Where sex is “b”, advice costs" in printed
    assert len(json.loads((tmp_path / "r.json").read_text())["groups"]) == 3
    status, printed = trex(*command, "-o", file)
    assert status == 1 and "holds the applicants" in printed


def test_a_challenger_doubts_a_step_that_does_not_bear_on_outcomes(embedded_service):
    # The model rewards x0 and x1, and defaults depend on x0 alone. The group is x1 in disguise.
    random, family = np.random.default_rng(1), Family(embedded_service)
    x0, x1 = random.uniform(size=(2, 3000)).round(3)
    is_bad, is_low = random.random(3000) < expit(2 - 6 * x0), x1 < 0.5
    rows = zip(
        x0, x1, is_bad * 1, np.where(is_low, "low", "high"), random.choice(["a", "b"], 3000), strict=True
    )
    table = "\n".join(["x0,x1,defaulted,area,coin", *(",".join(map(str, row)) for row in rows)])
    file_id = ok(embedded_service.post("/v1/files?name=2026 loans.csv", content=table), 201)["id"]
    limits = {"x0": {"max_change": 0.15}}
    job = family.run(
        "reports", file_id=file_id, groups=["area", "coin"], sample=80, constraints=limits, **SETTINGS
    )
    found = job["result"]["challenger"]
    steps = {step["feature"]: step for step in found["steps"]}
    assert (found["kind"], found["label"], found["loans"]) == ("boosted_trees", "defaulted", 3000)
    assert steps["x0"]["confirmed"] and not steps["x1"]["confirmed"]
    assert steps["x1"]["model_fall"] > 0.1 > 0.04 > abs(steps["x1"]["challenger_fall"])

    areas, is_approved = by_value(job, "area"), 8 * x0 + 4 * x1 > 6
    exact = relative_risk(*(int(n) for own in (is_low, ~is_low) for n in (is_approved[own].sum(), own.sum())))
    ratio = areas["low"]["approval_ratio"]
    assert ratio["reference"] == "high" and ratio["ratio"] == pytest.approx(exact.relative_risk, abs=0.003)
    assert list(ratio["interval"].values()) == pytest.approx(list(exact.confidence_interval()), abs=0.01)
    assert areas["low"]["proxy_auc"] > 0.99 and abs(by_value(job, "coin")["a"]["proxy_auc"] - 0.5) < 0.04
    text = Page(embedded_service, job).text
    assert all(words in text for words in ("2026 loans.csv", "association, and not cause", "Not confirmed"))
