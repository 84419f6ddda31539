"""Train many networks at once, a few epochs at a time."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding
from torch.optim.adam import adam

from core.arrays import Indices, Mask
from core.errors import InputError, require
from core.training.attacks import fgsm
from core.training.checkpoint import Checkpoint
from core.training.generator import Limits, draw_members, draw_targets, find, make_tuples
from core.training.network import Floats, Stack, initial_parameters
from core.training.objective import Batch, Tuples
from core.training.recipe import Recipe

# A group of networks may work on this many floats in one step: a processor's cache, or a part of a GPU.
_CPU_FLOATS = 1_500_000
_GPU_FLOATS = 250_000_000
# A cross-entropy or a gap in energy beyond this means that training has diverged. Healthy values are near 1.
_RUNAWAY = 100
_PROBE_ROWS = 256
# Calling torch for one step takes as long as this many floating-point operations.
_STEP_OVERHEAD = 10_000_000


class Trainer:
    """Trains numbered networks on one table of encoded `inputs`, [rows, inputs], with `labels` from 0 up.

    A network depends on the recipe and on its own number, and not on those that it is trained with. Number 0
    is the base model, which sees every row. The counterfactual objective needs `limits`, on `device`.

    The paper's adversarial examples are iterates of its searches, so they harden a network only along the
    moves that the limits allow, and a lender freezes most features. With `attackable`, a mask shaped like
    `inputs`, they are made by one FGSM step in the marked values instead.
    """

    def __init__(
        self,
        inputs: Floats,
        labels: Indices,
        recipe: Recipe,
        device: torch.device,
        limits: Limits | None = None,
        attackable: Mask | None = None,
    ) -> None:
        counts = np.bincount(labels)
        require(
            len(counts) > 1 and counts.all(), "label", "Training needs rows of each of two or more classes."
        )
        require(limits or recipe.objective == "standard", "objective", "It needs the features' limits.")
        self.recipe = recipe = recipe.completed(len(inputs))
        assert recipe.hidden is not None and recipe.epochs and recipe.batch_size
        self.epochs, self.batch_size = recipe.epochs, recipe.batch_size
        self.widths = (inputs.shape[1], *recipe.hidden, len(counts))
        self.parameters = sum((entering + 1) * units for entering, units in pairwise(self.widths))
        self.device = device
        self.labels = labels
        self.limits = limits if recipe.objective == "counterfactual" else None
        self.attackable = None if attackable is None else torch.as_tensor(attackable, device=device)
        self.inputs = torch.as_tensor(inputs, dtype=torch.float32, device=device).contiguous()
        self.one_hot = torch.eye(len(counts), device=device)
        self.classes = self.one_hot[self._tensor(labels)]

    @property
    def group_size(self) -> int:
        """How many networks are best trained at once."""
        floats = 4 * self.parameters + 2 * min(self.batch_size, len(self.labels)) * sum(self.widths)
        return max((_CPU_FLOATS if self.device.type == "cpu" else _GPU_FLOATS) // floats, 1)

    def operations(self, networks: int) -> float:
        """Estimate the time of an epoch of that many networks, counted in floating-point operations."""
        rows = len(self.labels)
        steps = math.ceil(rows / self.batch_size)
        each = self.parameters * (6 * rows + 60 * steps)
        if self.limits:
            per_search = 4 * self.parameters + 100 * sum(self.widths)
            each += self.recipe.search.steps * (min(self.recipe.searches, rows) * per_search + _STEP_OVERHEAD)
        return steps * _STEP_OVERHEAD + networks * each

    def start(self, numbers: Sequence[int]) -> Checkpoint:
        parameters = np.stack(
            [initial_parameters(self.widths, self._random(number, 0)) for number in numbers]
        )
        return Checkpoint(tuple(numbers), 0, np.stack([parameters, *[np.zeros_like(parameters)] * 2]))

    def advance(self, checkpoint: Checkpoint, epochs: int) -> Checkpoint:
        """Train for that many more epochs, or up to the last one. `checkpoint` is left as it is."""
        end = min(checkpoint.epoch + epochs, self.epochs)
        values = checkpoint.values.copy()
        with torch.no_grad(), _denormals_flushed():
            for group in self._groups(checkpoint):
                numbers = [checkpoint.numbers[index] for index in group]
                values[:, group] = self._train(numbers, values[:, group], range(checkpoint.epoch, end))
        return Checkpoint(checkpoint.numbers, end, values)

    def train(self, numbers: Sequence[int]) -> Checkpoint:
        return self.advance(self.start(numbers), self.epochs)

    def networks(self, checkpoint: Checkpoint) -> Stack:
        return Stack(self.widths, checkpoint.values[0], self.device)

    def rows(self, number: int) -> Indices:
        """Return the rows that a network learns from. One row of each class is always among them."""
        count = len(self.labels)
        if number == 0 or self.recipe.variation == "weights":
            return np.arange(count)
        random = self._random(number, 1)
        shuffled = random.permutation(count)
        _, firsts = np.unique(self.labels[shuffled], return_index=True)
        if self.recipe.variation == "bootstrap":
            return np.concatenate([shuffled[firsts], random.integers(count, size=count - len(firsts))])
        return np.concatenate([shuffled[firsts], np.delete(shuffled, firsts)[math.ceil(count / 100) :]])

    def _random(self, number: int, *purpose: int) -> np.random.Generator:
        return np.random.default_rng(np.random.SeedSequence(self.recipe.seed, spawn_key=(number, *purpose)))

    def _tensor(self, indices: Indices) -> Tensor:
        return torch.as_tensor(indices, dtype=torch.int64, device=self.device)

    def _groups(self, checkpoint: Checkpoint) -> Iterator[Indices]:
        """Yield the groups of networks to train together.

        All networks of a group learn from equally many rows.
        """
        fewer_rows = (np.array(checkpoint.numbers) > 0) & (self.recipe.variation == "leave_out")
        for alike in (np.flatnonzero(fewer_rows), np.flatnonzero(~fewer_rows)):
            if len(alike):
                yield from np.array_split(alike, math.ceil(len(alike) / self.group_size))

    def _train(self, numbers: Sequence[int], values: Floats, epochs: range) -> Floats:
        rows = [self.rows(number) for number in numbers]
        steps = math.ceil(len(rows[0]) / self.batch_size)
        optimizer = _Optimizer([Stack(self.widths, part, self.device) for part in values], self.recipe)
        optimizer.steps.fill_(epochs.start * steps)
        for epoch in epochs:
            randoms = [self._random(number, 2, epoch) for number in numbers]
            orders = [random.permutation(own) for random, own in zip(randoms, rows, strict=True)]
            tuples = None
            if self.limits and epoch >= round(self.recipe.burn_in * self.epochs):
                count = min(max(self.recipe.searches, steps), len(rows[0]))
                each = [self._tuples(optimizer.stack[i], rows[i], count, r) for i, r in enumerate(randoms)]
                tuples = Tuples(*map(torch.stack, zip(*each, strict=True)))
            order = self._tensor(np.stack(orders))
            for batch in self._batches(order, tuples):
                optimizer.step(batch)
            some = tuples and Tuples(*(part[:, :_PROBE_ROWS] for part in tuples))
            self._check(optimizer, self._batch(order[:, :_PROBE_ROWS], some), epoch)
        return np.stack([part.vectors() for part in optimizer.state])

    def _batch(self, rows: Tensor, tuples: Tuples | None) -> Batch:
        return Batch(embedding(rows, self.inputs), embedding(rows, self.classes), tuples)

    def _batches(self, order: Tensor, tuples: Tuples | None) -> Iterator[Batch]:
        """Yield an epoch's batches. Each gets an equal share of the tuples, whichever rows it has."""
        batches = order.split(self.batch_size, dim=1)
        shares = zip(*(part.tensor_split(len(batches), dim=1) for part in tuples or ()), strict=True)
        for rows in batches:
            yield self._batch(rows, tuples and Tuples(*next(shares)))

    def _tuples(self, network: Stack, rows: Indices, count: int, random: np.random.Generator) -> Tuples:
        assert self.limits
        chosen = self._tensor(random.choice(rows, count, replace=False))
        starts, limits = self.inputs[chosen], self.limits.of(chosen)
        predicted = network.logits(starts)[0].max(0).indices.cpu().numpy()
        wanted = draw_targets(predicted, self.widths[-1], random)
        real = self.inputs[self._tensor(rows[draw_members(self.labels[rows], wanted, random)])]
        targets = self.one_hot[self._tensor(wanted)]
        found = find(network, starts, targets, limits, self.recipe.search)
        tuples = make_tuples(found, real, targets, self.classes[chosen], limits)
        if self.attackable is None:
            return tuples
        attacked = fgsm(network, starts, tuples.truth, self.recipe.search.radius)
        return tuples._replace(adversarial=attacked.where(self.attackable[chosen], starts))

    def _check(self, optimizer: "_Optimizer", probe: Batch, epoch: int) -> None:
        terms = probe.terms(optimizer.stack.forward(probe.inputs())[-1])
        sizes = {name: term.sqrt() if name == "ridge" else term.abs() for name, term in terms.items()}
        causes = [f"its {name} term ran away" for name, size in sizes.items() if not size.max() < _RUNAWAY]
        if not all(part.flat.isfinite().all() for part in optimizer.state):
            causes = ["its gradient overflowed"]
        if causes:
            message = f"The loss diverged in epoch {epoch + 1}: {causes[0]}."
            if probe.tuples:
                advice = "Raise the ridge weight, or lower the others."
                raise InputError("loss_weights", f"{message} {advice}")
            raise InputError("learning_rate", f"{message} Lower the learning rate.")


class _Optimizer:
    """Adam on a whole stack, in one fused pass. `state` is the parameters and the two moments."""

    def __init__(self, state: Sequence[Stack], recipe: Recipe) -> None:
        self.state, self.recipe = state, recipe
        self.stack = state[0]
        self.gradient = Stack(self.stack.widths, self.stack.vectors(), self.stack.flat.device)
        self.steps = self.stack.flat.new_zeros(())

    def step(self, batch: Batch) -> None:
        activations = self.stack.forward(batch.inputs())
        self.stack.backward(
            activations, batch.slope(activations[-1], self.recipe.loss_weights), self.gradient
        )
        parameters, means, squares = ([part.flat] for part in self.state)
        adam(
            *(parameters, [self.gradient.flat], means, squares, [], [self.steps]),
            fused=True,
            lr=self.recipe.learning_rate,
            beta1=0.9,
            beta2=0.999,
            eps=1e-8,
            weight_decay=0.0,
            amsgrad=False,
            maximize=False,
        )


@contextmanager
def _denormals_flushed() -> Iterator[None]:
    """Treat denormal numbers as 0 within the block.

    Adam's moments of a dead unit decay into such numbers, on which many processors are far slower.
    """
    was_flushing = bool(torch.tensor(1e-30, device="cpu") * 1e-10 == 0)
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
