"""Ask a challenger whether plans make applicants safer, or only give them a better score.

A search finds whatever the live model rewards, its quirks included. The challenger is another kind of model,
fitted on the outcomes in the report's table, and it took no part in the search. What it confirms is an
association in past loans. That does not show that taking a step causes fewer defaults.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from scipy.special import expit, stdtrit

from core.answers import Range
from core.arrays import Array, Mask
from core.explanation.movement import Movement
from core.features.schema import Schema
from core.refits.logistic import fit_logistic
from core.reports.estimates import TAIL
from core.reports.groups import FEWEST
from core.reports.outcomes import Outcome

if TYPE_CHECKING:
    from core.models.model import Model

Kind = Literal["logistic_regression", "boosted_trees"]

# The challenger is fitted so many times, each time without one part of the table.
FOLDS = 5
# It needs so many good loans, and as many bad ones.
FEWEST_LOANS = 30
# A step's gain is confirmed only if the challenger sees at least this share of it.
LEAST_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class Fall:
    """The mean fall in the chance of default over so many `plans`, by the live model and by the challenger.

    It is `confirmed` if the challenger's interval lies above 0, and it sees at least a quarter of the fall.
    """

    plans: int
    model_fall: float
    challenger_fall: float
    challenger_fall_interval: Range
    confirmed: bool


@dataclass(frozen=True, kw_only=True)
class StepFall(Fall):
    """The fall that one step gives: that from the plan without it to the whole plan."""

    feature: str
    direction: Movement


@dataclass(frozen=True, kw_only=True)
class Challenge(Fall):
    """What a challenger, fitted on the `label` of so many `loans`, says of the plans and of their `steps`.

    `auc` is how well it ranks loans that it was not fitted on. All of this shows association, and not cause.
    """

    kind: Kind
    label: str
    loans: int
    auc: float
    steps: list[StepFall]


class Challenger:
    """A model of the chance of default, fitted on `[n, F]` points, of another kind than the live `model`."""

    def __init__(self, model: "Model", points: Array, is_bad: Mask, show_life: Callable[[], None]) -> None:
        from sklearn.metrics import roc_auc_score
        from sklearn.model_selection import StratifiedKFold

        self._model, self._loans = model, len(points)
        # A scorecard is held as trees, and is a sum of one term for each feature.
        is_trees = model.has_trees and not model.decision.points
        self._kind: Kind = "logistic_regression" if is_trees else "boosted_trees"
        inputs, held_out, self._fits = readable_inputs(model.schema, points), np.empty(len(points)), []
        for fitted, tested in StratifiedKFold(FOLDS, shuffle=True, random_state=0).split(inputs, is_bad):
            self._fits.append(self._new_classifier(len(fitted)).fit(inputs[fitted], is_bad[fitted]))
            held_out[tested] = self._fits[-1].predict_proba(inputs[tested])[:, 1]
            show_life()
        self._auc = float(roc_auc_score(is_bad, held_out))
        # Points are no chances, so they are turned into chances by the same outcomes.
        self._slope, self._shift = -1.0, 0.0
        if model.decision.points:
            logits = model.decision.logit(scores := model.predict(points))
            is_scored = (~np.isnan(scores)).astype(float)
            self._slope, self._shift = fit_logistic(logits[:, None], is_bad, is_scored, 1e-3)

    def judge(self, outcomes: Sequence[Outcome], label: str) -> Challenge | None:
        """Return the figures of the outcomes that have a plan's rows, unless they are too few to show."""
        schema, whole = self._model.schema, []
        by_step: dict[tuple[str, Movement], list[tuple[Array, Array, float]]] = defaultdict(list)
        for outcome in (each for each in outcomes if each.plan):
            assert outcome.plan
            own, goal = schema.point(outcome.plan.input), schema.point(outcome.plan.counterfactual)
            whole.append((own, goal, outcome.weight))
            for name, direction in outcome.plan.steps:
                without = np.where(np.arange(len(goal)) == schema.columns[name], own, goal)
                by_step[name, direction].append((schema.follow(without, own), goal, outcome.weight))
        if len(whole) < FEWEST:
            return None
        steps = [
            StepFall(feature=name, direction=direction, **self._fall(moves))
            for (name, direction), moves in sorted(by_step.items(), key=lambda item: (-len(item[1]), item[0]))
            if len(moves) >= FEWEST
        ]
        about: dict[str, Any] = {"kind": self._kind, "label": label, "loans": self._loans, "auc": self._auc}
        return Challenge(**about, steps=steps, **self._fall(whole))

    def _fall(self, moves: Sequence[tuple[Array, Array, float]]) -> dict[str, Any]:
        """Return the fields of a `Fall`. Its interval is the jackknife's, over the fits."""
        starts, ends, weights = (np.array(part) for part in zip(*moves, strict=True))
        both, model = np.concatenate([starts, ends]), self._model

        def mean_fall(chances: Array) -> float:
            return float(np.average(chances[: len(moves)] - chances[len(moves) :], weights=weights))

        by_model = mean_fall(expit(self._slope * model.decision.logit(model.predict(both)) + self._shift))
        inputs = readable_inputs(model.schema, both)
        falls = np.array([mean_fall(fit.predict_proba(inputs)[:, 1]) for fit in self._fits])
        fall, width = float(falls.mean()), float(-stdtrit(FOLDS - 1, TAIL) * falls.std() * (FOLDS - 1) ** 0.5)
        return {
            "plans": len(moves),
            "model_fall": by_model,
            "challenger_fall": fall,
            "challenger_fall_interval": Range(fall - width, fall + width),
            "confirmed": fall - width > 0 and fall >= LEAST_SHARE * by_model,
        }

    def _new_classifier(self, loans: int) -> Any:
        from sklearn.compose import make_column_transformer
        from sklearn.ensemble import HistGradientBoostingClassifier
        from sklearn.impute import SimpleImputer
        from sklearn.linear_model import LogisticRegression
        from sklearn.pipeline import make_pipeline
        from sklearn.preprocessing import OneHotEncoder, QuantileTransformer, StandardScaler

        # Ranks keep a long tail, such as that of incomes, from deciding a straight line.
        numbers = make_pipeline(
            SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True),
            QuantileTransformer(n_quantiles=min(loans, 200), subsample=None),
            StandardScaler(),
        )
        levels = OneHotEncoder(handle_unknown="ignore", max_categories=30, sparse_output=False)
        schema = self._model.schema
        is_category = schema.is_category[[feature.model_input for feature in schema.features]]
        encoder = make_column_transformer((levels, is_category), (numbers, ~is_category))
        if self._kind == "logistic_regression":
            return make_pipeline(encoder, LogisticRegression(C=0.1, max_iter=1000))
        trees = HistGradientBoostingClassifier(
            max_iter=60, max_depth=3, min_samples_leaf=30, early_stopping=False, random_state=0
        )
        return make_pipeline(encoder, trees)


def readable_inputs(schema: Schema, points: Array) -> Array:
    """Return the model's inputs at `[n, F]` points, with NaN in place of a number that is only a code."""
    known = np.where(schema.is_unknown(points) & ~schema.is_category, np.nan, points)
    return known[:, [feature.model_input for feature in schema.features]]
