"""The arguments that several commands share, and how JSON files and settings are read."""

import json
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.output import CommandFailed

ModelId = Annotated[str, typer.Argument(help="A registered model.")]
Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", "-s", metavar="NAME=VALUE", help="Any setting of the API, such as max_changes=2."),
]


def parse_settings(assignments: Sequence[str] | None, **named: object) -> dict[str, Any]:
    """Return the settings from `--set NAME=VALUE` options. A value is read as JSON, or else as text.

    `named` are the settings that have options of their own, with None for those that were not given.
    """
    settings = {name: value for name, value in named.items() if value is not None}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise CommandFailed(f"Write NAME=VALUE: '{assignment}' has no '='.")
        try:
            settings[name.strip()] = json.loads(value)
        except ValueError:
            settings[name.strip()] = value
    return settings


def parse_object(content: bytes, name: object) -> dict[str, Any]:
    try:
        data = json.loads(content)
    except ValueError as error:
        raise CommandFailed(f"{name} is not JSON: {error}.") from None
    if not isinstance(data, dict):
        raise CommandFailed(f"{name} must hold one JSON object.")
    return data


def name_from(file: Path) -> str:
    """Turn a file's name into a valid id of a model, or name of a variant."""
    return re.sub(r"[^A-Za-z0-9._]+", "-", file.stem).strip("-._") or "model"


def check_output(output: Path) -> None:
    """Check that the output can be written.

    Call this before the work, so that a typo does not waste a run.
    """
    if not os.access(output if output.exists() else output.parent, os.W_OK):
        raise CommandFailed(f"{output} cannot be written. Check that its folder exists, and is yours.")
