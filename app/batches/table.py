"""A batch's rows as JSON Lines, and flattened for a spreadsheet."""

from typing import Any

from pydantic_core import from_json

from app.batches.orders import Layout
from app.encoding import merged
from model_store.job_rows import ReadRow

FIELDS = ("reference", "status", "message", "input_score", "score", "risk", "cost")
SUMMARIES = ("advice", "alternatives", "reasons", "warnings", "counterfactual_id")


def json_line(row: ReadRow) -> str:
    return merged(row.body, row.advice) if row.advice else row.body


def header(layout: Layout) -> list[str]:
    """A carried column whose name is taken gets `input.` in front."""
    own = [*FIELDS, *SUMMARIES, *(f"counterfactual.{name}" for name in layout.features)]
    taken, carried = {"row", *own}, []
    for name in layout.extras:
        free = name
        while free in taken or (free != name and free in layout.extras):
            free = f"input.{free}"
        taken.add(free)
        carried.append(free)
    return ["row", *carried, *own]


def cells(layout: Layout, row: ReadRow) -> list[object]:
    answer = from_json(json_line(row))
    counterfactual = answer.get("counterfactual") or {}
    return [
        row.number,
        *(answer["columns"][name] for name in layout.extras),
        *map(answer.get, FIELDS),
        _advice(answer),
        " Or: ".join(map(_advice, answer.get("alternatives", ()))),
        "; ".join(reason["code"] for reason in answer.get("reasons", ())),
        "; ".join(warning["code"] for warning in answer.get("warnings", ())),
        answer.get("id"),
        *map(counterfactual.get, layout.features),
    ]


def _advice(plan: dict[str, Any]) -> str:
    return " ".join(change["text"] for change in plan.get("changes", ()))
