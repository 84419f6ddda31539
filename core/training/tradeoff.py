"""What counterfactual training gave up and what it gained, against a twin trained by cross-entropy alone."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import logit

from core.arrays import Array, Indices
from core.training import attacks
from core.training.encoding import Encoding
from core.training.metrics import auc
from core.training.network import Stack
from core.training.recourse import COST_THRESHOLD, PLAUSIBILITY_THRESHOLD, Exam

ATTACK_RADIUS = 0.1
# Attacks and searches use at most this many of the held-out rows.
MAX_ROWS = 2000
SEARCHES = 500


@dataclass(frozen=True)
class Appraisal:
    """One network on the held-out rows, at the model's cutoff. Lengths are in standard deviations.

    `attacked_accuracy` is under PGD of 0.1. `validity` is the share of the paper's searches that get a
    declined row approved within the features' limits, and `cost` and `implausibility` (IP) are over those, or
    None. `frozen_share` is the part of the score's attribution that falls on features that cannot change.
    """

    accuracy: float
    auc: float
    attacked_accuracy: float
    validity: float
    cost: float | None
    implausibility: float | None
    frozen_share: float


@dataclass(frozen=True)
class Tradeoff:
    """The model beside its plainly trained twin.

    `accuracy_given_up` is the twin's accuracy less the model's.
    """

    accuracy_given_up: float
    model: Appraisal
    twin: Appraisal


def compare(
    model: Stack, twin: Stack, encoding: Encoding, points: Array, labels: Indices, cutoff: float
) -> Tradeoff:
    """Compare a model with its twin.

    Both are stacks of one network on any device, and are judged on the CPU.
    """
    ours, plain = (_appraise(_recentered(net, cutoff), encoding, points, labels) for net in (model, twin))
    return Tradeoff(plain.accuracy - ours.accuracy, ours, plain)


def _recentered(network: Stack, cutoff: float) -> Stack:
    """Return a copy whose favorable logit is the larger one exactly where the original approves."""
    copy = Stack(network.widths, network.vectors(), torch.device("cpu"))
    copy.biases[-1][:, 1] -= logit(cutoff)
    return copy


def _appraise(network: Stack, encoding: Encoding, points: Array, labels: Indices) -> Appraisal:
    random = np.random.default_rng(0)
    inputs = torch.from_numpy(encoding.inputs(points))
    classes = torch.from_numpy(np.eye(2, dtype=np.float32)[labels])
    margins = network.logits(inputs)[0].diff(dim=0)[0].numpy()
    some = random.permutation(len(points))[:MAX_ROWS]
    rows, truth = inputs[some], classes[some]

    limits = encoding.limits(points[some], inputs.device).holding(torch.from_numpy(encoding.is_one_hot))
    exam = Exam(rows, labels[some], limits, SEARCHES, target=1)
    nearest = exam.recourse(network, COST_THRESHOLD)
    attacked = attacks.pgd(network, rows, truth, ATTACK_RADIUS, random)
    baselines = rows.new_tensor(random.uniform(-1, 1, rows.shape))
    sizes = attacks.attributions(network, rows, truth, baselines).abs().mean(0).numpy()
    return Appraisal(
        accuracy=float(((margins >= 0) == labels).mean()),
        auc=auc(margins, labels),
        attacked_accuracy=attacks.accuracy(network, attacked, truth),
        validity=nearest.validity,
        cost=nearest.cost,
        implausibility=exam.recourse(network, PLAUSIBILITY_THRESHOLD).implausibility,
        frozen_share=float(sizes[encoding.is_frozen].sum() / (sizes.sum() or 1)),
    )
