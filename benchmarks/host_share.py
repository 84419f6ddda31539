"""What each row of a batch costs the host when a GPU does the search. It needs no GPU.

    python -m benchmarks.host_share FOLDER [--rows 1000]

FOLDER is as `benchmarks.reference` describes. The batch takes a GPU's path on the device `cpu:0`, and the CPU
time of the descent and of the risks, which a card would spend, is left out. Each step counts with its
quickest round.
"""

import argparse
import gc
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from itertools import cycle, islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import torch

from benchmarks import reference
from benchmarks.timing import ROUNDS
from core import Explainer, Settings
from core.explainer import BATCH_ROWS

ON_DEVICE = ("core.solvers.gradient.solver.descend", "core.risk.neighborhood.Neighborhood._reduced")
STEPS = {
    "Read the rows": "core.explainer.read_applicants",
    "Score them and their advice in onnxruntime": "core.risk.source.RiskSource.score",
    "The rest of the search": "core.advice.search",
    "Verify": "core.advice.verify",
    "Write the sentences": "core.explanation.wording.with_sentences",
    "Put the answers together": "core.explainer.Explainer.explain_batch",
}


class Stopwatch:
    """Each function's own CPU time, without that of the timed functions that it calls."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()

    def timed(self, name: str) -> Callable[..., Any]:
        function = resolve_name(name)

        def run(*arguments: Any, **options: Any) -> Any:
            began = time.process_time() - self.seconds.total()
            result = function(*arguments, **options)
            own = time.process_time() - self.seconds.total() - began
            self.seconds[name] += own  # type: ignore[assignment]
            return result

        return run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rows", type=int, default=1000)
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    case, rounds = reference.load(arguments.folder), []
    with patch.dict(BATCH_ROWS, cpu=BATCH_ROWS["cuda"]):
        explainer = Explainer(case.model, device="cpu:0")
    rows = list(islice(cycle(case.rows), arguments.rows))
    gc.freeze()
    for _ in range(ROUNDS):
        with ExitStack() as stack:
            rounds.append(watch := Stopwatch())
            for name in (*ON_DEVICE, *STEPS.values()):
                stack.enter_context(patch(name, watch.timed(name)))
            explainer.explain_batch(rows, Settings(timeout_ms=None))
    times = {step: min(watch.seconds[name] for watch in rounds) for step, name in STEPS.items()}
    for step, seconds in {**times, "All": sum(times.values())}.items():
        print(f"{step:48}{seconds / len(rows) * 1e6:6.1f} µs")


if __name__ == "__main__":
    main()
