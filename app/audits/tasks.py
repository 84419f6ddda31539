"""The steps of an audit. A chunk names a range of stored advice, which is scored in one run."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic_core import from_json
from scipy.special import expit

from app.audits.schemas import AuditResult, Cause, Exposure
from app.jobs.steps import JobPlan, JobResult
from app.pool.workspace import Workspace
from core.arrays import Array, Mask
from core.decision import Decision
from core.errors import Fault, InputError
from core.features.feature import Row
from core.refits.logistic import fit_logistic
from core.reports.challenger import FEWEST_LOANS
from model_store.chunks import ChunkResult
from model_store.encoding import decode, encode
from model_store.formats import AuditCounts, AuditParams, IdRange, ModelSnapshot
from model_store.jobs import JobRow, StoredJob
from model_store.results import read_scored_loans
from model_store.selection import id_ranges, read_id_range

if TYPE_CHECKING:
    from core import Model

MOST_RECORDS, MOST_CELLS = 1000, 100_000
NO_SCORE = Fault("", "The model gives no score for this row.")
NO_VALUE = "The advice has no such feature. Give it a value in fill."


def range_size(features: int) -> int:
    return min(MOST_RECORDS, MOST_CELLS // features)


def plan(workspace: Workspace, job: StoredJob) -> JobPlan:
    """Split the advice into ranges. The job's `facts` are the id of its newest record, or null."""
    params = decode(AuditParams, job.params)
    size = range_size(len(workspace.model(params.snapshot).schema))
    found = list(id_ranges(workspace.database, params.selection, size))
    return JobPlan(
        sum(ids.size for ids in found),
        map(encode, enumerate(found)),
        found[-1].last if found else None,
    )


def run(workspace: Workspace, job: StoredJob, chunk: bytes) -> ChunkResult:
    params, (place, ids) = decode(AuditParams, job.params), decode(tuple[int, IdRange], chunk)
    counts, broken = _replay(workspace, params, ids)
    # Advice that is committed late can lengthen a range, so each range gets 2³² row numbers of its own.
    rows = [row._replace(number=(place << 32) + row.number) for row in broken]
    return ChunkResult(counts.checked + counts.unscorable, encode(counts), rows=rows)


def count(workspace: Workspace, params: AuditParams, ids: IdRange) -> AuditCounts:
    """Replay a range outside any job, and return its counts. The promotion gate uses this."""
    return _replay(workspace, params, ids)[0]


def _replay(workspace: Workspace, params: AuditParams, ids: IdRange) -> tuple[AuditCounts, list[JobRow]]:
    """Return the counts of a range, and a row for each broken record, numbered within the range."""
    model = workspace.model(params.snapshot)
    records = workspace.database.read(read_id_range, params.selection, ids)
    answers = [from_json(record.body) for record in records]
    points, faults = _points(model, answers, params.fill)
    scores, approved = _judge(model, points, [answer["settings"].get("tier") for answer in answers])
    faults += Counter({NO_SCORE: int(np.isnan(scores[list(points)]).sum())})
    broken = [
        JobRow(index, encode({"audit_score": score}).decode(), record.id, record.reference)
        for index, (record, score) in enumerate(zip(records, scores.tolist(), strict=True))
        if not (np.isnan(score) or approved[index])
    ]
    unscorable = int(np.isnan(scores).sum())
    # No commitment overrides the policy.
    exposed = [row.number for row in broken if not model.decision.failed_policy(points[row.number])]
    counts = AuditCounts(
        checked=len(records) - unscorable,
        broken=len(broken),
        unscorable=unscorable,
        faults=list(faults.items()),
        exposed=scores[exposed].tolist(),
        committed=sum(records[index].is_committed for index in exposed),
    )
    return counts, broken


def finish(workspace: Workspace, job: StoredJob, outputs: Iterator[bytes]) -> JobResult:
    params, parts = decode(AuditParams, job.params), [decode(AuditCounts, output) for output in outputs]
    snapshot = params.snapshot
    checked, broken = sum(part.checked for part in parts), sum(part.broken for part in parts)
    faults = sum((Counter(dict(part.faults)) for part in parts), Counter[Fault]())
    result = AuditResult(
        variant=snapshot.variant,
        file_id=snapshot.file_id,
        checked=checked,
        broken=broken,
        unscorable=sum(part.unscorable for part in parts),
        validity=(checked - broken) / checked if checked else None,
        unscorable_causes=[Cause(*fault, records) for fault, records in faults.most_common()],
        counts="applicants" if params.selection.open_on else "advice",
        exposure=_exposure(workspace, snapshot, parts),
        since=params.selection.since,
        promised_only=params.selection.promised_only,
    )
    return JobResult(result)


def _exposure(workspace: Workspace, snapshot: ModelSnapshot, parts: Sequence[AuditCounts]) -> Exposure:
    decision = workspace.model(snapshot).decision
    exposed = [score for part in parts for score in part.exposed]
    scores = np.array([decision.cutoff, *exposed])
    chances: Array | None = 1 - decision.probability(scores)
    if decision.points:
        loans = workspace.database.read(read_scored_loans, snapshot.model_id)
        chances = _chances_of_points(decision, scores, loans)
    return Exposure(
        open_plans=sum(part.checked + part.unscorable for part in parts),
        declined=len(exposed),
        committed=sum(part.committed for part in parts),
        default_chance=float(chances[1:].mean()) if chances is not None and exposed else None,
        default_chance_at_cutoff=None if chances is None else round(float(chances[0]), 12),
        expected_defaults=None if chances is None else float(chances[1:].sum()),
    )


def _chances_of_points(
    decision: Decision, scores: Array, loans: Sequence[tuple[float, bool]]
) -> Array | None:
    """Return the chances of default at these points, by a logistic regression on loans' points and defaults.

    It is None if there are too few good or bad loans, or if they do not show that more points are safer.
    """
    points, is_bad = (
        np.array([points for points, _ in loans]),
        np.array([bad for _, bad in loans], dtype=bool),
    )
    if min(is_bad.sum(), (~is_bad).sum()) < FEWEST_LOANS or not np.ptp(points):
        return None
    slope, shift = fit_logistic(decision.logit(points)[:, None], is_bad, np.ones(len(loans)), 1e-3)
    return expit(slope * decision.logit(scores) + shift) if slope < 0 else None


def _points(model: "Model", answers: Sequence[Any], fill: Row) -> tuple[dict[int, Array], Counter[Fault]]:
    """Return the points of the counterfactuals that fit the model, by index, and count why the others do not.

    Derived features are computed anew, by the audited model's formulas.
    """
    names = [feature.name for feature in model.schema.features if not feature.derived]
    points, faults = {}, Counter[Fault]()
    for index, answer in enumerate(answers):
        given = {**fill, **answer["counterfactual"]}
        try:
            points[index] = model.schema.point({name: given[name] for name in names if name in given})
        except InputError as error:
            absent = set(names).difference(given)
            faults.update(Fault(f.field, NO_VALUE) if f.field in absent else f for f in error.faults)
    return points, faults


def _judge(model: "Model", points: Mapping[int, Array], tiers: Sequence[str | None]) -> tuple[Array, Mask]:
    """Return each record's score or NaN, and whether it is approved at the tier that its advice aimed for."""
    scores, approved = np.full(len(tiers), np.nan), np.zeros(len(tiers), dtype=bool)
    for tier in {tiers[index] for index in points}:
        rows, decision = [index for index in points if tiers[index] == tier], model.decision.for_advice(tier)
        found = model.predict(part := np.array([points[index] for index in rows]))
        # A score can differ in its last bits within a batch. So one near the cutoff is computed alone, as in
        # a request.
        is_close = np.abs(decision.margin(found)) < 1e-3
        found[is_close] = model.score(part[is_close])
        scores[rows], approved[rows] = found, decision.approves(found, part)
    return scores, approved
