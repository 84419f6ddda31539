import csv
import io

from app.demo import lender
from tests.app import plain_lender
from tests.app.harness import ok, probabilities, refused

PAST = {tuple(map(float, row)) for row in list(csv.reader(io.StringIO(lender.reference_csv().decode())))[1:]}


def examples(service, model_id="demo"):
    found = [ok(service.get(f"/v1/models/{model_id}/example", params={"seed": seed})) for seed in range(5)]
    return {tuple(each["input"].values()) for each in found}, {each["synthetic"] for each in found}


def are_declined(rows):
    return (probabilities(lender.train(), list(rows)) < lender.DEFINITION["cutoff"]).all()


def test_examples_are_declined_applicants_of_the_reference_data(embedded_service):
    rows, synthetic = examples(embedded_service)
    assert len(rows) > 1 and rows <= PAST and synthetic == {False} and are_declined(rows)
    refused(embedded_service.get("/v1/models/absent/example"), 404)
    refused(embedded_service.get("/v1/models/demo/example?seed=-1"), 422, "seed")


def test_an_explain_key_gets_what_the_model_would_give_without_reference_data(deployed_service):
    bare = deployed_service.register(**plain_lender.BODY)
    with deployed_service.with_new_key("branch") as client:
        rows, synthetic = examples(client)
    assert (rows, synthetic) == examples(deployed_service, bare["id"])
    assert synthetic == {True} and not rows & PAST and are_declined(rows)
