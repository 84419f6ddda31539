"""The service as a real process, and a client with short ways to do what many tests need."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import closing, contextmanager, suppress

import httpx
import numpy as np
import onnxruntime
import psutil

from app.demo import lender
from app.http.keyring import RECHECK_SECONDS
from model_store.database import Database
from model_store.keys import issue_key, new_key

TREX = [sys.executable, "-m", "app"]


def environment(**variables):
    """This process's environment, with no TREX_ variable but those given (as `workers=1`, and so on)."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("TREX_")}
    return kept | {f"TREX_{name.upper()}": str(value) for name, value in variables.items() if value}


def eventually(condition, seconds=120):
    """Wait for `condition()` to be true, and return its value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "The condition never came true."
        time.sleep(0.05)
    return value


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def refused(response, status, field=None):
    """Assert that a response is a problem that blames `field`, and return it."""
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status and problem["code"] and problem["detail"]
    assert field is None or field in [error["field"] for error in problem["errors"]], problem
    return problem


def probabilities(content, rows):
    """The last output column of a matrix model, straight from onnxruntime, for rows in the input's order."""
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    return session.run(None, {session.get_inputs()[0].name: np.array(rows, dtype=np.float32)})[-1][:, -1]


def operations(service):
    paths = ok(service.get("/openapi.json"))["paths"]
    return [(method, path, operation) for path in paths for method, operation in paths[path].items()]


class Service(httpx.Client):
    """A client of a running service, with its key. `variables` are the settings that it was started with."""

    def __init__(self, url, process, log, variables):
        key = variables.get("api_key")
        super().__init__(base_url=url, headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=120)
        self.url, self.process, self.log, self.variables = url, process, log, variables

    def send_json(self, path, body):
        """POST, with NaN and broken Unicode let through."""
        return self.post(path, content=json.dumps(body), headers={"Content-Type": "application/json"})

    def upload(self, content):
        return ok(self.post("/v1/files", content=content), 201)["id"]

    def registration(self, content=None, **fields):
        """A body with a new id. What is not given is the synthetic lender's, without its reference data."""
        names = {"id": f"m-{secrets.token_hex(4)}", "file_id": self.upload(content or lender.train())}
        return lender.DEFINITION | names | fields

    def register(self, content=None, **fields):
        return ok(self.post("/v1/models", json=self.registration(content, **fields)), 201)

    def ask(self, model_id="demo", row=lender.APPLICANT, **settings):
        return self.send_json("/v1/counterfactuals", {"model_id": model_id, "input": row, **settings})

    def explain(self, model_id="demo", row=lender.APPLICANT, **settings):
        return ok(self.ask(model_id, row, **settings))

    def with_new_key(self, client, scope="explain", rate=None):
        """Another client of a service that is not open."""
        key, secret = new_key(client, scope, rate)
        with closing(Database(self.variables["database_url"])) as database:
            database.transact(issue_key, key)
        time.sleep(RECHECK_SECONDS)
        return Service(self.url, self.process, self.log, self.variables | {"api_key": secret})

    def ended(self, job):
        """Wait for a job's end, and return it as it then is."""
        path = f"/v1/jobs/{job['id']}"
        eventually(lambda: ok(self.get(path))["ended_at"])
        return ok(self.get(path))

    def workers(self):
        """The children of the service's fork server."""
        children = psutil.Process(self.process.pid).children()
        return [worker for child in children for worker in child.children()]


@contextmanager
def running_service(folder, *arguments, **variables):
    """Run `trex serve` on a free port, with one worker and its data in `folder` unless told otherwise.

    A start takes seconds of CPU time, so use a shared service unless the test harms it.
    """
    variables = {"data_dir": folder, "workers": 1, "device": "cpu"} | variables
    log = folder / f"service-{secrets.token_hex(4)}.log"
    with log.open("w") as output:
        command = [*TREX, "serve", "--port", "0", *arguments]
        process = subprocess.Popen(command, env=environment(**variables), stdout=output, stderr=output)

    def announced():
        assert process.poll() is None, log.read_text()
        return re.search(r"Serving at (\S+)", log.read_text())

    try:
        with Service(eventually(announced, 300)[1], process, log, variables) as service:
            yield service
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(40)
        process.kill()
