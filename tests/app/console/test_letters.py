"""A decline's whole life: the creditor, a notice, a mailing, a return and the results."""

import hashlib
import io
import re
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from playwright.sync_api import expect
from pypdf import PdfReader

from app.demo import lender, registration
from tests.app.console.steps import (
    MARKUP,
    card,
    choose_file,
    figure,
    follow,
    framed,
    press,
    settle,
    type_values,
    visit,
)
from tests.app.harness import ok
from tests.core.networks import dense

LABELS = {feature["name"]: feature["label"] for feature in registration.FEATURES}
RECIPIENT = {"name": "Sample Applicant", "address": ["27 Example Avenue", "Sampletown, IL 00000"]}


@pytest.fixture(scope="module")
def register(embedded_service):
    """Gives the id of a new model like the demo's, less the fields that are given as None."""
    table = embedded_service.upload(lender.reference_csv(300, with_scores=True))

    def register(**fields):
        body = registration.BODY | {"reference_file_id": table} | fields
        body["defaults"] = body["defaults"] | {"tau": 0.38, "sigma": 0.02, "timeout_ms": 60_000}
        return embedded_service.register(**{k: v for k, v in body.items() if v is not None})["id"]

    return register


def pdf_text(content):
    return " ".join(" ".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages).split())


def downloaded(page, button):
    with page.expect_download() as download:
        press(page, button)
    return download.value.path().read_bytes()


def test_a_notice_is_worded_issued_found_again_and_honored(page, embedded_service, register):
    service, model = embedded_service, register(creditor=None)
    before = ok(service.get(f"/v1/models/{model}"))
    visit(page, service, f"letters?model={model}")
    follow(page, "Creditor and wording")
    page.get_by_label("Your name").fill(MARKUP)
    page.get_by_label("Your address").fill("1 Example Street\n\nSampletown, IL 00000")
    page.get_by_label("Jurisdiction").select_option(label="United States")
    expect(framed(page)).to_contain_text(MARKUP)
    expect(framed(page)).to_have_css("font-family", "Georgia, serif")
    expect(card(page, "Preview")).to_contain_text("name and address of your regulator")
    page.get_by_label("Regulator's name").fill("Example Regulator")
    page.get_by_label("Regulator's address").fill("2 Example Street")
    page.locator("summary", has_text="The first paragraph").click()
    opening = page.get_by_label("Opening", exact=True)
    opening.fill("Thank you, {nobody}.")
    expect(card(page, "Preview")).to_contain_text("Wording, English, Opening: {nobody} is no placeholder")
    opening.fill("Thank you, {recipient_name}.")
    expect(framed(page)).to_contain_text("Thank you, Jane Doe.")
    Image.new("RGB", (40, 10)).save(logo := io.BytesIO(), "PNG")
    choose_file(page.get_by_label("Logo"), "logo.png", logo.getvalue())
    expect(framed(page).locator("img")).to_be_visible()
    expect(framed(page)).to_contain_text("Dear Jane Doe")
    greeting = page.locator("details", has_text="The greeting")
    greeting.locator("summary").click()
    greeting.get_by_label("Leave it out").check()
    page.get_by_label("With a credit report").check()
    expect(framed(page)).to_contain_text("First key factor")
    expect(framed(page)).not_to_contain_text("Dear")
    press(page, "Save as revision 2")
    expect(page.get_by_text("Saved revision 2.")).to_be_visible()

    visit(page, service, f"edit?model={model}")
    page.get_by_label("Honor the plans").check()
    card(page, "Counteroffers").get_by_label("Yearly rate").fill("9.9")
    press(page, "Save as revision 3")
    follow(page, "Explain an applicant")
    after = ok(service.get(f"/v1/models/{model}"))
    assert after["creditor"]["address"] == ["1 Example Street", "Sampletown, IL 00000"]
    assert (after["honor"], after["offers"]) == ({"grace_months": 3}, before["offers"] | {"apr": 0.099})
    for name in ("features", "currency", "monthly_budget_share", "policy", "score_column", "defaults"):
        assert after[name] == before[name]

    type_values(page, {LABELS[name]: value for name, value in registration.APPLICANT.items()})
    answer = service.explain(model, registration.APPLICANT, store=False)
    offer, step = answer["counteroffers"][0], next(c for c in answer["changes"] if not c["follows"])
    expect(card(page, "Counteroffers").locator("td").first).to_have_text(f"${offer['amount']:,.0f}")
    expect(card(page, "Advice")).to_contain_text(step["text"])
    expect(card(page, "Advice").get_by_role("row", name="Use of card limits")).to_contain_text("Follows")
    settle(page)
    expect(page.locator("main")).not_to_contain_text(re.compile("[τθσ]"))
    page.get_by_label("Your reference").fill(MARKUP)
    press(page, "Store the advice and open its letter")
    page.get_by_label("Applicant's name").fill("Sample Applicant")
    page.get_by_label("Applicant's address").fill("27 Example Avenue\nSampletown, IL 00000")
    page.get_by_text("A credit report was used").click()
    page.get_by_label("Agency's name").fill("Example Bureau")
    press(page, "Issue the notice")
    expect(card(page, "Issue the notice")).to_contain_text("Add the agency's address, the agency's phone")
    page.get_by_label("Agency's address").fill("3 Example Street")
    page.get_by_label("Agency's phone").fill("555-0100")
    press(page, "Issue the notice")
    expect(page.get_by_role("heading", name="Notice", exact=True)).to_be_visible()
    expect(framed(page)).to_contain_text("Thank you, Sample Applicant.")
    (letter,) = ok(service.get("/v1/letters", params={"model_id": model}))["items"]
    assert downloaded(page, "Download") == service.get(f"/v1/letters/{letter['id']}/document").content

    # The browser's own Print gives the whole notice, and nothing of the console.
    printed, words = pdf_text(page.pdf()), " ".join(framed(page).inner_text().split())
    assert "Thank you, Sample Applicant." in printed and "Example Regulator" in printed
    assert printed.split()[-1] == words.split()[-1] and not re.search("T-Rex|Download|Applicants", printed)

    visit(page, service, "applicants?model=demo")
    for reference in ("nobody", f" {MARKUP} "):
        page.get_by_label("Reference").fill(reference)
        press(page, "Find")
        if reference == "nobody":
            expect(page.get_by_role("alert")).to_contain_text("No advice was found with this reference")
    expect(page.get_by_role("heading", level=1)).to_have_text(f"Applicant {MARKUP}")
    assert "img" not in page.url
    expect(card(page, "Counteroffers")).to_contain_text("9.9%")
    expect(card(page, "Letters").get_by_role("link")).to_have_count(1)
    returns = card(page, "Returns")
    returns.get_by_text("Record a return").click()
    press(page, "Decide and store")
    expect(returns.locator(".badge")).to_have_text(["Declined"])
    expect(returns).to_contain_text("What is left of the plan")

    # A stricter cutoff declines one who followed the plan, so only the commitment approves them.
    revised = {name: after[name] for name in (*registration.BODY, "honor", "letter") if name != "defaults"}
    ok(service.put(f"/v1/models/{model}", json=revised | {"cutoff": 0.99, "honor": None}))
    # Their newer notice has no commitment, so the return is decided against the older one.
    newer = service.explain(model, registration.APPLICANT, reference=MARKUP)
    ok(service.post("/v1/letters", json={"counterfactual_id": newer["id"], "recipient": RECIPIENT}), 201)
    page.reload()
    returns.get_by_text("Record a return").click()
    returns.get_by_label("Notice").select_option(index=1)
    for name, value in answer["counterfactual"].items():
        returns.get_by_role("textbox", name=LABELS[name]).fill(str(value))
    press(page, "Decide and store")
    expect(returns.locator(".badge")).to_have_text(["Honored", "Declined"])

    follow(page, "Results")
    for name, number in {"Sent": "1", "Returned": "1", "Approved": "0", "Honored": "1"}.items():
        expect(figure(card(page, "From letter to approval"), name)).to_have_text(number)
    outcomes = pd.DataFrame({"who": [MARKUP], "went": [1]}).to_parquet()
    choose_file(page.get_by_label("Table of outcomes"), "loans.parquet", outcomes)
    page.get_by_label("Column with your ids").select_option(label="who")
    page.get_by_label("if it defaulted").select_option(label="went")
    press(page, "Store the outcomes")
    expect(figure(card(page, "Defaults"), "Honored loans")).to_have_text("100%")
    assert service.get(f"/v1/files/{hashlib.sha256(outcomes).hexdigest()}").status_code == 404

    advice_id = letter["counterfactual_id"]
    page.set_viewport_size({"width": 340, "height": 700})
    for view in (f"applicant?id={advice_id}&", f"letter?id={advice_id}&", "wording?", "letters?", "results?"):
        visit(page, service, f"{view}model={model}")
        settle(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, view
    expect(page.locator("main img")).to_have_count(0)

    visit(page, service, f"applicant?id={advice_id}&model={model}")
    press(page, "Erase the applicant")
    press(page, "Erase")
    expect(page.get_by_text("The applicant is erased.")).to_be_visible()
    for records in ("counterfactuals", "letters", "returns"):
        assert ok(service.get(f"/v1/{records}", params={"model_id": model}))["items"] == []


def test_a_batch_is_mailed_a_held_letter_released_and_the_exposure_shown(page, embedded_service, register):
    service, model = embedded_service, register(honor={"grace_months": 3})
    people = [
        {"Application ID": "A-1", "called": "First", "family": "Applicant"},
        {"Application ID": "A-2", "called": MARKUP, "loan_amount": 900_000},
    ]
    rows = [registration.APPLICANT | {"address": "27 Example Avenue, Sampletown"} | each for each in people]
    pd.DataFrame(rows).to_excel(table := io.BytesIO(), index=False)
    visit(page, service, f"jobs?model={model}")
    starter = card(page, "Explain a file")
    choose_file(starter.get_by_label("Table of applicants"), "today.xlsx", table.getvalue())
    expect(starter.get_by_label("Column with your ids").locator(":checked")).to_have_text("Application ID")
    press(page, "Start batch")
    expect(card(page, "History")).to_contain_text("Succeeded")

    follow(page, "Letters")
    # No column has a usual name for the applicant's, so the first mailing fails. The form keeps its choices.
    page.get_by_text("Choose the columns").click()
    page.get_by_label("Address column", exact=True).select_option(label="address")
    press(page, "Start mailing")
    expect(page.get_by_role("dialog")).to_contain_text("name no credit report")
    press(page, "Issue them")
    expect(page.get_by_role("heading", name="Failed")).to_be_visible()
    follow(page, "All letters")
    expect(page.get_by_label("Address column", exact=True).locator(":checked")).to_have_text("address")
    page.get_by_label("Name column", exact=True).select_option(label="called")
    page.get_by_label("Name column 2").select_option(label="family")
    press(page, "Start mailing")
    press(page, "Issue them")
    expect(figure(page, "Issued")).to_have_text("1")
    assert "First Applicant" in pdf_text(downloaded(page, "New notices as one PDF"))
    with zipfile.ZipFile(io.BytesIO(downloaded(page, "New notices as a ZIP"))) as archive:
        (name,) = archive.namelist()
        assert "First Applicant" in pdf_text(archive.read(name))
    expect(card(page, "Held")).to_contain_text("The value of loan amount is far outside")
    follow(card(page, "Held"), f"A-2, {MARKUP}")
    page.get_by_label("Applicant's name").fill(RECIPIENT["name"])
    page.get_by_label("Applicant's address").fill("\n".join(RECIPIENT["address"]))
    page.get_by_label("Note to release").fill("The amount is as asked.")
    press(page, "Issue the notice")
    expect(page.get_by_text(re.compile("Released by .*: The amount is as asked."))).to_be_visible()
    letters = ok(service.get("/v1/letters", params={"model_id": model}))["items"]
    assert [(each["reference"], bool(each["release"])) for each in letters] == [("A-2", True), ("A-1", False)]

    # This candidate has a constant score of one half, so it declines every plan.
    variant = {"name": "flat", "file_id": service.upload(dense([(np.zeros((7, 1)), [0])])), "weight": 0}
    ok(service.post(f"/v1/models/{model}/variants", json=variant), 201)
    follow(page, "Jobs")
    press(page, "Start audit")
    exposure = re.compile(r"flat would decline (\d) of \1 applicant.*a 50% chance of default")
    expect(card(page, "Result")).to_contain_text(exposure)
    follow(card(page, "Advice that would break"), "A-1")
    expect(page.get_by_role("heading", level=1)).to_have_text("Applicant A-1")
    visit(page, service, f"edit?model={model}")
    expect(card(page, "Commitment")).to_contain_text(exposure)


def test_back_from_a_letter_is_the_same_applicant_with_all_that_was_entered(page, embedded_service):
    row = lender.APPLICANT | {"income": 41_500}
    record = embedded_service.explain(row=row, reference="C-3", language="de")
    visit(page, embedded_service, f"letter?model=demo&id={record['id']}")
    follow(page, "Back to the applicant")
    income = card(page, "Applicant").get_by_role("textbox", name="Yearly income")
    expect(income).to_have_value("41,500")
    expect(page.get_by_label("Your reference")).to_have_value("C-3")

    page.get_by_label("Your reference").fill("C-4")
    page.get_by_label("Language").select_option(label="Spanish")
    page.locator("summary").click()
    own = page.locator("details").get_by_label("Late payments")
    expect(own).to_have_value("1")
    own.fill("7")
    for come_back in (page.go_back, lambda: follow(page, "Back to the applicant")):
        press(page, "Store the advice and open its letter")
        expect(framed(page)).to_contain_text("C-4")
        come_back()
        expect(own).to_have_value("7")
        expect(income).to_have_value("41,500")
        expect(page.get_by_label("Your reference")).to_have_value("C-4")
        expect(page.get_by_label("Language").locator(":checked")).to_have_text("Spanish")


def test_an_approved_applicant_gets_no_notice_and_is_erased_without_a_reference(page, embedded_service):
    approved = embedded_service.explain(store=False)["counterfactual"]
    record, other = (embedded_service.explain(row=approved) for _ in range(2))
    visit(page, embedded_service, f"letter?model=demo&id={record['id']}")
    expect(page.get_by_text("no notice of a decline is due")).to_be_visible()
    expect(page.get_by_role("button", name="Issue the notice")).to_have_count(0)
    follow(page, "Their history")
    press(page, "Erase the applicant")
    press(page, "Erase")
    expect(page.get_by_text("The applicant is erased.")).to_be_visible()
    paths = (f"/v1/counterfactuals/{each['id']}" for each in (record, other))
    assert [embedded_service.get(path).status_code for path in paths] == [404, 200]
