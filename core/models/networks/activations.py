"""The operators of a network that are not affine, each with its derivative.

`forward(*operands, **attributes)` gives the output, and `backward(gradient, output, *operands, **attributes)`
gives the gradient by the first operand and, where it may vary too, the second. They are written out because
autograd's bookkeeping costs more than the arithmetic at these sizes.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as nn


class Activation(NamedTuple):
    forward: Callable[..., Tensor]
    backward: Callable[..., tuple[Tensor, ...]]
    # Given the attributes, this returns a bound on the slope with respect to the first operand.
    slope: Callable[..., float] = lambda **_: math.inf


def _selu(x: Tensor, alpha: float = 1.6732632, gamma: float = 1.050701) -> Tensor:
    return gamma * nn.elu(x, alpha)


def _selu_backward(
    g: Tensor, y: Tensor, x: Tensor, alpha: float = 1.6732632, gamma: float = 1.050701
) -> tuple[Tensor]:
    return (g * torch.where(x > 0, gamma, y + alpha * gamma),)


def _gelu_backward(g: Tensor, y: Tensor, x: Tensor, **_: bytes) -> tuple[Tensor]:
    """Use the exact function's slope, which is within 0.001 of that of its tanh approximation."""
    return (g * (torch.special.ndtr(x) + x * (-x * x / 2).exp() / math.sqrt(2 * math.pi)),)


def _layer_norm(
    x: Tensor, scale: Tensor, shift: Tensor | float = 0, epsilon: float = 1e-5, **_: int
) -> Tensor:
    return nn.layer_norm(x, x.shape[-1:], eps=epsilon) * scale + shift


def _layer_norm_backward(
    g: Tensor, y: Tensor, x: Tensor, scale: Tensor, shift: Tensor | float = 0, epsilon: float = 1e-5, **_: int
) -> tuple[Tensor]:
    unit, g = nn.layer_norm(x, x.shape[-1:], eps=epsilon), g * scale
    centered = g - g.mean(-1, keepdim=True) - unit * (g * unit).mean(-1, keepdim=True)
    return (centered * (x.var(-1, keepdim=True, correction=0) + epsilon).rsqrt(),)


def _choice_backward(g: Tensor, y: Tensor, first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    return g * (y == first), g * (y != first)


ACTIVATIONS = {
    # ReLU works in place, since nothing else reads its operand and its derivative needs only its output.
    "Relu": Activation(torch.relu_, lambda g, y, x: (y.sign().mul_(g),), lambda: 1),
    "Tanh": Activation(torch.tanh, lambda g, y, x: (g * (1 - y * y),), lambda: 1),
    "Sigmoid": Activation(torch.sigmoid, lambda g, y, x: (g * (y - y * y),), lambda: 0.25),
    "LeakyRelu": Activation(
        lambda x, alpha=0.01: nn.leaky_relu(x, alpha),
        lambda g, y, x, alpha=0.01: (torch.where(x > 0, g, g * alpha),),
        lambda alpha=0.01: max(1, abs(alpha)),
    ),
    "Elu": Activation(
        lambda x, alpha=1.0: nn.elu(x, alpha),
        lambda g, y, x, alpha=1.0: (torch.where(x > 0, g, g * (y + alpha)),),
        lambda alpha=1.0: max(1, abs(alpha)),
    ),
    "Selu": Activation(_selu, _selu_backward, lambda alpha=1.6732632, gamma=1.050701: gamma * max(1, alpha)),
    "Gelu": Activation(
        lambda x, approximate=b"none": nn.gelu(x, approximate=approximate.decode()),
        _gelu_backward,
        lambda **_: 1.13,
    ),
    "Softplus": Activation(nn.softplus, lambda g, y, x: (g * x.sigmoid(),), lambda: 1),
    "Softsign": Activation(nn.softsign, lambda g, y, x: (g / (1 + x.abs()) ** 2,), lambda: 1),
    "Erf": Activation(
        torch.erf, lambda g, y, x: (g * (-x * x).exp() * (2 / math.sqrt(math.pi)),), lambda: 1.13
    ),
    "Abs": Activation(torch.abs, lambda g, y, x: (g * x.sign(),), lambda: 1),
    "Exp": Activation(torch.exp, lambda g, y, x: (g * y,)),
    "Log": Activation(torch.log, lambda g, y, x: (g / x,)),
    "Sqrt": Activation(torch.sqrt, lambda g, y, x: (g / (2 * y),)),
    "Reciprocal": Activation(torch.reciprocal, lambda g, y, x: (-g * y * y,)),
    "Pow": Activation(torch.pow, lambda g, y, x, power: (g * power * x ** (power - 1),)),
    "Clip": Activation(torch.clamp, lambda g, y, x, *ends, **_: (g * (y == x),), lambda **_: 1),
    "PRelu": Activation(
        lambda x, alpha: torch.where(x > 0, x, x * alpha),
        lambda g, y, x, alpha: (torch.where(x > 0, g, g * alpha),),
    ),
    "Max": Activation(torch.maximum, _choice_backward, lambda: 1),
    "Min": Activation(torch.minimum, _choice_backward, lambda: 1),
    "Mul": Activation(torch.mul, lambda g, y, a, b: (g * b, g * a)),
    "Div": Activation(torch.div, lambda g, y, a, b: (g / b, -g * y / b)),
    "LayerNormalization": Activation(_layer_norm, _layer_norm_backward),
    "LogSumExp": Activation(
        lambda x: x.logsumexp(-1, keepdim=True), lambda g, y, x: (g * (x - y).exp(),), lambda: 1
    ),
}
