"""`trex update` with a spec that is older than the model."""

import json
import secrets

import pytest

from tests.app.harness import ok
from tests.app.retraining.family import shifted
from tests.core.networks import unit_features

POLICY = [{"code": "P1", "text": "x1 is too low.", "require": {"x1": {"min": 0.1}}}]


class Registered:
    """A model that the command line registered, from a spec whose features were drafts."""

    def __init__(self, service, trex, folder):
        self.service, self.trex, self.spec = service, trex, folder / "m.json"
        self.id, features = f"m-{secrets.token_hex(4)}", [f | {"reviewed": False} for f in unit_features(2)]
        self.draft = {"id": self.id, "favorable_class": "1", "cutoff": 0.5, "features": features}
        self.spec.write_text(json.dumps(self.draft))
        (folder / "m.onnx").write_bytes(shifted(0))
        status, output = trex(
            "register", folder / "m.onnx", "--reviewed", "--cutoff", 0.6, "--url", service.url
        )
        assert status == 0, output

    def read(self):
        return ok(self.service.get(f"/v1/models/{self.id}"))

    def update(self, *options, **edits):
        self.spec.write_text(json.dumps(json.loads(self.spec.read_text()) | edits))
        return self.trex("update", self.id, "--spec", self.spec, "--url", self.service.url, *options)

    def colleague_sets(self, **changes):
        kept = {name: self.read()[name] for name in ("features", "favorable_class", "cutoff")}
        ok(self.service.put(f"/v1/models/{self.id}", json=kept | changes))


@pytest.fixture
def model(embedded_service, trex, tmp_path):
    return Registered(embedded_service, trex, tmp_path)


@pytest.mark.parametrize("updated_before", [False, True])
def test_an_older_spec_does_not_undo_a_colleagues_policy(model, updated_before):
    if updated_before:
        assert model.update(cutoff=0.65)[0] == 0
    model.colleague_sets(policy=POLICY)
    before = model.read()
    status, output = model.update(cutoff=0.7)
    assert status == 1 and "policy" in output and "cutoff" not in output and model.read() == before
    assert model.update(policy=POLICY)[0] == 0
    assert (model.read()["cutoff"], model.read()["policy"]) == (0.7, before["policy"])
    # The spec has seen the policy now, so it may remove it.
    assert model.update(policy=[])[0] == 0 and not model.read().get("policy")


def test_a_colleagues_change_is_undone_only_on_request(model):
    assert model.update()[0] == 0
    model.colleague_sets(cutoff=0.8)
    assert model.update(cutoff=0.7)[0] == 1
    assert model.update("--overwrite")[0] == 0 and model.read()["cutoff"] == 0.7


def test_an_update_keeps_the_review_and_the_options_of_the_registration(model):
    assert model.update(features=model.draft["features"])[0] == 0
    assert model.read()["cutoff"] == 0.6
    for features in (model.read()["features"], json.loads(model.spec.read_text())["features"]):
        assert [feature["reviewed"] for feature in features] == [True, True]
