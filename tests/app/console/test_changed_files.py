"""A file that is saved again under the same name, for which a browser reports no change."""

import hashlib

from playwright.sync_api import expect

from app.demo import lender
from tests.app.console.steps import card, choose_file, press, visit

SILENCE = """(field, isSilent) => {
  for (const type of isSilent ? ["input", "change"] : [])
    field.addEventListener(type, (event) => event.stopImmediatePropagation(), true);
}"""


def test_a_form_sends_the_file_as_it_is_now(page, embedded_service, tmp_path):
    model, path = embedded_service.register(defaults={"tau": 1})["id"], tmp_path / "today.csv"
    visit(page, embedded_service, f"jobs?model={model}")
    for title, button, route in (
        ("Explain a file", "Start batch", "batches"),
        ("Report", "Start report", "reports"),
    ):
        field = card(page, title).get_by_label("Table of applicants")
        page.route(f"**/v1/{route}", lambda route: route.fulfill(status=400, body="Held back"))
        for rows in (3, 4):
            path.write_bytes(content := lender.reference_csv(rows))
            # Chrome gives the field the new file, and fires no event.
            field.evaluate(SILENCE, rows == 4)
            field.set_input_files(path)
            expect(page.locator("[aria-busy]")).to_have_count(0)
            with page.expect_request(f"**/v1/{route}") as sent:
                press(page, button)
            assert sent.value.post_data_json["file_id"] == hashlib.sha256(content).hexdigest()

    path.write_bytes(b"region,income\nnorth,1\n")
    field.set_input_files(path)
    press(page, "Start report")
    expect(card(page, "Report")).to_contain_text("other columns now")
    expect(card(page, "Report").get_by_label("region")).to_be_visible()

    # An empty file is named at once, and no more columns can be ticked than a report takes.
    page.reload()
    choose_file(field, "empty.csv", b"")
    expect(card(page, "Report").get_by_role("alert").first).to_have_text(
        "empty.csv is empty. Choose another file."
    )
    choose_file(field, "wide.csv", b"a,b,c,d,e,f,g,h,i,j,k\n1,2,3,4,5,6,7,8,9,10,11\n")
    for name in "abcdefghij":
        card(page, "Report").get_by_label(name, exact=True).check()
    expect(card(page, "Report").get_by_label("k", exact=True)).to_be_disabled()
