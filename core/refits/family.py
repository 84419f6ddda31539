"""The interface of a kind of refit: a `Family` fits a table, and gives a `Fit`."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

import numpy as np

from core.arrays import Array
from core.models.formats.builder import GraphBuilder
from core.models.model import Model
from core.refits.loans import PastLoans
from core.refits.plans import Recipe


class Scaling(NamedTuple):
    """The map `slope · total + shift` from a fit's scale to the live model's."""

    slope: float
    shift: float


class Fit(ABC):
    """A fitted model. Its *total* is the favorable outcome's log-odds or, in a forest, its probability."""

    @abstractmethod
    def totals(self, points: Array) -> Array:
        """Return the total at each of `[n, F]` points."""

    @abstractmethod
    def add_to(self, graph: GraphBuilder, scaling: Scaling) -> str:
        """Add the operators that compute the scaled total, and return the name of that `[n, 1]` tensor."""


class Family(ABC):
    """A kind of model, set up to mirror one live model on one table."""

    name: ClassVar[str]
    is_logit: ClassVar[bool] = True
    # True if a fit leaves Python for most of its time, so that several can run side by side in threads.
    uses_threads: ClassVar[bool] = False
    # How many fits of the whole table it takes to average out the randomness of training.
    repeats: ClassVar[int] = 1
    # The sizes of a bootstrap sample that are tried in turn, as shares of the table.
    sample_shares: ClassVar[tuple[float, ...]] = (1.0, 0.5, 0.25)

    def __init__(self, model: Model, loans: PastLoans) -> None:
        self.model, self.loans = model, loans

    @abstractmethod
    def is_own(self) -> bool:
        """Return whether the live model is of this family."""

    @abstractmethod
    def recipes(self) -> Iterator[Recipe]:
        """Yield the settings with which the live model may have been trained."""

    @abstractmethod
    def fit(self, recipe: Recipe, weights: Array, random: np.random.Generator) -> Fit:
        """Fit the table's rows with these weights."""

    def tuned(self, recipe: Recipe, fit: Fit) -> Recipe | None:
        """Return a recipe nearer to the live model's, given its fit of the whole table. None keeps it."""
        return None

    def around_live(self, fit: Fit, recipe: Recipe, scaling: Scaling) -> Fit:
        """Move the fit by what sets the live model apart from a fit of the whole table, if possible."""
        return fit

    def live_totals(self, points: Array) -> Array:
        """Return the live model's totals, or NaN where it gives no score."""
        scores, decision = self.model.predict(points), self.model.decision
        totals = decision.logit(scores) if self.is_logit else decision.probability(scores)
        return np.where(np.isnan(scores), np.nan, totals)
