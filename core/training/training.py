"""Turn examples into model files and their metrics, in chunks that any process can run and repeat."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from core.arrays import Array
from core.decision import Decision
from core.errors import require
from core.models.model import Model
from core.training.checkpoint import Checkpoint
from core.training.encoding import Encoding
from core.training.examples import Examples
from core.training.export import export
from core.training.labels import hold_out
from core.training.metrics import Metrics, auc, measure
from core.training.network import Stack
from core.training.recipe import Recipe
from core.training.tradeoff import Tradeoff, compare
from core.training.trainer import Trainer

TEST_SHARE = 0.2
MAX_VARIANTS = 200
MAX_PARAMETERS = 50_000_000
# If the live model's AUC on the examples is below this, it was made for the opposite outcome.
REVERSED_AUC = 0.35
# One chunk has this many floating-point operations, which is a few seconds of one core or of a GPU.
_CPU_OPERATIONS = 2e11
_GPU_OPERATIONS = 4e12


@dataclass(frozen=True)
class Chunk:
    """A piece of work: train one part's networks up to `epoch`.

    A *part* is a group of networks that are trained together. Parts are independent of each other, and the
    chunks of one part run in order.
    """

    part: int
    numbers: Sequence[int]
    epoch: int
    twin: bool = False


@dataclass(frozen=True)
class Trained:
    """The result of a training: ONNX `files` by network number.

    Only a new counterfactual model has a `tradeoff`.

    `declined_row` numbers the file's held-out row that the live model declines most narrowly, if any.
    """

    files: dict[int, bytes]
    metrics: Metrics
    tradeoff: Tradeoff | None
    declined_row: int | None


class Training:
    """The training of the networks with these `numbers`.

    Number 0 is a new model's base, and others are variants.

    The split and every network follow from the examples and the recipe, so a `Training` may be made anew for
    each chunk, and variants added later are the ones that a larger first training would have given.
    """

    def __init__(
        self, examples: Examples, recipe: Recipe, numbers: Sequence[int], device: torch.device | str = "cpu"
    ) -> None:
        few = 0 < len(numbers) <= MAX_VARIANTS + (0 in numbers)
        require(few, "variants", f"Train at least one network, and at most {MAX_VARIANTS} variants at once.")
        self.examples, self.numbers, self.device = examples, tuple(numbers), torch.device(device)
        self._train_rows, self._test_rows = hold_out(examples.labels, TEST_SHARE, recipe.seed)
        self.recipe = recipe.completed(len(self._train_rows))
        counterfactual = recipe.objective == "counterfactual"
        self._has_twin = counterfactual and 0 in numbers

        points = examples.points[self._train_rows]
        self._encoding = Encoding.fit(examples.schema, points, "standard" if counterfactual else "range")
        self._inputs = self._encoding.inputs(points)
        limits = self._encoding.limits(points, self.device) if counterfactual else None
        attackable = self._encoding.is_known_number(points) if counterfactual else None
        labels = examples.labels[self._train_rows]
        self._trainer = Trainer(self._inputs, labels, self.recipe, self.device, limits, attackable)
        total = self._trainer.parameters * len(numbers)
        too_large = f"The networks have {total:,} parameters in all, and the limit is {MAX_PARAMETERS:,}."
        require(total <= MAX_PARAMETERS, "hidden", f"{too_large} Make them smaller, or train fewer variants.")

    @cached_property
    def held_out(self) -> Array:
        """The points that no network learns from."""
        return self.examples.points[self._test_rows]

    @cached_property
    def _twin_trainer(self) -> Trainer:
        """The trainer of the twin, which differs only in using the plain cross-entropy."""
        recipe = replace(self.recipe, objective="standard")
        return Trainer(self._inputs, self._trainer.labels, recipe, self.device)

    def chunks(self) -> list[Chunk]:
        """Return all of the work, in pieces of about the same size."""
        parts = np.array_split(self.numbers, math.ceil(len(self.numbers) / self._trainer.group_size))
        chunks = [
            Chunk(part, numbers.tolist(), epoch)
            for part, numbers in enumerate(parts)
            for epoch in self._stops(self._trainer, len(numbers))
        ]
        twin_stops = self._stops(self._twin_trainer, 1) if self._has_twin else ()
        return chunks + [Chunk(len(parts), [0], epoch, twin=True) for epoch in twin_stops]

    def _stops(self, trainer: Trainer, networks: int) -> Iterator[int]:
        budget = _CPU_OPERATIONS if self.device.type == "cpu" else _GPU_OPERATIONS
        count = min(math.ceil(trainer.epochs * trainer.operations(networks) / budget), trainer.epochs)
        return (trainer.epochs * (stop + 1) // count for stop in range(count))

    def run(self, chunk: Chunk, checkpoint: bytes | None) -> bytes:
        """Run a chunk on its part's latest checkpoint, and return the next.

        A chunk that is done changes nothing.
        """
        trainer = self._twin_trainer if chunk.twin else self._trainer
        state = Checkpoint.from_bytes(checkpoint) if checkpoint else trainer.start(chunk.numbers)
        return trainer.advance(state, max(chunk.epoch - state.epoch, 0)).to_bytes()

    def finish(self, checkpoints: Sequence[bytes], cutoff: float = 0.5) -> Trained:
        """Return a new model, from the last checkpoint of each part in order.

        Its `favorable_class` is "1".
        """
        networks, twin = self._networks(checkpoints)
        files = {number: export(network, self._encoding) for number, network in networks.items()}
        scores = [self._scores(Model(file, self.examples.schema, "1", cutoff)) for file in files.values()]
        points, labels = self.held_out, self.examples.labels[self._test_rows]
        tradeoff = compare(networks[0], twin, self._encoding, points, labels, cutoff) if twin else None
        return self._trained(files, scores, cutoff, tradeoff)

    def require_same_outcome(self, live: Model) -> None:
        """Refuse labels that are the opposite of the live model's, which would reverse its advice."""
        ranking = auc(self._scores(live), self.examples.labels[self._test_rows])
        message = (
            f"The live model gives lower scores to the rows of this class (AUC {ranking:.2f}), so these "
            "variants would approve whom it declines. Name the label's other class, or another label."
        )
        require(ranking >= REVERSED_AUC, "favorable_class", message)

    def finish_variants(self, checkpoints: Sequence[bytes], live: Model, favorable_class: str) -> Trained:
        """Return variants that fit an existing model, with their metrics measured against it."""
        files = {
            number: export(network, self._encoding, favorable_class, live.output)
            for number, network in self._networks(checkpoints)[0].items()
        }
        variants = (Model(f, live.schema, favorable_class, live.cutoff, live.output) for f in files.values())
        return self._trained(files, [self._scores(live), *map(self._scores, variants)], live.cutoff, None)

    def _networks(self, checkpoints: Sequence[bytes]) -> tuple[dict[int, Stack], Stack | None]:
        numbers: list[int] = []
        networks: list[Stack] = []
        for state in map(Checkpoint.from_bytes, checkpoints):
            stack = self._trainer.networks(state)
            networks += [stack[index] for index in range(len(stack))]
            numbers += state.numbers if state.epoch == self._trainer.epochs else ()
        if numbers != [*self.numbers, *[0] * self._has_twin]:
            raise RuntimeError("A training finishes with the last checkpoint of every part, in order.")
        twin = networks.pop() if self._has_twin else None
        return dict(zip(self.numbers, networks, strict=True)), twin

    def _scores(self, model: Model) -> Array:
        """Return the model's probabilities on the held-out rows.

        A row that gets no score counts as declined.
        """
        return np.nan_to_num(model.probability(self.held_out))

    def _trained(
        self, files: dict[int, bytes], scores: Sequence[Array], cutoff: float, tradeoff: Tradeoff | None
    ) -> Trained:
        metrics = measure(np.array(scores), self.examples.labels[self._test_rows], cutoff)
        is_declined = ~Decision(cutoff).passes(scores[0])
        nearest = int(np.where(is_declined, scores[0], -1).argmax())
        declined = self.examples.row_number(self._test_rows[nearest]) if is_declined[nearest] else None
        return Trained(files, metrics, tradeoff, declined)
