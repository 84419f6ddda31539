"""The commands and the code in the manual, run as a reader would run them."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.app.harness import environment
from tests.core.networks import dense

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.M | re.S)


def run(script, service, folder):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    variables = environment(url=service.url) | {"PATH": path, "COLUMNS": "200"}
    script = script.replace("http://127.0.0.1:8000", service.url)
    result = subprocess.run(
        ["bash", "-ec", script], cwd=folder, env=variables, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def test_the_readmes_request_gets_the_answer_that_it_shows(embedded_service, tmp_path):
    [request] = [block for block in blocks("README.md", "sh") if block.startswith("curl")]
    [shown] = map(json.loads, blocks("README.md", "json"))
    answer = json.loads(run(request, embedded_service, tmp_path))
    assert shown["status"] == answer["status"]
    assert shown["changes"] == answer["changes"]
    assert shown["promise"]["validity"] == answer["promise"]["validity"]
    assert all(shown[name] == round(answer[name], 2) for name in ("input_score", "score", "risk", "cost"))


def test_the_tutorial_runs_from_top_to_bottom(embedded_service, tmp_path):
    output = run("".join(blocks("docs/tutorial.md", "sh")), embedded_service, tmp_path)
    assert len(re.findall(r"^robust:", output, re.M)) == 4
    assert "retrain-011 is live" in output
    assert len((tmp_path / "advice.csv").read_text().splitlines()) == 201


def test_the_python_example_prints_advice(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(dense([([[5e-5], [-2e-4]], [2])]))
    exec(*blocks("docs/architecture.md", "python"), {})
    assert capsys.readouterr().out.startswith("robust ['Lower debt from 30,000 to ")


def test_every_link_between_pages_leads_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / (target or page.name)
            assert file.exists(), (page.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", file.read_text(), re.M)
                anchors = [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings]
                assert anchor in anchors, (page.name, target, anchor)
