"""What the paper measures of one network, on the validation or the test rows."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from benchmarks.counterfactual_training.data import Data, Part
from core.training import attacks
from core.training.network import Stack
from core.training.recourse import COST_THRESHOLD, PLAUSIBILITY_THRESHOLD, Exam

SEARCHES = 500
ATTRIBUTED_ROWS = 500
RADII = (0, 0.025, 0.05, 0.075, 0.1)

Figures = dict[str, float | None]


@dataclass(frozen=True)
class Judge:
    """Categories stay as they are in its searches: each step would be projected back to the same level."""

    data: Data
    part: Part

    def plausibility(self, network: Stack) -> Figures:
        found = self._exam(protect=False).recourse(network, PLAUSIBILITY_THRESHOLD)
        return {"IP": found.implausibility, "IP*": found.discrepancy, "validity": found.validity}

    def actionability(self, network: Stack) -> Figures:
        """Under the constraint on the protected columns."""
        found = self._exam(protect=True).recourse(network, COST_THRESHOLD)
        return {"cost": found.cost, "constrained validity": found.validity}

    def sensitivity(self, network: Stack) -> Figures:
        """The protected columns' mean absolute attribution: scaled as in the paper, and as a share of all."""
        inputs, classes = (tensor[:ATTRIBUTED_ROWS] for tensor in self._rows())
        baselines = inputs.new_tensor(np.random.default_rng(0).uniform(-1, 1, inputs.shape))
        sizes = attacks.attributions(network, inputs, classes, baselines).abs().mean(0).numpy()
        scaled = (sizes - (sizes.min() if len(sizes) > 2 else 0)) / np.ptp(sizes)
        return {
            "sensitivity": float(scaled[self.data.protected].mean()),
            "protected share": float(sizes[self.data.protected].sum() / sizes.sum()),
        }

    def robustness(self, network: Stack) -> Figures:
        """Accuracy under FGSM at each radius, and under PGD at the largest."""
        inputs, classes = self._rows()
        attacked = {f"FGSM {radius}": attacks.fgsm(network, inputs, classes, radius) for radius in RADII[1:]}
        attacked["PGD"] = attacks.pgd(network, inputs, classes, RADII[-1], np.random.default_rng(0))
        attacked["accuracy"] = inputs
        return {name: attacks.accuracy(network, rows, classes) for name, rows in attacked.items()}

    def _exam(self, protect: bool) -> Exam:
        inputs, labels = self.data.part(self.part)
        limits = self.data.limits(self.part, self.data.one_hot | (self.data.protected & protect))
        return Exam(torch.from_numpy(inputs), labels, limits, SEARCHES)

    def _rows(self) -> tuple[Tensor, Tensor]:
        inputs, labels = self.data.part(self.part)
        order = np.random.default_rng(0).permutation(len(labels))
        return torch.from_numpy(inputs[order]), torch.eye(self.data.labels.max() + 1)[labels[order]]
