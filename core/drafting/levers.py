"""The features that sample advice leans on most, so that a reviewer sees an absurd one first."""

import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

from core.answers import Answer
from core.arrays import Array
from core.errors import InputError
from core.explainer import Explainer
from core.explanation.movement import Movement, movement_of
from core.explanation.reference import Reference
from core.features.feature import Feature
from core.models.model import Model
from core.settings import Settings

APPLICANTS = 20
# A rougher risk than a request's keeps a draft quick, and no applicant is begun after so much CPU time. A
# search has no deadline, since a busy machine would then seem to leave applicants without advice.
SAMPLES, CPU_SECONDS = 128, 10
MOST_LEVERS = 10


@dataclass(frozen=True)
class Lever:
    """A feature, the `share` of the sample's plans that change it, and the way that it most often goes."""

    feature: str
    share: float
    direction: Movement


def sample_advice(model: Model, points: Array, defaults: Mapping[str, Any]) -> list[Answer]:
    """The answers for the first few declined applicants among `points`."""
    try:
        risk = Reference(model, points).defaults()
    except InputError:
        # Too few are approved to derive σ and τ from, so the closest approved point has to do.
        risk = {"tau": 1}
    rough = {"samples": SAMPLES, "timeout_ms": None, "include_reasons": False}
    return advise_declined(Explainer(model), model, points, Settings.from_json({**defaults, **risk, **rough}))


def advise_declined(explainer: Explainer, model: Model, points: Array, settings: Settings) -> list[Answer]:
    """Return the answers for as many of the first declined `points` as there is time for."""
    declined = points[~model.decision.approves(model.predict(points), points)][:APPLICANTS]
    until = time.thread_time() + CPU_SECONDS
    in_time = takewhile(lambda _: time.thread_time() < until, declined)
    answers = [explainer.explain_batch([model.schema.row(point)], settings)[0] for point in in_time]
    return [answer for answer in answers if isinstance(answer, Answer)]


def levers_of(answers: Sequence[Answer], features: Sequence[Feature]) -> list[Lever]:
    """The most used features first. Those that only age come last, since they ask nothing of anyone."""
    by_name = {feature.name: feature for feature in features}
    plans = [answer.changes for answer in answers if answer.changes]
    movements: dict[str, Counter[Movement]] = defaultdict(Counter)
    for change in (change for plan in plans for change in plan if not change.follows):
        movements[change.feature][movement_of(by_name[change.feature], change)] += 1
    levers = [
        Lever(name, round(counts.total() / len(plans), 2), counts.most_common(1)[0][0])
        for name, counts in movements.items()
    ]
    return sorted(levers, key=lambda lever: (lever.direction == "wait", -lever.share))[:MOST_LEVERS]
