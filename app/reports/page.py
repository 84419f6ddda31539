"""Render a finished report as a page. The templates hold the words, and this module fills them in."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import groupby
from typing import Any, NamedTuple

from app.calibrations.terms import limits_of
from app.http.printable import PrintablePage
from app.reports.charts import axes_for
from core.features.feature import Feature
from core.features.schema import Schema
from core.reports.figures import MEASURES, GroupFigures, LeverShare
from core.reports.findings import CODES, written
from core.reports.groups import ENOUGH, FEWEST, OTHER
from core.reports.summary import ReportResult
from model_store.encoding import decode
from model_store.formats import ReportFacts, ReportParams
from model_store.jobs import StoredJob
from model_store.models import schema_of

PAGE = PrintablePage("app.reports", "report")
# This many levers or reasons fit across a printed page.
TABLE_COLUMNS = 6
WAYS = {"increase": "Raise", "decrease": "Lower", "switch": "Change", "supply": "Supply", "wait": "Wait for"}


class ShareTable(NamedTuple):
    """The most common levers or reasons, with each group's share of them.

    A group without figures has no row.
    """

    names: list[str]
    rows: list[tuple[GroupFigures, list[float]]]


class Section(NamedTuple):
    """One column's groups. `feature` is None where the model does not know the column."""

    column: str
    feature: Feature | None
    groups: list[GroupFigures]
    levers: ShareTable
    reasons: ShareTable


def render_page(job: StoredJob) -> str:
    params, result = decode(ReportParams, job.params), decode(ReportResult, job.result)
    schema, definition = schema_of(params.definition), json.loads(params.definition)
    labels = {feature.name: feature.label or feature.name for feature in schema.features}
    policy = {rule["code"]: f"Policy {rule['code']}" for rule in definition.get("policy", ())}
    return PAGE.render(
        job=job,
        params=params,
        result=result,
        definition=definition,
        judges=len(decode(ReportFacts, job.facts).judges),
        protected=[labels[feature.name] for feature in schema.features if feature.protected],
        lever_labels=labels,
        lever_headings=labels | {_supplied(name): f"Supply {label}" for name, label in labels.items()},
        ways=WAYS,
        reason_labels=labels | policy,
        sections=_sections(result, schema),
        axes=axes_for([result.overall, *result.groups], result.promise),
        marks=_marks(result),
        request=_request(params),
        measures=MEASURES,
        written=written,
        limits={"fewest": FEWEST, "enough": ENOUGH, "other": OTHER},
    )


def _sections(result: ReportResult, schema: Schema) -> list[Section]:
    features, sections = {feature.name: feature for feature in schema.features}, []
    for column, own in groupby(result.groups, lambda group: group.column):
        groups = list(own)
        levers = [{_lever_name(each): each.share for each in group.levers} for group in groups]
        reasons = [{each.code: each.share for each in group.reasons} for group in groups]
        tables = _share_table(groups, levers), _share_table(groups, reasons)
        sections.append(Section(column, features.get(column), groups, *tables))
    return sections


def _lever_name(lever: LeverShare) -> str:
    return _supplied(lever.feature) if lever.direction == "supply" else lever.feature


def _supplied(feature: str) -> str:
    return f"{feature} (supplied)"


def _share_table(groups: Sequence[GroupFigures], shares: Sequence[Mapping[str, float]]) -> ShareTable:
    """Build the table.

    Names rank by their largest share in any group, so that one group's problem is shown.
    """
    names = sorted({name for own in shares for name in own})
    names = sorted(names, key=lambda name: -max(own.get(name, 0) for own in shares))[:TABLE_COLUMNS]
    rows = zip(groups, shares, strict=True)
    return ShareTable(names, [(group, [own.get(name, 0) for name in names]) for group, own in rows if own])


def _marks(result: ReportResult) -> dict[tuple[str | None, str | None, str], str]:
    """Return the CSS class of each figure that a finding is about, by column, value and measure."""
    return {
        (finding.column, finding.value, CODES[finding.code]): mark
        for mark, findings in (("finding", result.findings), ("unconfirmed", result.unconfirmed))
        for finding in findings
    }


def _request(params: ReportParams) -> dict[str, Any]:
    """Return a body for POST /v1/reports that repeats this report. It states every setting."""
    settings, target = asdict(params.search.settings), params.search.target
    for name in ("start", "timeout_ms", *(["tau"] if target else [])):
        del settings[name]
    settings["constraints"] = limits_of(params.search.settings)["constraints"]
    own: dict[str, Any] = {"file_id": params.file_id, "groups": params.groups, "sample": params.sample}
    own |= {
        name: getattr(params, name)
        for name in ("label", "favorable_value")
        if getattr(params, name) is not None
    }
    goal = {"target_validity": target.validity} if target else {}
    return {"model_id": params.snapshot.model_id, **own, **goal, **settings}
