"""The Jobs view, on Postgres and with a key."""

import csv
import hashlib
import re

import pytest
from playwright.sync_api import expect

from app.demo import lender
from tests.app.console.steps import MARKUP, card, choose_file, follow, framed, press, sign_in, visit
from tests.app.harness import ok


@pytest.fixture
def service(deployed_service):
    return deployed_service


@pytest.fixture
def model(page, service):
    """A new model, whose jobs the page shows."""
    model = service.register(defaults={"tau": 1})["id"]
    visit(page, service, f"jobs?model={model}")
    sign_in(page, service)
    return model


def start_batch(page, name, content):
    """Gives the batch's line in the history."""
    choose_file(card(page, "Explain a file").get_by_label("Table of applicants"), name, content)
    press(page, "Start batch")
    return card(page, "History").get_by_role("listitem").filter(has_text=f"Batch of {name}")


def jobs_of(service, model):
    return ok(service.get("/v1/jobs", params={"model_id": model}))["items"]


def test_a_cancelled_batch_says_how_far_it_came(page, service, model):
    line = start_batch(page, "large.csv", lender.reference_csv(20_000))
    expect(line).to_contain_text(re.compile(r"Running[1-9][\d,]* of 20,000 rows"))
    press(line, "Cancel")
    expect(line).to_contain_text("Cancelled")
    (job,) = jobs_of(service, model)
    expect(line).to_contain_text(
        f"Stopped after {job['done']:,} of 20,000 rows.The downloads have only these"
    )
    with page.expect_download() as download:
        press(line, "Download CSV")
    assert download.value.suggested_filename.endswith("-partial.csv")
    with download.value.path().open() as file:
        assert len(list(csv.DictReader(file))) == job["done"] < 20_000


def test_jobs_are_told_apart_say_what_happened_and_are_deleted(page, service, model):
    good = lender.reference_csv(3)
    header, bad = good.splitlines(keepends=True)[0], b"many,1,1,1,1,1,1\n"
    for name, content, badge, tone in (
        ("good.csv", good, "Succeeded", "good"),
        ("mixed.csv", good + bad, "Some invalid", "warn"),
        (MARKUP, header + bad * 2, "No valid rows", "bad"),
    ):
        line = start_batch(page, name, content)
        expect(line.locator(f".badge.{tone}")).to_have_text(badge)
    expect(line).to_contain_text("Line 2: income: Not a number.")
    expect(line).to_contain_text(re.compile(rf"{model} · .* \d\d:\d\d:\d\d"))

    lines = card(page, "History").get_by_role("listitem")
    upload = f"/v1/files/{hashlib.sha256(good + bad).hexdigest()}"
    assert service.get(upload).status_code == 200
    press(lines.filter(has_text="mixed.csv"), "Delete the upload")
    press(page, "Delete it")
    expect(lines.filter(has_text="mixed.csv")).to_contain_text("no longer has this table")
    assert service.get(upload).status_code == 404
    press(lines.filter(has_text="mixed.csv"), "Delete")
    press(page, "Delete the job")
    expect(lines.locator("strong")).to_have_text([f"Batch of {MARKUP}", "Batch of good.csv"])
    assert [job["file_name"] for job in jobs_of(service, model)] == [MARKUP, "good.csv"]


def test_a_job_that_is_started_again_after_a_lost_answer_runs_once(page, service, model):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    page.route("**/v1/batches", lose_the_answer, times=1)
    line = start_batch(page, "rows.csv", lender.reference_csv(2))
    expect(page.get_by_role("alert")).to_contain_text("did not answer")
    for count in (1, 2):
        with page.expect_response("**/v1/batches"):
            press(page, "Start batch")
        assert len(jobs_of(service, model)) == count
        expect(line).to_have_count(count)
        expect(page.locator("[aria-busy]")).to_have_count(0)


def test_a_report_is_started_by_group_and_opens(page, service, model):
    header, *rows = lender.reference_csv(120).decode().splitlines()
    table = [f"{header},region,went"]
    table += [
        f"{row},{('north', MARKUP)[n % 2]},{('well', 'badly')[n % 4 // 2]}" for n, row in enumerate(rows)
    ]
    starter = card(page, "Report")
    choose_file(starter.get_by_label("Table of applicants"), "regions.csv", "\n".join(table).encode())
    starter.get_by_label("region").check()
    starter.get_by_label("Outcome column").select_option(label="went")
    starter.get_by_label("Value of a good loan").select_option(label="well")
    press(page, "Start report")
    expect(framed(page)).to_contain_text("fitted on “went” of 120 loans")
    expect(framed(page)).to_contain_text(MARKUP)
    expect(framed(page).locator("img")).to_have_count(0)
    with page.expect_download() as download:
        press(page, "Download")
    (job,) = jobs_of(service, model)
    assert download.value.path().read_text() == service.get(f"/v1/reports/{job['id']}/html").text
    follow(page, "All jobs")
    expect(starter.get_by_label("region")).to_be_checked()
