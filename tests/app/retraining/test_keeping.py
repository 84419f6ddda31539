"""Locks, and a default promise through changes, on a linear family whose verdicts have a closed form."""

import csv
import io

import numpy as np

from tests.app.harness import eventually, ok, refused
from tests.app.retraining.family import ROW, Family, applicants_csv, logit_of, shifted
from tests.core.networks import dense, unit_features

RETRAINS = {"a": 0.5, "b": -0.4, "c": -1.0}
FROZEN = {"change": "none"}


def codes(body):
    return [warning["code"] for warning in body["warnings"]]


def kept(service, **shifts):
    family = Family(service, **shifts)
    family.table = service.upload(applicants_csv(30) + f"\n{family.id},0.1,0.1".encode())
    family.job = family.run("calibrations", file_id=family.table, source="variants")
    family.path = f"/v1/models/{family.id}"
    defaults = {"source": "variants", "target_validity": 0.8, "keep_promise": True, "store": False}
    assert codes(ok(service.patch(family.path, json={"defaults": defaults}))) == []
    return family


def test_a_lock_gets_the_tau_that_its_own_advice_needs(embedded_service):
    """The retrains agree on x0, the cheapest lever, and doubt x1, which is left when x0 is frozen."""
    service, features = embedded_service, unit_features(3)

    def network(x1):
        return dense([(np.array([[16.0], [x1], [1.0]]), [-6])])

    model_id = service.register(network(12), features=features, cutoff=0.5)["id"]
    for number, x1 in enumerate((8, 8.5, 9)):
        body = {"name": f"r{number}", "file_id": service.upload(network(x1))}
        ok(service.post(f"/v1/models/{model_id}/variants", json=body), 201)
    rows = np.random.default_rng(0).uniform(0, 0.05, (30, 3)).round(3)
    file_id = service.upload("\n".join(["x0,x1,x2", *(",".join(map(str, row)) for row in rows)]).encode())
    settings = {"source": "uniform", "spread": 1e-6}
    body = {"model_id": model_id, "file_id": file_id, **settings}
    refused(service.post("/v1/calibrations", json=body | {"locks": ["x9"]}), 422, "locks.0")
    job = service.ended(ok(service.post("/v1/calibrations", json=body | {"locks": ["x0", "x1"]}), 202))

    def ask(**constraints):
        row = {"x0": 0.02, "x1": 0.02, "x2": 0.02}
        return service.explain(model_id, row, target_validity=0.85, constraints=constraints, **settings)

    free, locked = ask(), ask(x0=FROZEN)
    assert (
        free["promise"]
        == locked["promise"]
        == {
            "validity": 0.85,
            "calibration_id": job["id"],
            "basis": "retrains",
            "retrain_on": None,
            "covered_share": 1,
        }
    )
    x0, x1, x2 = locked["counterfactual"].values()
    assert x0 == 0.02 and 16 * x0 + 8 * x1 + x2 > 6
    assert locked["settings"]["tau"] < free["settings"]["tau"] and "no promise" not in locked["message"]
    for other in (
        {"x2": FROZEN},
        {"x0": FROZEN, "x1": FROZEN},
        {"x0": {"max": 0.9}},
        {"x0": {"max_change": 0.9}},
    ):
        answer = ask(**other)
        assert answer["promise"] is None and codes(answer) == ["promise_not_covered"]


def test_a_kept_promise_is_renewed_after_each_change(service):
    family = kept(service, **RETRAINS)
    first = ok(family.ask())
    assert refused(service.delete(f"/v1/files/{family.table}"), 409)["code"] == "file_in_use"
    added = ok(family.add("harsh", shifted(-1.5)), 201)
    assert codes(added) == ["promise_outdated", "promise_pending"]
    assert family.job["id"] in added["warnings"][0]["message"]
    meanwhile = ok(family.ask())
    assert (meanwhile["promise"], codes(meanwhile)) == (None, ["promise_pending"])
    assert meanwhile["settings"]["tau"] == first["settings"]["tau"] and "no promise" in meanwhile["message"]
    refused(family.ask(theta=3), 409)
    renewed = eventually(lambda: (answer := ok(family.ask()))["promise"] and answer)
    assert renewed["promise"]["calibration_id"] != family.job["id"]
    assert logit_of(renewed["counterfactual"]) > 1.5 > logit_of(first["counterfactual"])
    ok(family.promote("a"))
    assert codes(family.risk()) == ["promise_pending"]
    assert eventually(lambda: ok(family.ask())["promise"]) != renewed["promise"]
    off = ok(service.patch(family.path, json={"defaults": {"target_validity": None}}))
    assert codes(off) == ["no_promise"] and ok(family.ask())["promise"] is None
    ok(service.delete(f"/v1/files/{family.table}"), 204)


def test_a_promise_that_cannot_be_renewed_says_why_and_comes_back(embedded_service):
    family = kept(embedded_service, a=0.5, b=-0.4)
    ok(embedded_service.patch(f"{family.variants}/a", json={"weight": 0}))
    lapsed = eventually(lambda: codes(answer := ok(family.ask())) == ["promise_lapsed"] and answer)
    assert "too few retrains" in lapsed["warnings"][0]["message"] and lapsed["status"] == "robust"
    assert codes(ok(embedded_service.get(family.path))) == ["promise_lapsed"]
    ok(embedded_service.patch(f"{family.variants}/a", json={"weight": 1}))
    assert ok(family.ask())["promise"]["calibration_id"] == family.job["id"]


def test_without_keep_promise_a_change_warns_that_requests_fail(embedded_service, trex):
    family = kept(embedded_service, **RETRAINS)
    url = ("--url", embedded_service.url)
    tau = ok(family.ask())["settings"]["tau"]
    assert trex("promise", family.id, "--off", *url)[0] == 0
    assert ((answer := ok(family.ask()))["promise"], answer["settings"]["tau"]) == (None, tau)
    assert "No current calibration" in trex("promise", family.id, 0.99, *url)[1]
    assert "at least 80% of retrained models" in trex("promise", family.id, 0.8, *url)[1]
    ok(embedded_service.patch(family.path, json={"defaults": {"keep_promise": False}}))
    assert codes(ok(family.promote("a"))) == ["promise_outdated", "promise_unavailable"]
    refused(family.ask(), 409, "target_validity")


def test_a_command_that_outdates_the_promise_says_so(embedded_service, trex):
    family = kept(embedded_service, **RETRAINS)
    ok(embedded_service.patch(family.path, json={"defaults": {"keep_promise": False}}))
    _, output = trex("variants", "delete", family.id, "a", "--url", embedded_service.url)
    assert "do not get the default promise" in " ".join(output.split())


def test_switching_off_keeps_the_tau_of_the_default_promise_and_not_of_a_newer_one(embedded_service, trex):
    family = kept(embedded_service, **RETRAINS)
    tau = ok(family.ask())["settings"]["tau"]
    family.run("calibrations", file_id=family.table, source="neighborhood", sigma=0.3)
    other = ok(family.ask(source="neighborhood", sigma=0.3))["settings"]["tau"]
    assert trex("promise", family.id, "--off", "--url", embedded_service.url)[0] == 0
    assert ok(family.ask())["settings"]["tau"] == tau != other


def test_removing_the_default_promise_keeps_its_tau(embedded_service):
    family = kept(embedded_service, **RETRAINS)
    tau = ok(family.ask())["settings"]["tau"]
    changed = ok(embedded_service.patch(family.path, json={"defaults": {"target_validity": None}}))
    assert changed["defaults"]["tau"] == ok(family.ask())["settings"]["tau"] == tau != 0.2


def test_an_older_calibration_can_be_the_default_until_it_is_made_again(embedded_service):
    family = kept(embedded_service, **RETRAINS)
    newer = family.calibrate(25, source="variants")

    def choose(calibration_id):
        return embedded_service.patch(family.path, json={"defaults": {"calibration_id": calibration_id}})

    def in_use():
        answer = ok(family.ask())
        return answer["promise"]["calibration_id"], answer["settings"]["tau"]

    assert in_use()[0] == newer["id"]
    ok(choose(family.job["id"]))
    tau = next(each["tau"] for each in family.job["result"]["points"] if each["validity_lower_bound"] >= 0.8)
    assert in_use() == (family.job["id"], tau)
    other = family.calibrate(theta=2)
    refused(choose(other["id"]), 409, "defaults.calibration_id")
    assert in_use() == (family.job["id"], tau)
    assert family.calibrate(25, source="variants")["id"] == in_use()[0]


def test_an_unknown_tier_is_bad_input_and_not_a_missing_calibration(embedded_service):
    refused(kept(embedded_service, **RETRAINS).ask(tier="prime"), 422, "tier")


def test_audits_and_batches_tell_promised_advice_from_the_rest(embedded_service):
    family = kept(embedded_service, **RETRAINS)
    ok(family.ask(store=True))
    ok(embedded_service.ask(family.id, ROW, tau=1, store=True, reference='"promise":{"validity":'))
    audits = [family.run("audits", variant="c", promised_only=only)["result"] for only in (False, True)]
    assert [(audit["checked"], audit["broken"]) for audit in audits] == [(2, 1), (1, 0)]
    batch = family.run("batches", file_id=embedded_service.upload(b"x0,x1\n0.1,0.1\n1,1\n"))
    rows = csv.DictReader(
        io.StringIO(embedded_service.get(f"/v1/batches/{batch['id']}/rows?format=csv").text)
    )
    assert [(row["promise"], row["promise_basis"]) for row in rows] == [("0.8", "retrains"), ("", "")]


def test_a_calibration_counts_the_rows_that_it_leaves_out(embedded_service):
    family = Family(embedded_service, **RETRAINS)
    table = embedded_service.upload(applicants_csv(10) + f"\n{family.id},#VALUE!,0.1".encode())
    [warning] = family.run("calibrations", file_id=table, source="variants")["result"]["warnings"]
    assert warning["code"] == "rows_left_out" and "1 of 11" in warning["message"]
