"""The loss of counterfactual training (Altmeyer et al., arXiv 2601.16205), and its gradient by the logits.

With the energy E(x, y) = −logit_y(x), a batch of rows (x, y) and tuples (x_CE, x⁺, y⁺, x_AE, y_AE) costs

    mean CE(x, y) + λ_div · mean [E(x⁺, y⁺) − E(x_CE, y⁺)]
                  + λ_adv · mean CE(x_AE, y_AE)
                  + λ_reg · mean [E(x⁺, y⁺)² + E(x_CE, y⁺)²]

Tuples are constants: no gradient flows through the search that found them.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from core.training.recipe import LossWeights


class Tuples(NamedTuple):
    """What the searches contribute to the loss: (x_CE, x⁺, y⁺, x_AE, y_AE) in the module's formula.

    Points are [networks, tuples, inputs], and classes are one-hot, [networks, tuples, classes].
    """

    counterfactual: Tensor
    real: Tensor
    target: Tensor
    adversarial: Tensor
    truth: Tensor


class Batch(NamedTuple):
    """Rows and their one-hot classes, shaped like `Tuples`. The standard objective has no tuples."""

    rows: Tensor
    classes: Tensor
    tuples: Tuples | None = None

    def inputs(self) -> Tensor:
        """Return all points that the loss needs logits for, in the order that `terms` and `slope` expect."""
        if self.tuples is None:
            return self.rows
        return torch.cat(
            [self.rows, self.tuples.counterfactual, self.tuples.real, self.tuples.adversarial], 1
        )

    def terms(self, logits: Tensor) -> dict[str, Tensor]:
        """Return each term of the loss without its weight, for each network."""
        if self.tuples is None:
            return {"cross-entropy": _cross_entropy(logits, self.classes)}
        plain, counterfactual, real, adversarial = self._parts(logits, self.tuples)
        found, wanted = (-(part * self.tuples.target.mT).sum(1) for part in (counterfactual, real))
        return {
            "cross-entropy": _cross_entropy(plain, self.classes),
            "divergence": (wanted - found).mean(1),
            "adversarial": _cross_entropy(adversarial, self.tuples.truth),
            "ridge": (wanted**2 + found**2).mean(1),
        }

    def slope(self, logits: Tensor, weights: LossWeights) -> Tensor:
        """Return the gradient of the whole weighted loss by the logits."""
        if self.tuples is None:
            return _cross_entropy_slope(logits, self.classes)
        plain, counterfactual, real, adversarial = self._parts(logits, self.tuples)
        share = self.tuples.target.mT / self.tuples.target.shape[1]
        parts = [
            _cross_entropy_slope(plain, self.classes),
            (counterfactual * (2 * weights.ridge)).add_(weights.divergence).mul_(share),
            (real * (2 * weights.ridge)).sub_(weights.divergence).mul_(share),
            _cross_entropy_slope(adversarial, self.tuples.truth).mul_(weights.adversarial),
        ]
        return torch.cat(parts, dim=2)

    def _parts(self, logits: Tensor, tuples: Tuples) -> tuple[Tensor, ...]:
        return logits.split_with_sizes([self.rows.shape[1], *[tuples.target.shape[1]] * 3], dim=2)


def _cross_entropy(logits: Tensor, classes: Tensor) -> Tensor:
    return -(logits.log_softmax(1) * classes.mT).sum(1).mean(1)


def _cross_entropy_slope(logits: Tensor, classes: Tensor) -> Tensor:
    return logits.softmax(1).sub_(classes.mT).div_(logits.shape[2])
