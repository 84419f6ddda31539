"""The examples in the manual, run as a reader would run them. A block marked `console` is only shown."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import lightgbm
import numpy as np
import pytest
import xgboost

from app.demo import registration
from tests.app.harness import environment, ok
from tests.app.notices import pages_of

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
# The pages that go on from the tutorial, in the order in which they build on each other, and what they print.
EXPECTED = {
    "reports": "with 90.0% promised",
    "formats": "",
    "models": "card is at revision 2",
    "features": "can only be reasons: late_payments",
    "onnx": "",
    "advice": '"status":"robust"',
    "api": "robust ['",
    "letters": "",
    "csv": "robust:",
    "jobs": "robust",
    "method": "robust:",
    "training": "Accuracy under attack",
    "retraining": "june is live",
    "operations": "model-risk",
    "deployment": "",
}


def blocks(page):
    return re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run(examples, service, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = environment(url=service.url, data_dir=folder / "data") | {"PATH": path, "COLUMNS": "200"}
    output = ""
    for language, code in examples:
        code = code.replace("http://127.0.0.1:8000", service.url)
        command = ["bash", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        result = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        output += result.stdout
    return output


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("manual")


@pytest.fixture(scope="module")
def tutorial(demo_service, folder):
    """What the tutorial prints. It leaves its files in the folder, beside two that a reader would have.

    Its last example waits until the other pages have run, since the promise is renewed after a promotion.
    """
    output = run(blocks("docs/tutorial.md")[:-1], demo_service, folder)
    loans = np.loadtxt(folder / "loans.csv", delimiter=",", skiprows=1)
    points, bad, names = (
        loans[:, :-1],
        loans[:, -1],
        list(json.loads((folder / "applicant.json").read_text())),
    )
    table = xgboost.DMatrix(points, bad, feature_names=names)
    xgboost.train({"objective": "binary:logistic", "max_depth": 2}, table, 20).save_model(folder / "m.json")
    settings = {"objective": "binary", "num_leaves": 4, "learning_rate": 0.2, "verbose": -1}
    june = lightgbm.train(settings, lightgbm.Dataset(points[100:], bad[100:], feature_name=names), 40)
    june.save_model(folder / "june.txt")
    return output


def test_the_tutorial_mails_a_counteroffer_and_a_promised_plan(tutorial, folder):
    assert "Promised: on average, at least 90%" in tutorial and "2 issued" in tutorial
    first_page = pages_of((folder / "today" / "letters.pdf").read_bytes())[0]
    assert all(words in first_page for words in ("Jane Doe", "We can lend you", "a month for"))


def test_the_tutorial_imports_only_what_a_plain_install_has():
    required = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    installed = {re.match(r"[\w-]+", line)[0] for line in required} | sys.stdlib_module_names
    tutorial = "".join(code for _, code in blocks("docs/tutorial.md"))
    lists = re.findall(r"(?:^|')(?:import|from) ([\w, ]+)", tutorial, re.M)
    imported = {name.split()[0] for names in lists for name in names.split(",")}
    assert "lightgbm" in imported and imported <= installed


def test_the_readme_quotes_the_demos_notice(demo_service):
    answer = demo_service.explain(row=registration.APPLICANT, timeout_ms=60_000)
    body = {"counterfactual_id": answer["id"], "recipient": registration.RECIPIENT}
    letter = ok(demo_service.post("/v1/letters", json=body), 201)
    notice = demo_service.get(f"/v1/letters/{letter['id']}/document?format=text").text
    quoted = re.findall(r"^> (.+)", (ROOT / "README.md").read_text(), re.M)
    assert quoted and all(part.strip() in notice for line in quoted for part in line.split("…")), notice


def test_the_readmes_commands_are_the_tutorials():
    [(_, code)] = blocks("README.md")
    tutorial = "".join(code for _, code in blocks("docs/tutorial.md"))
    assert all(line in tutorial for line in code.splitlines() if not line.startswith("#"))


@pytest.mark.parametrize("page", EXPECTED)
def test_a_pages_examples_run(page, tutorial, demo_service, folder):
    assert blocks(f"docs/{page}.md")
    assert EXPECTED[page] in run(blocks(f"docs/{page}.md"), demo_service, folder)


def test_the_tutorial_ends_in_an_honored_return(tutorial, demo_service, folder):
    assert "Honored." in run(blocks("docs/tutorial.md")[-1:], demo_service, folder)


def test_no_example_is_left_out():
    with_examples = {page.stem for page in PAGES if blocks(page)}
    assert with_examples == {"README", "tutorial", *EXPECTED}


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / (target or page.name)
            assert file.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
                anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
                assert anchor in anchors, (page.name, target, anchor)
