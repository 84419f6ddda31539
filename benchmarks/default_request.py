"""The request that a lender really sends: a drafted model's defaults, with reasons, ranges and a promise.

    python -m benchmarks.default_request DATA_FOLDER [--baseline SOURCE] [--apr 0.12] [--without int_rate]

The model is LightGBM with 120 trees, fitted on 10,000 of Lending Club's loans, and declines a quarter. Each
version drafts its own features, and registers them unedited with `trex register --promise 0.9`. With `--apr`,
answers also have counteroffers. The versions then take turns at stored answers over HTTP, and at a batch.

SOURCE is a folder with another version's packages. The CPU time is that of all of a service's processes, so
it means something on a busy machine too, where the time on the clock does not.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks.drafted_plans import DECLINED_SHARE, NOT_INPUTS
from benchmarks.service import SOURCE, Service, environment, serving

LOANS, LABEL, PROMISE = 10_000, "defaulted", 0.9
# Short turns, so that a change in the machine's load meets all versions alike.
TURN_ROWS = 20
POLL_SECONDS = 0.25


class Version:
    """One version's service, and the seconds on the clock and of CPU that each kind of work has taken."""

    def __init__(self, source: Path, service: Service, folder: Path) -> None:
        self._source, self._service, self._folder = source, service, folder
        self.seconds: dict[str, np.ndarray] = {}
        self.statuses = Counter[str]()

    def timed(self, name: str, work: Callable[[], object], share: float = 1) -> None:
        began = np.array([time.perf_counter(), self._service.cpu_seconds()])
        work()
        took = [time.perf_counter(), self._service.cpu_seconds()] - began
        self.seconds[name] = self.seconds.get(name, 0) + share * took

    def register(self, cutoff: float, apr: float | None) -> None:
        """Draft, register and promise. Where the promise is out of reach, take the best that is offered."""
        spec = self._folder / f"{self._service.http.base_url.port}.json"
        command = ["register", "model.txt", "--data", "loans.csv", "--label", LABEL, "--spec", str(spec)]
        self._trex(*command, "--id", "model", "--favorable-class", "0", "--cutoff", str(cutoff))
        if apr and (body := json.loads(spec.read_text())).get("offers"):
            spec.write_text(json.dumps(body | {"offers": body["offers"] | {"apr": apr}}))
        try:
            self._trex(*command, "--reviewed", "--promise", str(PROMISE))
        except subprocess.CalledProcessError as error:
            if not (offered := re.search(r"trex\s+promise\s+model\s+(0\.\d+)", error.output)):
                raise
            self._trex("promise", "model", offered[1])

    def _trex(self, *arguments: str) -> None:
        command = [sys.executable, "-m", "app", *arguments, "--url", str(self._service.http.base_url)]
        streams: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(command, cwd=self._folder, env=environment(self._source), **streams)
        print(done.stdout, file=sys.stderr, flush=True)
        done.check_returncode()

    def ask(self, rows: Sequence[Any]) -> None:
        for _, content in self._service.ask([{"model_id": "model", "input": row} for row in rows]):
            answer = json.loads(content)
            self.statuses["promised" if answer["promise"] else answer["status"]] += 1

    def batch(self, rows: Sequence[Any]) -> None:
        service = self._service
        job = service.post("/v1/batches", json={"model_id": "model", "file_id": service.upload_rows(rows)})
        while not job["ended_at"]:
            time.sleep(POLL_SECONDS)
            job = service.http.get(f"/v1/batches/{job['id']}").raise_for_status().json()
        assert job["status"] == "succeeded", job["error"]


def write_lender(data: Path, folder: Path, without: Sequence[str] = ()) -> tuple[float, list[Any]]:
    """Write the model and its loans, and return its cutoff and the new applicants whom it declines."""
    table = pd.read_csv(data / "lending_club_2007_2011.csv.gz").drop(columns=[*NOT_INPUTS, *without])
    table = table.sample(frac=1, random_state=0)
    past, new = table[:LOANS], table[LOANS:].drop(columns=LABEL)
    trees = LGBMClassifier(n_estimators=120, num_leaves=15, learning_rate=0.05, n_jobs=1, verbose=-1)
    trees.fit(past.drop(columns=LABEL), past[LABEL]).booster_.save_model(folder / "model.txt")
    past.to_csv(folder / "loans.csv", index=False)
    # A draft takes a value to be always there if its table has it throughout.
    new = new.dropna(subset=new.columns[past[new.columns].notna().all()])
    scores = trees.predict_proba(new)[:, 0]
    cutoff = round(float(np.quantile(scores, DECLINED_SHARE)), 3)
    return cutoff, json.loads(new[scores < cutoff].to_json(orient="records"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path, help="holds the data sets")
    parser.add_argument("--baseline", type=Path, metavar="SOURCE")
    parser.add_argument("--apr", type=float, help="the rate of counteroffers, for a version that has them")
    parser.add_argument("--without", nargs="+", default=[], metavar="COLUMN", help="not inputs of the model")
    parser.add_argument("--applicants", type=int, default=200)
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory()))
        cutoff, declined = write_lender(options.folder, folder, options.without)
        rows, spare = declined[: options.applicants], declined[-3:]
        versions = [
            Version(source, stack.enter_context(serving(source=source)), folder)
            for source in [SOURCE, *([options.baseline.resolve()] if options.baseline else [])]
        ]
        for version in versions:
            version.timed("From the file to a promise, s", partial(version.register, cutoff, options.apr))
            version.timed("The first answers, ms each", partial(version.ask, spare), 1000 / len(spare))
            version.batch(spare)
            version.statuses.clear()
        for first in range(0, len(rows), TURN_ROWS):
            for version in versions:
                turn = partial(version.ask, rows[first : first + TURN_ROWS])
                version.timed("A stored answer, ms", turn, 1000 / len(rows))
        for version in versions:
            version.timed("A row of a batch, ms", partial(version.batch, rows), 1000 / len(rows))
    print("| Work | On the clock | CPU |\n| --- | --- | --- |")
    for name in versions[0].seconds:
        cells = [
            " / ".join(f"{each:.1f}" for each in own)
            + "".join(f" = {each / own[0]:.1f}×" for each in own[1:])
            for own in np.transpose([version.seconds[name] for version in versions])
        ]
        print("|", " | ".join([name, *cells]), "|")
    print("Answers:", " / ".join(str(dict(version.statuses)) for version in versions))


if __name__ == "__main__":
    main()
