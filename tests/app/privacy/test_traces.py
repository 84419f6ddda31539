"""A run leaves nothing outside the data folder: no queue of telemetry, no cache and no core dump."""

import json
import resource
import signal
import subprocess
import sys

from app.demo import lender
from tests.app.harness import eventually, ok, running_service
from tests.app.trainings.loans import QUICK, as_csv, loans

EXPLAIN = """
import json, sys
from core import Explainer, Model, Schema, Settings

features, applicant = map(json.loads, sys.argv[1:])
model = Model(sys.stdin.buffer.read(), Schema.from_json(features), favorable_class="1", cutoff=0.7)
print(Explainer(model).explain(applicant, Settings(samples=50, tau=0.5)).status)
"""
IMPORT_AFTERWARDS = """
import onnxruntime

onnxruntime.disable_telemetry_events = lambda: print("disabled")
import core
"""


def python(script, *arguments, **options):
    return subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, **options)


def test_the_watch_stops_an_import_with_telemetry_on(machine):
    assert python("import onnxruntime").returncode == 99


def test_core_writes_nothing(machine):
    run = python(EXPLAIN, json.dumps(lender.FEATURES), json.dumps(lender.APPLICANT), input=lender.train())
    assert run.stdout == b"robust\n", run
    assert machine.files_outside() == []


def test_core_turns_telemetry_off_where_onnxruntime_came_first(machine, monkeypatch):
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "1")
    assert python(IMPORT_AFTERWARDS).stdout == b"disabled\n"


def test_the_service_writes_only_to_its_data_folder_even_when_it_crashes(machine, tmp_path):
    with running_service(tmp_path) as service:
        [worker] = service.workers()
        model_id = service.register(reference_file_id=service.upload(lender.reference_csv(60)))["id"]
        service.explain(model_id, samples=50, include_reasons=True)
        jobs = {
            "batches": {"model_id": model_id, "file_id": service.upload(lender.reference_csv(3))},
            "trainings": {"model_id": "loans", "file_id": service.upload(as_csv(loans(120))), **QUICK},
        }
        for route, body in jobs.items():
            assert service.ended(ok(service.post(f"/v1/{route}", json=body), 202))["status"] == "succeeded"
        if sys.platform == "linux":
            # With the limit lifted, the worker is as it would be where Linux pipes dumps and ignores it.
            worker.rlimit(resource.RLIMIT_CORE, (worker.rlimit(resource.RLIMIT_CORE)[1],) * 2)
        worker.send_signal(signal.SIGABRT)
        eventually(lambda: not worker.is_running())
        # While it runs, the service has a socket in the temporary folder, through which it starts processes.
        assert [path for path in machine.files_outside() if path.is_file()] == []
    assert machine.files_outside() == []

    # Beside the service and its first worker, a job process and sandboxes were watched.
    watched = {note["pid"] for note in machine.processes()}
    assert {service.process.pid, worker.pid} < watched and len(watched) >= 4
    assert machine.dumping_processes() == []
