"""Draft a registration on this machine, and show it to whoever has to review it."""

from collections.abc import Sequence
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

from rich.table import Column, Table

from app.cli.output import CommandFailed, console, say
from app.cli.scoring import what_to_state
from app.tables.drafts import read_dictionary, read_table_for
from core.drafting.levers import Lever
from core.drafting.model_files import SavedModel
from core.drafting.registration import CLASS_FIELDS, RegistrationDraft, draft_registration
from core.errors import renamed
from core.models.formats import Format

# For each field that an error from `core` can name, the option that the user typed.
ARGUMENTS = {
    "file_id": "MODEL",
    "inputs": "--data",
    "": "--data",
    "favorable_classes": "--favorable-class",
    **{
        name: f"--{name.replace('_', '-')}"
        for name in (
            "leave_out",
            "favorable_class",
            "unfavorable_class",
            "label",
            "favorable_value",
            "score_column",
        )
    },
    **{name: f"--{name}" for name in ("cutoff", "currency", "dictionary")},
}
MOVES = {
    "increase": "raise it",
    "decrease": "lower it",
    "switch": "switch its level",
    "supply": "supply it",
    "wait": "wait while it changes",
}


def draft_for(
    model: Path,
    format: Format,
    data: Path | None,
    leave_out: Sequence[tuple[str, str]],
    dictionary: Path | None = None,
    **decision: Any,
) -> tuple[RegistrationDraft, bool]:
    """Return the draft, and whether the model gives points. `leave_out` has pairs of a flag and a column."""
    with renamed(ARGUMENTS):
        saved, table = SavedModel(model.read_bytes(), format), None
        if data:
            with data.open("rb") as stream:
                table = read_table_for(stream, saved.inputs)
        names = [table.column(name, flag).name for flag, name in leave_out] if table else []
        describe = partial(read_dictionary, BytesIO(dictionary.read_bytes())) if dictionary else None
        draft = draft_registration(table, saved, names, dictionary=describe, **decision)
    if draft.omissions:
        raise CommandFailed(what_to_state(draft.omissions))
    saved = saved if decision.keys().isdisjoint(CLASS_FIELDS) else saved.with_named_class()
    return draft, saved.gives_points(decision.get("output"))


def show_draft(draft: RegistrationDraft, spec: Path) -> None:
    say(f"Drafted {len(draft.features)} features in {spec}.", "bold")
    for note in draft.notes:
        say(f"- {note}")
    if draft.levers:
        say(
            "Sample advice leans most on these levers. Freeze any that you would not put in a letter.", "bold"
        )
        console().print(_lever_table(draft.levers))


def _lever_table(levers: Sequence[Lever]) -> Table:
    table = Table(
        Column("Feature", overflow="fold"), "The applicant is told to", Column("Plans", justify="right")
    )
    for lever in levers:
        table.add_row(lever.feature, MOVES[lever.direction], f"{lever.share:.0%}")
    return table
