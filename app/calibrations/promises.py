"""Turn a `target_validity` into a τ and a promise, with the model's calibrations."""

import json
import math
import shlex
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from app.calibrations.terms import MATCHED_SETTINGS, limits_of, stored_terms, terms_of
from app.settings.defaults import differences
from core.answers import ENGINE_VERSION, Notice
from core.calibration.bounds import applicants_needed, judges_needed
from core.calibration.curve import best_validity, choose
from core.settings import Settings
from model_store.encoding import decode
from model_store.errors import Conflict
from model_store.formats import NOT_COVERED, Findings, Target
from model_store.models import StoredCalibration, StoredModel
from model_store.variants import snapshot_of


class Coverage(NamedTuple):
    """A request's settings that a calibration did not measure, and the one lock that it freezes."""

    uncovered: list[str]
    lock: str | None


def find_target(
    model: StoredModel,
    settings: Settings,
    validity: float,
    variant: str | None = None,
    chosen_id: str | None = None,
) -> Target:
    """Find the τ that reaches a validity, by a matching calibration that is large enough.

    Calibrations that can give this request a promise come first. Among those, the one with `chosen_id`
    decides, and otherwise the newest.
    """
    terms = terms_of(snapshot_of(model, hedged=True, variant=variant), model.revision, settings)
    if not (matching := [each for each in model.calibrations if stored_terms(each) == terms]):
        raise Conflict("no_calibration", _what_to_run(model, terms, variant), "target_validity")
    coverage = {each.id: _coverage(model, each, settings) for each in matching}
    matching.sort(
        key=lambda each: (
            each.engine_version != ENGINE_VERSION,
            bool(coverage[each.id].uncovered),
            each.id != chosen_id,
        )
    )
    large_enough = (each for each in matching if not _shortages(findings_of(each), validity))
    calibration = next(large_enough, matching[0])
    findings, (uncovered, lock) = findings_of(calibration), coverage[calibration.id]
    if (point := choose(findings.points, validity)) is None:
        message = f"Calibration {calibration.id} {what_it_can_promise(findings, validity)}"
        raise Conflict(
            "target_out_of_reach", f"{message} Ask for less, or calibrate again.", "target_validity"
        )
    cause = None
    if uncovered:
        cause = f"the calibration did not measure this request's {' and '.join(uncovered)}"
    elif lock and (locked := choose(findings.locks[lock], validity)):
        point = locked
    elif lock:
        cause = f"the calibration did not reach this validity with {lock} frozen"
    message = f"This answer has the tau of calibration {calibration.id}, but no promise, since {cause}."
    caveat = Notice(NOT_COVERED, message) if cause else None
    return Target(
        validity,
        point.tau,
        calibration.id,
        caveat,
        calibration.engine_version,
        calibration.basis,
        findings.retrain_on,
        point.robust_share,
    )


def findings_of(calibration: StoredCalibration) -> Findings:
    return _decoded(calibration.findings)


@lru_cache(maxsize=256)
def _decoded(findings: str) -> Findings:
    return decode(Findings, findings)


def _coverage(model: StoredModel, calibration: StoredCalibration, settings: Settings) -> Coverage:
    """Compare a request's limits with those that a calibration measured.

    A cap on the cost only takes answers away, so a lower one than the calibration's is covered.
    Another seed is covered too: it only draws another sample of the same noise. With any number of
    counteroffers the plan is for the full loan, so only whether there are some must be the same.
    """
    measured, asked = calibration.limits, limits_of(settings)
    measured_cap, asked_cap = (
        math.inf if cap is None else cap for cap in (measured["max_cost"], settings.max_cost)
    )
    is_frozen = differences(model.definition, asked["constraints"], measured["constraints"])
    locks = [name for name in is_frozen if is_frozen[name] and name in findings_of(calibration).locks]
    lock = locks[0] if len(locks) == len(is_frozen) == 1 else None
    differs = {
        "constraints": is_frozen and not lock,
        "max_cost": asked_cap > measured_cap,
        "start": settings.start is not None,
        "choice of counteroffers": ("counteroffers" in asked) != ("counteroffers" in measured),
    }
    return Coverage([name for name, is_different in differs.items() if is_different], lock)


def _shortages(findings: Findings, validity: float) -> Sequence[str]:
    robust = round(findings.applicants * max(point.robust_share for point in findings.points))
    counts = (
        ("declined applicants with robust advice", robust, applicants_needed(validity)),
        ("retrains besides the live variant", findings.retrains, judges_needed(validity)),
    )
    return [f"too few {what}: {had:g}, of at least {needed}" for what, had, needed in counts if had < needed]


def what_it_can_promise(findings: Findings, validity: float) -> str:
    """Say what a calibration can promise, and why not this validity. The words follow its name."""
    most = best_validity(findings.points)
    best = choose(findings.points, most) or findings.points[0]
    failing = [each for each in findings.groups if each.measured and not choose(each.points, validity)]
    if shortages := _shortages(findings, validity):
        cause = f"It had {', and '.join(shortages)}."
    elif failing and len(failing) < sum(each.measured for each in findings.groups):
        cause = f"It falls short for {', '.join(f'{each.column} = {each.value}' for each in failing)}."
    elif best.validity >= validity:
        cause = f"It measured {best.validity:.3f}, but needs more applicants or retrains to be sure of that."
    else:
        cause = (
            "The retrains disagree too much at every tau within reach. Try another source, sigma or theta."
        )
    return f"can promise at most {most:g}, which covers {best.robust_share:.0%} of the declined. {cause}"


def _what_to_run(model: StoredModel, terms: dict[str, Any], variant: str | None) -> str:
    usual = vars(Settings()) | dict(model.defaults)
    command = ["trex calibrate", model.id, "APPLICANTS.csv", *(["--variant", variant] if variant else [])]
    for name in MATCHED_SETTINGS:
        if terms[name] != usual[name]:
            value = terms[name] if isinstance(terms[name], str) else json.dumps(terms[name])
            command.append(f"--set {shlex.quote(f'{name}={value}')}")
    differences = [
        [name for name in terms if terms[name] != each[name]]
        for each in map(stored_terms, model.calibrations)
    ]
    differences.sort(key=len)
    nearest = f" The nearest differs in: {', '.join(differences[0])}." if differences else ""
    return (
        f"No calibration of this model matches the request.{nearest} "
        f"Run `{' '.join(command)}`, or POST /v1/calibrations with these settings. Or give tau instead."
    )
