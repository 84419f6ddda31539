"""From a letter's commitment to the results, with a scorecard whose points can be added up by hand."""

import json
import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from dateutil.relativedelta import relativedelta
from prometheus_client.parser import text_string_to_metric_families
from scipy.special import expit

from app.resources import run_job_step
from model_store.formats import PromiseWatch
from model_store.jobs import StoredJob, add_job, find_job, read_rows
from model_store.models import change_model
from model_store.results import count_applicants
from model_store.retention import expire_some
from model_store.returns import find_return
from model_store.selection import id_ranges, read_id_range, select_advice
from model_store.tables import advice, letters
from tests.app import notices
from tests.app.databases import copy_of, database_of
from tests.app.harness import ok, refused
from tests.app.notices import CARD, DECLINED, definition, document, issue
from tests.app.retraining.family import LOSS, Family, applicants_csv, logit_of

PAID = DECLINED | {"debt": 3900}
# It gives 40 points for a low debt in place of 60, so that the income must be high too.
HARSH = CARD.replace(b'4000)",60', b'4000)",40')
HONOR = {"honor": {"grace_months": 3}}


class Lender:
    def __init__(self, service, creditor=notices.US, **fields):
        self.service, self.id = service, notices.register(service, creditor, **fields)
        self.path = f"/v1/models/{self.id}"
        harsh = {"name": "harsh", "file_id": service.upload(HARSH), "weight": 0}
        ok(service.post(f"{self.path}/variants", json=harsh), 201)

    def letter(self, reference=None, row=DECLINED, **settings):
        answer = self.service.explain(self.id, row, reference=reference, **settings)
        return ok(issue(self.service, answer), 201)

    def back(self, letter, row=PAID, **options):
        return ok(
            self.service.post("/v1/returns", json={"letter_id": letter["id"], "input": row}, **options), 201
        )

    def promote(self, **gate):
        return self.service.post(f"{self.path}/variants/harsh/promote", json=gate)

    def audit(self):
        job = ok(self.service.post("/v1/audits", json={"model_id": self.id, "variant": "harsh"}), 202)
        return self.service.ended(job)

    def revise(self, **fields):
        ok(self.service.put(self.path, json=definition(**fields)))

    def results(self):
        return ok(self.service.get(f"{self.path}/results"))

    def outcomes(self, table, **fields):
        body = {"model_id": self.id, "file_id": self.service.upload(table.encode()), **fields}
        return self.service.post("/v1/outcomes", json=body)

    def change(self, letter, **columns):
        with database_of(self.service) as database:
            database.write(lambda c: c.execute(letters.update().filter_by(id=letter["id"]).values(columns)))


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("en", "also assess you as we do today"),
        ("es", "como lo hacemos hoy"),
        ("de", "zusätzlich so wie heute"),
    ],
)
def test_a_letter_states_its_commitment_and_nothing_against_it(embedded_service, language, words):
    lender = Lender(embedded_service, **HONOR)
    letter = lender.letter(language=language)
    # To pay off $4,100 at $600 a month takes 7 months.
    until = date.fromisoformat(letter["issued_on"]) + relativedelta(months=7 + 3)
    text = document(embedded_service, letter, "text").decode()
    assert letter["honored_until"] == until.isoformat() and words in text and str(until.year) in text
    assert not any(doubt in text for doubt in ("does not guarantee", "ni la garantiza", "sichert keines zu"))
    without_plan = lender.letter(row=DECLINED | {"defaults": 1}, language=language)
    lender.revise()
    for other in (without_plan, lender.letter(language=language)):
        assert (
            other["honored_until"] is None and words not in document(embedded_service, other, "text").decode()
        )
    ok(lender.promote())
    assert lender.back(letter)["decision"] == "honored"


def test_a_return_is_decided_and_kept(service):
    lender = Lender(service, **HONOR)
    letter = lender.letter("A-1")
    assert lender.back(letter)["decided_by"]["variant"] == "base"
    ok(lender.promote())
    key = {"Idempotency-Key": secrets.token_hex(8)}
    honored = lender.back(letter, headers=key)
    flags = [honored[name] for name in ("decision", "followed", "approved_now", "approved_then", "expired")]
    assert flags == ["honored", True, False, True, False] and honored["remaining"] == []
    assert (honored["score_then"], honored["score_now"]) == (560, 540)
    assert (honored["decided_by"]["variant"], honored["model_now"]["variant"]) == ("base", "harsh")
    assert lender.back(letter, headers=key) == honored == ok(service.get(f"/v1/returns/{honored['id']}"))
    (repeated,) = lender.back(letter)["warnings"]
    assert repeated["code"] == "already_accepted"
    assert lender.back(letter, PAID | {"income": 30_000})["decision"] == "approved"
    worse = lender.back(letter, PAID | {"defaults": 1})
    assert (worse["decision"], worse["followed"], worse["approved_then"]) == ("declined", True, False)
    partly = lender.back(letter, DECLINED | {"debt": 5100})
    (rest,) = partly["remaining"]
    assert (rest["before"], rest["after"], partly["remaining_months"]) == (5100, 3900, 3)
    lender.revise(cutoff=570, policy=[{"code": "INCOME", "require": {"income": {"min": 15_000}}}])
    assert lender.back(letter)["decided_by"] == honored["model_then"] | {"cutoff": 550, "revision": 1}
    barred = lender.back(letter, PAID | {"income": 10_000})
    assert (barred["decision"], barred["failed_policy"]) == ("declined", ["INCOME"])
    assert len(ok(service.get("/v1/returns", params={"letter_id": letter["id"]}))["items"]) == 8


def test_of_returns_at_once_only_one_is_the_first_and_tests_the_promise(service):
    lender = Lender(service, **HONOR)
    sent = [lender.letter(f"A-{number // 2}") for number in range(8)]
    for letter in sent:
        lender.change(letter, promised_validity=0.5)
    ok(lender.promote())
    with ThreadPoolExecutor(8) as threads:
        back = list(threads.map(lender.back, [letter for letter in sent for _ in range(2)]))
    assert {each["decision"] for each in back} == {"honored"}
    assert [each["reference"] for each in back if not each["warnings"]] == ["A-0", "A-1", "A-2", "A-3"]
    assert lender.results()["promise"]["tested"] == 4


@pytest.mark.parametrize("timezone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_the_last_day_counts_in_the_creditors_time_zone(embedded_service, timezone):
    lender = Lender(embedded_service, notices.US | {"timezone": timezone}, **HONOR)
    letter, today = lender.letter(), datetime.now(ZoneInfo(timezone)).date()
    ok(lender.promote())
    for days, expected in ((0, ("honored", False)), (1, ("declined", True))):
        lender.change(letter, honored_until=today - timedelta(days))
        found = lender.back(letter)
        assert (found["decision"], found["expired"]) == expected


def test_the_exposure_has_the_variants_chance_of_default(embedded_service):
    family = Family(embedded_service, harsh=-2)
    plans = [ok(family.ask(tau=tau, **LOSS))["counterfactual"] for tau in (0.4, 0.3, 0.05)]
    exposure = family.run("audits", variant="harsh")["result"]["exposure"]
    chances = [1 - expit(logit_of(plan) - 2) for plan in plans[:2]]
    assert (exposure["open_plans"], exposure["declined"], exposure["default_chance_at_cutoff"]) == (3, 2, 0.5)
    assert exposure["default_chance"] == pytest.approx(sum(chances) / 2, abs=1e-5)


def test_a_scorecards_chance_of_default_comes_from_the_outcomes_of_its_loans(embedded_service):
    lender = Lender(embedded_service)
    lender.letter("A-1")
    assert lender.audit()["result"]["exposure"]["default_chance"] is None
    # The odds of default are 1 to 4 at 560 points and 1 to 8 at 580, and so 1 to 2 at the plan's 540.
    loans = [(560, 1)] * 20 + [(560, 0)] * 80 + [(580, 1)] * 10 + [(580, 0)] * 80
    rows = "".join(f"L-{number},{points},{bad}\n" for number, (points, bad) in enumerate(loans))
    ok(lender.outcomes(f"reference,points,defaulted\n{rows}", score_column="points"), 201)
    exposure = lender.audit()["result"]["exposure"]
    chances = [exposure[name] for name in ("default_chance", "expected_defaults", "default_chance_at_cutoff")]
    assert chances == pytest.approx([1 / 3, 1 / 3, 1 / (1 + 8**0.5)], abs=1e-3)


def test_a_reference_means_the_latest_letter_and_an_earlier_one_still_binds(embedded_service):
    service, lender = embedded_service, Lender(embedded_service, **HONOR)
    first, second = lender.letter("A-1"), lender.letter("A-1", DECLINED | {"defaults": 1})
    ok(lender.promote())
    body = {"model_id": lender.id, "reference": " A-1", "input": PAID}
    found = ok(service.post("/v1/returns", json=body), 201)
    assert (found["letter_id"], found["decision"]) == (second["id"], "declined")
    assert first["id"] in found["warnings"][0]["message"] and lender.back(first)["decision"] == "honored"
    assert lender.back(second)["warnings"] == found["warnings"]
    refused(service.post("/v1/returns", json=body | {"reference": "A-2"}), 404, "reference")
    refused(service.post("/v1/returns", json=body | {"letter_id": first["id"]}), 422)
    refused(service.post("/v1/returns", json=body | {"input": {"debt": 1}}), 422, "input.income")


def test_another_model_with_other_features_may_decide_today(embedded_service):
    service, lender = embedded_service, Lender(embedded_service, **HONOR)
    card = b'feature,bin,points\nbase,,500\nsavings,"(-inf, 900)",0\nsavings,"[900, inf)",99\n'
    body = {"id": f"{lender.id}-next", "file_id": service.upload(card), "format": "points", "cutoff": 550}
    ok(
        service.post("/v1/models", json=body | {"features": [{"name": "savings", "min": 0, "max": 5000}]}),
        201,
    )
    named = {"letter_id": lender.letter()["id"], "live_model_id": body["id"]}
    for savings, decision in ((0, "honored"), (1000, "approved")):
        found = ok(service.post("/v1/returns", json=named | {"input": PAID | {"savings": savings}}), 201)
        assert found["decision"] == decision
    refused(service.post("/v1/returns", json=named | {"input": {"savings": 0}}), 422, "input.debt")


def test_audits_and_the_gate_count_people_by_their_latest_open_letter(service):
    lender, rich = Lender(service), DECLINED | {"income": 40_000}
    for _ in range(3):
        service.explain(lender.id, DECLINED)
    before = lender.audit()["result"]
    assert (before["counts"], before["checked"], before["exposure"]["declined"]) == ("advice", 3, 3)
    lender.letter("before")
    lender.revise(**HONOR)
    lender.letter("twice"), lender.letter("twice", rich), lender.letter("rich", rich), lender.letter()
    lender.letter("no plan", DECLINED | {"defaults": 1})
    lender.back(lender.letter("came back"))
    lender.change(lender.letter("too late"), honored_until=date(2020, 1, 1))
    audit = lender.audit()
    result, exposure = audit["result"], audit["result"]["exposure"]
    assert (result["counts"], result["checked"], result["broken"]) == ("applicants", 4, 2)
    assert [exposure[name] for name in ("open_plans", "declined", "committed")] == [4, 2, 1]
    assert "2 of 4" in refused(lender.promote(audit_id=audit["id"], min_validity=0.7), 409)["detail"]
    lender.letter("before", rich)
    ok(lender.promote(audit_id=audit["id"], min_validity=0.7))


def test_one_letter_does_not_hide_the_applicants_who_were_advised_without_one(service):
    lender, rich = Lender(service), DECLINED | {"income": 40_000}

    def batch(rows, **fields):
        table = "id,name,address,debt,income,defaults\n" + "".join(f"{row},8000,20000,0\n" for row in rows)
        body = {"model_id": lender.id, "file_id": service.upload(table.encode()), **fields}
        return service.ended(ok(service.post("/v1/batches", json=body), 202))

    def advise(reference, row=DECLINED):
        service.explain(lender.id, row, reference=reference)

    # The harsh variant breaks the plans of all but the rich. These five count, and three of them break.
    batch(["a,,", "b,,"], reference_column="id"), batch(["c,,"])
    advise("a"), advise("b", rich), advise("d"), advise("lettered"), lender.letter("lettered", rich)
    # These do not: trials, one who was approved since, and a mailing's row that was held.
    advise(None), advise("lettered"), advise("approved"), advise("approved", PAID)
    mailing = service.post("/v1/mailings", json={"batch_id": batch(["e,Ann,"], reference_column="id")["id"]})
    assert service.ended(ok(mailing, 202))["result"]["held"] == 1
    audit = lender.audit()
    assert [audit["result"][name] for name in ("counts", "checked", "broken")] == ["applicants", 5, 3]
    assert "3 of 5" in refused(lender.promote(audit_id=audit["id"], min_validity=0.9), 409)["detail"]
    with database_of(service) as database:
        selection = database.read(select_advice, lender.id)
        sizes = [
            len(database.read(read_id_range, selection, ids)) for ids in id_ranges(database, selection, 2)
        ]
    assert sizes == [2, 2, 1]


def test_results_count_applicants_and_erasure_reaches_them(service):
    lender = Lender(service, **HONOR)
    sent = {name: lender.letter(name) for name in ("001", "b", "c", "d", "e")}
    lender.letter("b"), lender.change(sent["e"], issued_on=date(2020, 1, 31))
    service.explain(lender.id, PAID, reference="at once")
    lender.back(sent["001"], DECLINED), lender.back(sent["001"]), lender.back(sent["001"])
    ok(lender.promote())
    key = {"Idempotency-Key": secrets.token_hex(8)}
    lender.back(sent["b"], headers=key), lender.back(sent["c"], DECLINED)
    table = "Loans in 2026\n\nReference;Loan made;DEFAULTED\n"
    table += "001;Yes;yes\nb;1;\nc;no;\nat once;TRUE;0\nother;1;1\n"
    stored = ok(lender.outcomes(table), 201)
    assert [stored[name] for name in ("rows", "with_letter", "approved_at_once", "unmatched")] == [5, 3, 1, 1]
    ok(lender.outcomes("reference,made,defaulted\nb,1,0\n"), 201)
    found, names = (
        lender.results(),
        ("sent", "returned", "followed", "approved", "honored", "loans", "defaults"),
    )
    assert [found[name] for name in names] == [5, 3, 2, 1, 1, 2, 1]
    assert [(month["month"] == "2020-01", month["sent"]) for month in found["months"]] == [
        (True, 1),
        (False, 4),
    ]
    rates = ("realized_validity", "default_rate", "honored_default_rate", "like_score_default_rate")
    assert [found[name] for name in rates] == [0.5, 0.5, 0, 0]
    assert found["realized_validity_interval"] == pytest.approx({"min": 0.01258, "max": 0.98742}, abs=1e-5)
    families = {each.name: each for each in text_string_to_metric_families(service.get("/metrics").text)}
    assert {each.labels["stage"] for each in families["trex_applicants"].samples} >= set(names)

    erased = service.delete("/v1/counterfactuals", params={"reference": "b", "model_id": lender.id}).headers
    assert [erased[f"Erased-{name}"] for name in ("Letters", "Returns", "Outcomes")] == ["2", "1", "1"]
    assert [lender.results()[name] for name in names] == [4, 2, 1, 1, 0, 1, 1]
    refused(service.post("/v1/returns", json={"letter_id": sent["b"]["id"], "input": PAID}, headers=key), 404)


@pytest.mark.parametrize(
    ("table", "field", "cause"),
    [
        ("reference,made,defaulted\na,1,perhaps\n", "file_id", "Line 2: Write yes or no"),
        ("reference,made,defaulted\na,1,1\na,1,0\n", "file_id", "Line 3: An earlier row"),
        ("reference,made,defaulted\na,0,1\n", "file_id", "not made"),
        ("reference,made,defaulted\na,1,1\nb,1,\n", "file_id", "Write no for the others"),
        ("reference,made,repaid\na,1,1\n", "defaulted_column", "repaid"),
        ("reference,taken up,defaulted\na,0,0\n", "made_column", "taken up"),
    ],
)
def test_a_doubtful_table_of_outcomes_is_refused(embedded_service, table, field, cause):
    body = {"model_id": "demo", "file_id": embedded_service.upload(table.encode())}
    assert cause in json.dumps(refused(embedded_service.post("/v1/outcomes", json=body), 422, field))


def test_what_an_open_commitment_needs_cannot_be_deleted(embedded_service):
    service, lender = embedded_service, Lender(embedded_service, **HONOR)
    letter = lender.letter("A-1")
    ok(lender.promote())
    paths = [f"/v1/letters/{letter['id']}", f"/v1/counterfactuals/{letter['counterfactual_id']}"]
    for path in (*paths, f"{lender.path}/variants/base", f"/v1/files/{service.upload(CARD)}", lender.path):
        refused(service.delete(path), 409)
    lender.change(letter, created_at=datetime(2000, 1, 1, tzinfo=UTC))
    with database_of(service) as database:
        database.transact(expire_some, *[datetime(2001, 1, 1, tzinfo=UTC)] * 2)
    back = lender.back(letter)
    assert back["decision"] == "honored"
    ok(service.delete(paths[0]), 204)
    refused(service.get(f"/v1/returns/{back['id']}"), 404)


def test_a_backup_has_the_returns_and_outcomes(embedded_service, tmp_path):
    lender = Lender(embedded_service)
    back = lender.back(lender.letter("A-1"))
    ok(lender.outcomes("reference,made,defaulted\nA-1,1,1\n"), 201)
    with copy_of(embedded_service, tmp_path) as workspace:
        copy = workspace.database
        assert json.loads(copy.read(find_return, back["id"], None).body) == back
        assert [each.defaulted for each in copy.read(count_applicants, lender.id)] == [True]


def test_a_client_sees_only_its_own_returns(deployed_service):
    service, lender = deployed_service, Lender(deployed_service)
    own, other = (service.with_new_key(f"branch-{secrets.token_hex(3)}") for _ in range(2))
    body = {"letter_id": ok(issue(own, own.explain(lender.id, DECLINED)), 201)["id"], "input": PAID}
    back = ok(own.post("/v1/returns", json=body), 201)
    refused(other.post("/v1/returns", json=body), 404)
    refused(other.get(f"/v1/returns/{back['id']}"), 404)
    assert [ok(each.get("/v1/returns"))["items"] for each in (own, other)] == [[back], []]
    refused(own.get(f"{lender.path}/results"), 403)


def test_results_that_break_the_promise_stop_it_until_it_is_resumed(embedded_service):
    service, lender = embedded_service, Lender(embedded_service, **HONOR)
    sent = [lender.letter(f"A-{number}") for number in range(12)]
    for letter in sent:
        lender.change(letter, promised_validity=0.95)
    lender.back(sent[0])
    ok(lender.promote())
    lender.back(sent[1], PAID | {"defaults": 1})
    for letter in (*sent[2:11], sent[2]):
        lender.back(letter)
    assert [lender.results()["promise"][name] for name in ("tested", "kept", "stopped")] == [9, 0, False]
    lender.back(sent[11])
    found = lender.results()
    assert found["promise"]["stopped"] and found["promised_validity"] == 0.95
    assert found["warnings"] == [
        each for each in ok(service.get(lender.path))["warnings"] if "stop" in each["code"]
    ]
    assert "Of 10 applicants" in found["warnings"][0]["message"]
    ok(service.post(f"{lender.path}/promise/resume"))
    assert [lender.results()["promise"][name] for name in ("tested", "stopped")] == [0, False]
    refused(service.post(f"{lender.path}/promise/resume"), 409)


def test_advice_has_its_tau_and_no_promise_while_that_is_stopped(embedded_service):
    family = Family(embedded_service, **{f"r{number}": -number / 100 for number in range(1, 7)})
    family.calibrate(40, **LOSS)
    before = ok(family.ask(target_validity=0.6, **LOSS))
    with database_of(embedded_service) as database:
        database.transact(change_model, family.id, promise_watch=PromiseWatch("", "Too few were approved."))
    after = ok(family.ask(target_validity=0.6, **LOSS))
    assert before["promise"] and after["promise"] is None and after["settings"] == before["settings"]
    assert "Too few were approved." in after["warnings"][-1]["message"]


def test_a_running_batch_and_new_letters_stop_making_a_stopped_promise(embedded_service, tmp_path):
    service, family = embedded_service, Family(embedded_service, **{f"r{n}": -n / 100 for n in range(1, 7)})
    family.calibrate(40, **LOSS)
    done = family.run("batches", file_id=service.upload(applicants_csv(32)), target_validity=0.6, **LOSS)
    stop = {"promise_watch": PromiseWatch("", "Too few were approved.")}
    with copy_of(service, tmp_path) as workspace:
        database = workspace.database
        job = StoredJob(kind="batch", model_id=family.id, params=database.read(find_job, done["id"]).params)
        database.transact(add_job, job)
        while not (early := len(database.read(read_rows, job.id, -1, 99))):
            assert run_job_step(workspace, 60)
        database.transact(change_model, family.id, **stop)
        while run_job_step(workspace, 60):
            pass
        promised = [
            bool(json.loads(row.advice)["promise"]) for row in database.read(read_rows, job.id, -1, 99)
        ]
    assert early < 32 and promised == [True] * early + [False] * (32 - early)

    lender = Lender(service)
    answer = service.explain(lender.id, DECLINED)
    body = json.dumps(answer | {"status": "robust", "promise": {"validity": 0.873}})

    def promises():
        plain, letter = (
            service.get(f"/v1/counterfactuals/{answer['id']}/letter"),
            ok(issue(service, answer), 201),
        )
        return ["87.3" in text for text in (plain.text, document(service, letter, "text").decode())]

    with database_of(service) as database:
        database.write(lambda c: c.execute(advice.update().filter_by(id=answer["id"]).values(body=body)))
        assert promises() == [True, True]
        database.transact(change_model, lender.id, **stop)
    assert promises() == [False, False]


def test_the_commands(embedded_service, trex, tmp_path):
    lender, url = Lender(embedded_service), ("--url", embedded_service.url)
    lender.letter("A-1")
    status, said = trex("honor", lender.id, *url)
    assert status == 0 and "harsh would decline 1 of 1 applicants" in said and "no commitment" in said
    assert trex("honor", lender.id, "--grace-months", 2, *url)[0] == 0
    lender.letter("A-2")
    ok(lender.promote())
    (row := tmp_path / "row.json").write_text(json.dumps(PAID))
    assert "Honored." in trex("return", row, "--model", lender.id, "--reference", "A-2", *url)[1]
    assert "made no commitment" in trex("return", row, "--model", lender.id, "--reference", "A-1", *url)[1]
    (table := tmp_path / "loans.csv").write_text("application,bad\nA-2,no\n")
    assert (
        "1 after a letter" in trex("outcomes", lender.id, table, "--reference-column", "application", *url)[1]
    )
    assert "Defaults of honored loans: 0.0% (0.0% to 97.5%)" in trex("results", lender.id, *url)[1]
    assert "no commitment" in trex("honor", lender.id, "--off", *url)[1]
    (spec := tmp_path / "spec.json").write_text(json.dumps(definition(**HONOR)))
    status, said = trex("update", lender.id, "--spec", spec, "--overwrite", *url)
    assert status == 0 and said.index("Exposure") < said.index("is at revision") and "harsh is live" in said
