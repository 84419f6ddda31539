import json
import socket
import subprocess

import pytest

from app.demo import lender
from tests.app.harness import TREX, environment, ok


@pytest.fixture
def files(tmp_path, monkeypatch, embedded_service, trex):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TREX_URL", embedded_service.url)
    (tmp_path / "cards.onnx").write_bytes(lender.train())
    (tmp_path / "past.csv").write_bytes(lender.reference_csv(400))
    (tmp_path / "applicant.json").write_text(json.dumps(lender.APPLICANT))
    return tmp_path


def test_a_draft_is_written_edited_and_then_registered(files, trex, embedded_service):
    command = "register", "cards.onnx", "--data", "past.csv"
    status, output = trex(*command)
    assert status == 0 and "Nothing is registered yet" in output
    assert embedded_service.get("/v1/models/cards").status_code == 404
    status, output = trex(*command)
    assert status == 1 and "--favorable-class" in output

    spec = json.loads((files / "cards.json").read_text())
    assert [feature["name"] for feature in spec["features"]] == list(lender.APPLICANT)
    spec["features"][0] |= {"change": "none", "label": "[red]pay"}
    (files / "cards.json").write_text(json.dumps(spec | {"favorable_class": "1"}))
    status, output = trex(*command, "--cutoff", 0.7)
    assert status == 0 and "sigma = " in output and "Warning" not in output
    model = ok(embedded_service.get("/v1/models/cards"))
    assert (model["cutoff"], model["features"][0]["change"]) == (0.7, "none")

    status, output = trex("register", "cards.onnx", "--id", "cards-bare")
    assert status == 0 and "may ask too much" in output


def test_a_draft_can_be_registered_at_once(files, trex):
    status, output = trex(
        "register", "cards.onnx", "--data", "past.csv", "--favorable", 1, "--id", "quick", "-y"
    )
    assert status == 0 and "Registered quick" in output


def test_explain_reads_a_csv_row_or_json_and_passes_settings_on(files, trex):
    status, output = trex("explain", "demo", "past.csv", "--row", 2, "--tau", 0.4, "-s", "norm=l2", "--json")
    answer = json.loads(output)
    assert status == 0 and list(answer["input"].values()) == lender.applicants(400, 0)[2].tolist()
    assert (answer["settings"]["tau"], answer["settings"]["norm"]) == (0.4, "l2")
    status, output = trex("explain", "demo", "applicant.json", "--reasons", "-s", "alternatives=1")
    assert status == 0 and all(text in output for text in ("robust:", "Alternative 1", "Reasons"))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("explain absent applicant.json", "No model has this id"),
        ("explain demo applicant.json --tau 2", "tau: "),
        ("explain demo applicant.json -s tau", "NAME=VALUE"),
        ("explain demo past.csv --row 400", "rows 0 to 399"),
        ("explain demo applicant.json --url nowhere", "trex serve"),
        ("register cards.onnx", "--data"),
        ("register cards.onnx --spec past.csv", "is not JSON"),
        ("register past.csv --data past.csv", "no header with the three columns of a scorecard"),
        ("register cards.onnx --data past.csv --leave-out debt", "takes 7 columns"),
    ],
)
def test_a_mistake_gets_a_plain_message(files, trex, arguments, cause):
    status, output = trex(*arguments.split())
    assert status == 1 and cause in output


def test_the_key_comes_from_the_environment(files, trex, deployed_service, monkeypatch):
    command = "explain", "demo", "applicant.json", "--url", deployed_service.url
    assert trex(*command) == (1, "Error: The service needs a valid key. Put one in TREX_API_KEY.\n")
    monkeypatch.setenv("TREX_API_KEY", deployed_service.variables["api_key"])
    assert trex(*command)[0] == 0


def test_an_operators_mistake_gets_a_plain_message(trex, monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        # In a process of its own, since a service takes over the logging.
        command = [*TREX, "serve", "--port", str(taken.getsockname()[1])]
        result = subprocess.run(command, env=environment(data_dir=tmp_path), capture_output=True, text=True)
    assert result.returncode == 1 and "Choose another --host or --port" in result.stderr
    (tmp_path / "notes.txt").write_text("No database. " * 100)
    for url in (
        "mysql://user:secret@host/name",
        "postgresql://user:secret@127.0.0.1/name?ssl=true",
        f"sqlite:///{tmp_path}/absent/trex.db",
        f"sqlite:///{tmp_path}/notes.txt",
    ):
        monkeypatch.setenv("TREX_DATABASE_URL", url)
        status, output = trex("migrate")
        assert status == 1 and "TREX_DATABASE_URL" in output and "secret" not in output


def test_a_blank_key_is_refused(trex, monkeypatch, tmp_path):
    monkeypatch.setenv("TREX_DATA_DIR", str(tmp_path))
    monkeypatch.setenv("TREX_API_KEY", " \n")
    status, output = trex("migrate")
    assert status == 1 and "TREX_API_KEY" in output
