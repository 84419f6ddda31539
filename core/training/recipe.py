"""How networks are trained. Every field is plain JSON data, so a job can store it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from core.errors import inside, require
from core.features.feature import is_number, require_choice

Objective = Literal["standard", "counterfactual"]
Variation = Literal["weights", "leave_out", "bootstrap"]
Generator = Literal["ecco", "generic"]

MAX_LAYERS = 8
MAX_WIDTH = 1024
MAX_EPOCHS = 10_000
MAX_BATCH_SIZE = 65_536


def _require_count(value: object, most: int, name: str) -> None:
    require(type(value) is int and 1 <= value <= most, name, f"Must be a whole number from 1 to {most}.")


def _require_amounts(settings: object, *names: str) -> None:
    for name in names:
        value = getattr(settings, name)
        require(is_number(value) and value >= 0, name, "Must be a finite number, 0 or more.")


@dataclass(frozen=True)
class LossWeights:
    """The weights λ_div, λ_adv and λ_reg of the counterfactual objective. The cross-entropy has weight 1."""

    divergence: float = 0.5
    adversarial: float = 0.25
    ridge: float = 0.1

    def __post_init__(self) -> None:
        _require_amounts(self, "divergence", "adversarial", "ridge")


@dataclass(frozen=True, kw_only=True)
class Search:
    """The search for counterfactuals inside counterfactual training. Lengths are in the network's units.

    `threshold` is the target's probability at which a search is mature, and `radius` is how far an
    adversarial example may be from its row, in every coordinate.
    """

    generator: Generator = "ecco"
    steps: int = 30
    step_size: float = 0.1
    threshold: float = 0.75
    distance_weight: float = 0.001
    energy_weight: float = 5.0
    radius: float = 0.3

    def __post_init__(self) -> None:
        require_choice(self.generator, Generator, "generator")
        _require_count(self.steps, 1000, "steps")
        _require_amounts(self, "step_size", "distance_weight", "energy_weight", "radius")
        require(0 < self.threshold < 1, "threshold", "Must be between 0 and 1.")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A network's shape and its training. `completed` fills in the fields that are None.

    `variation` is how variants differ besides their initial weights and the order of their rows: not at
    all, by 1% of the rows left out, or by a bootstrap sample. The last four fields are for the
    counterfactual objective: it runs `searches` searches an epoch, after a `burn_in` share of the epochs.
    """

    objective: Objective = "standard"
    variation: Variation = "weights"
    hidden: Sequence[int] | None = None
    epochs: int | None = None
    batch_size: int | None = None
    learning_rate: float = 0.001
    seed: int = 0
    loss_weights: LossWeights = field(default_factory=LossWeights)
    search: Search = field(default_factory=Search)
    searches: int = 5000
    burn_in: float = 0.0

    def __post_init__(self) -> None:
        require_choice(self.objective, Objective, "objective")
        require_choice(self.variation, Variation, "variation")
        require(len(self.hidden or ()) <= MAX_LAYERS, "hidden", f"Give at most {MAX_LAYERS} widths.")
        for layer, width in enumerate(self.hidden or ()):
            _require_count(width, MAX_WIDTH, f"hidden.{layer}")
        for name, most in (("epochs", MAX_EPOCHS), ("batch_size", MAX_BATCH_SIZE), ("searches", 100_000)):
            if getattr(self, name) is not None:
                _require_count(getattr(self, name), most, name)
        require(is_number(self.learning_rate) and self.learning_rate > 0, "learning_rate", "Must be above 0.")
        require(type(self.seed) is int and 0 <= self.seed < 2**63, "seed", "Must be from 0 to 2^63 − 1.")
        require(0 <= self.burn_in < 1, "burn_in", "Must be at least 0 and below 1.")

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Self:
        """Read a recipe as `dataclasses.asdict` writes it.

        A field that is None or left out takes its default.
        """
        given = {name: value for name, value in fields.items() if value is not None}
        for name, kind in (("loss_weights", LossWeights), ("search", Search)):
            with inside(name):
                given[name] = kind(**{k: v for k, v in given.get(name, {}).items() if v is not None})
        return cls(**given)

    def completed(self, rows: int) -> Self:
        """Return the recipe with its open fields set as in the paper of its objective.

        The counterfactual paper's batches of 1,000 split its largest table into 25. Here the batches follow
        the table's size and their number stays, so that a small table still gets enough steps.
        """
        standard = self.objective == "standard"
        return replace(
            self,
            hidden=((128, 128) if standard else (32,)) if self.hidden is None else tuple(self.hidden),
            epochs=self.epochs or (50 if standard else 100),
            batch_size=self.batch_size or (32 if standard else min(max(rows // 25, 32), 5000)),
        )
