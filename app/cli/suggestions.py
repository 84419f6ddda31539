"""Suggest the command that gives a newly registered model a promise."""

import shlex
from collections.abc import Mapping
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from app.cli.client import url_option

# The label's values are looked for in so many blocks from the top of the table.
TOP_BLOCKS = 30


def find_outcome(model: Mapping[str, Any], data: Path | None) -> tuple[str | None, str | None]:
    """Return the table's column of outcomes and its value for a good loan, as far as either is known."""
    label, value = model.get("label"), model.get("favorable_value")
    if data is None or (label and value is not None):
        return label, None if value is None else str(value)
    from app.tables.sheet import Sheet
    from core.columns import MISSING, fold
    from core.models.outcomes import good_levels, is_outcome_name

    features = [feature["name"] for feature in model["features"]]
    with data.open("rb") as stream:
        sheet = Sheet(stream, features)
        others = [name for name in sheet.names if fold(name) not in map(fold, features)]
        names = [name for name in others if (fold(name) == fold(label) if label else is_outcome_name(name))]
        found: dict[str, set[str]] = {name: set() for name in names}
        with closing(sheet.blocks()) as blocks:
            for block in islice(blocks, TOP_BLOCKS if names else 0):
                for name in names:
                    cells = enumerate(block.columns[sheet.names.index(name)])
                    found[name].update(cell.strip() for index, cell in cells if index not in block.faults)
    columns = {
        name: sorted({fold(cell): cell for cell in sorted(cells) if fold(cell) not in MISSING}.values())
        for name, cells in found.items()
    }
    outcomes = [name for name, levels in columns.items() if len(levels) == 2]
    if len(outcomes) != 1:
        return label, None
    name, levels = outcomes[0], columns[outcomes[0]]
    good = [levels[index] for index in good_levels(name, levels, None)]
    good = good or [level for level in levels if fold(level) == fold(model["favorable_class"] or "")]
    return name, good[0] if len(good) == 1 else None


def how_to_promise(model: Mapping[str, Any], data: Path | None, url: str) -> str:
    """Return a sentence that ends in a command. It names any word that the user has to replace."""
    label, value = find_outcome(model, data)
    parts = {
        "LOANS.csv": (data if label else None, "a table of past loans"),
        "COLUMN": (label, "its column of outcomes"),
        "VALUE": (value, "the outcome of a good loan"),
    }
    loans, label, value = (str(known or word) for word, (known, _) in parts.items())
    unknown = ", ".join(f"{what} for {word}" for word, (known, what) in parts.items() if not known)
    options = ["--label", label, "--favorable-value", value, "--promise", "0.95", *url_option(url)]
    command = shlex.join(["trex", "refit", model["id"], f"./{loans}" if loans[0] == "-" else loans, *options])
    how = f"To get one, fill in {unknown}" if unknown else "To get one"
    return f"By default, this model's advice carries no promise about retraining. {how}: {command}"
