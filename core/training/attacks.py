"""Measure how a network's decisions stand up to small changes of its inputs, and which inputs they rest on.

Each function takes a `Stack` of one network, `inputs` of [rows, inputs], and their true classes, one-hot.
"""

import numpy as np
import torch
from torch import Tensor

from core.training.network import Stack

PGD_STEPS = 40
PGD_STEP_SIZE = 0.01
PATH_STEPS = 50


def accuracy(network: Stack, inputs: Tensor, classes: Tensor) -> float:
    return float((network.logits(inputs)[0].max(0).indices == classes.argmax(1)).float().mean())


def fgsm(network: Stack, inputs: Tensor, classes: Tensor, radius: float) -> Tensor:
    """Return the inputs after one step of `radius` along the sign of the cross-entropy's gradient (FGSM)."""
    return inputs + radius * _uphill(network, inputs, classes)


def pgd(
    network: Stack, inputs: Tensor, classes: Tensor, radius: float, random: np.random.Generator
) -> Tensor:
    """Return the inputs after an attack by projected gradient descent (PGD) within `radius`."""
    offsets = inputs.new_tensor(random.uniform(-radius, radius, inputs.shape))
    for _ in range(PGD_STEPS):
        offsets.add_(_uphill(network, inputs + offsets, classes), alpha=PGD_STEP_SIZE).clamp_(-radius, radius)
    return inputs + offsets


def _uphill(network: Stack, inputs: Tensor, classes: Tensor) -> Tensor:
    """Return the sign of the cross-entropy's gradient with respect to the inputs.

    The gradient by the logits, p − y, is (1 − p_y) times the slope below. Leaving that factor out keeps a
    confident score from rounding the gradient to 0.
    """
    activations = network.forward(inputs[None])
    others = activations[-1].masked_fill(classes.T.bool(), -torch.inf).softmax(1)
    return network.input_gradient(activations, others - classes.T)[0].sign_()


def attributions(network: Stack, inputs: Tensor, classes: Tensor, baselines: Tensor) -> Tensor:
    """Return the integrated gradients of each row's own logit less its mean logit, by input."""
    slope = (classes - 1 / classes.shape[1]).T[None]
    total = torch.zeros_like(inputs)
    for step in range(PATH_STEPS):
        activations = network.forward(baselines.lerp(inputs, (step + 0.5) / PATH_STEPS)[None])
        total += network.input_gradient(activations, slope)[0]
    return total * (inputs - baselines) / PATH_STEPS
