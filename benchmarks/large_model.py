"""A large model in a service: how long it takes to register and to reword, and who gets a plan in time.

    python -m benchmarks.large_model [--applicants 40]

The model is LightGBM with 1,500 trees, fitted on synthetic loans with 150 features. One of them is a category
of 800 levels, and a third of the others may change. Requests have the default timeout, reasons and a
tolerance. The CPU time is that of all of the service's processes.

The service has one worker. A small model is asked all the while, and the last column is its longest answer.
That wait, and the share of plans within the timeout, are on the clock, so they need a quiet machine.
"""

import argparse
import json
import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import pandas as pd

from app.demo import lender as demo
from benchmarks.service import Service, serving

FEATURES, LEVELS, TREES, LOANS, REFERENCE_ROWS, REFITS = 150, 800, 1500, 8000, 5000, 3
TRAINING = {"objective": "binary", "num_leaves": 31, "learning_rate": 0.01, "feature_fraction": 0.1}
PAUSE_SECONDS = 0.5


def lender() -> tuple[lightgbm.Booster, pd.DataFrame, np.ndarray]:
    """Every feature counts, the later ones less."""
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(LOANS, FEATURES)).round(3)).add_prefix("f")
    merit = table.to_numpy()[:, 1:] @ (random.normal(size=FEATURES - 1) / np.arange(1, FEATURES) ** 0.7)
    table["f0"] = random.integers(LEVELS, size=LOANS)
    merit += 0.7 * random.normal(size=LEVELS)[table.f0] + random.logistic(size=LOANS) + 1
    options = TRAINING | {"min_data_per_group": 5, "cat_smooth": 5, "num_threads": 1, "verbose": -1}
    trees = lightgbm.train(options, lightgbm.Dataset(table, merit > 0, categorical_feature=[0]), TREES)
    return trees, table, (merit > 0).astype(int)


@contextmanager
def timed(service: Service, name: str, count: int = 1) -> Iterator[None]:
    ended = threading.Event()

    def ask_the_small_model() -> Iterator[dict[str, object]]:
        yield (request := {"model_id": demo.MODEL_ID, "input": demo.APPLICANT, "store": False})
        while not ended.wait(PAUSE_SECONDS):
            yield request

    with ThreadPoolExecutor(1) as thread:
        began, cpu_before = time.perf_counter(), service.cpu_seconds()
        wait = thread.submit(max, (seconds for seconds, _ in service.ask(ask_the_small_model())))
        try:
            yield
            seconds, cpu_seconds = time.perf_counter() - began, service.cpu_seconds() - cpu_before
        finally:
            ended.set()
    print(f"| {name} | {seconds / count:.1f} | {cpu_seconds / count:.1f} | {wait.result():.1f} |", flush=True)


def put_in_use(service: Service, name: str, request: dict[str, object]) -> None:
    with timed(service, f"The first answer after {name}"):
        list(service.ask([request]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--applicants", type=int, default=40)
    count, (trees, table, repaid) = parser.parse_args().applicants, lender()
    new = table[REFERENCE_ROWS:]
    requests = [
        {"model_id": "large", "input": row} for row in new[trees.predict(new) < 0.5].to_dict("records")
    ]
    level = {"name": "f0", "kind": "category", "values": list(range(LEVELS)), "encoding": "index"}
    numbers = [
        {"name": f"f{number}", "min": -6, "max": 6, "change": "none" if number % 3 else "any"}
        for number in range(1, FEATURES)
    ]
    body = {"favorable_class": "1", "features": [level | {"change": "none"}, *numbers]}
    print("| Step | Seconds on the clock | CPU seconds | The small model, s |\n| --- | --- | --- | --- |")
    folder = TemporaryDirectory()
    with serving(data_dir=folder.name) as service:
        small = {"id": demo.MODEL_ID, "file_id": service.upload(demo.train())}
        service.post("/v1/models", json=demo.DEFINITION | small)
        files = {
            "file_id": service.upload(trees.model_to_string().encode()),
            "reference_file_id": service.upload(table[:REFERENCE_ROWS].to_csv(index=False).encode()),
        }
        fields = {
            "id": "large",
            "format": "lightgbm",
            "defaults": {"include_reasons": True, "tolerance": 0.1},
        }
        with timed(service, "Register it, and load it in the worker"):
            service.post("/v1/models", json=body | files | fields)
        put_in_use(service, "that", requests[0])
        numbers[0]["label"] = "savings"
        with timed(service, "Change a label"):
            service.http.put("/v1/models/large", json=body).raise_for_status()
        with timed(service, "An answer after that, on average", count):
            answers = [json.loads(content) for _, content in service.ask(requests[:count])]
    with folder, serving(data_dir=folder.name) as service:
        print(f"| A restart | | {service.cpu_seconds():.1f} | |")
        put_in_use(service, "the restart", requests[0])
        refit = {"model_id": "large", "label": "repaid", "favorable_value": 1, "retrain_on": "all_loans"}
        refit |= {"file_id": service.upload(table.assign(repaid=repaid).to_csv(index=False).encode())}
        with timed(service, f"Fit {REFITS} refits"):
            service.finish(service.post("/v1/refits", json=refit | {"variants": REFITS}))
        put_in_use(service, "the refits, against them", requests[0] | {"source": "variants"})
    statuses, late = Counter(each["status"] for each in answers), sum(each["timed_out"] for each in answers)
    print(f"{statuses['robust'] / count:.0%} got a robust plan: {dict(statuses)}. {late} searches timed out.")


if __name__ == "__main__":
    main()
