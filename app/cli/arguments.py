"""What several commands take: JSON files, and settings."""

import json
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from app.cli.output import CommandFailed

Assignments = Annotated[
    list[str] | None,
    typer.Option("--set", "-s", metavar="NAME=VALUE", help="Any setting of the API, such as max_changes=2."),
]


def parse_settings(assignments: Sequence[str] | None, **named: object) -> dict[str, Any]:
    """A value is JSON, or else text. `named` are the options of their own, with None for those not given."""
    settings = {name: value for name, value in named.items() if value is not None}
    for assignment in assignments or ():
        name, equals, value = assignment.partition("=")
        if not equals:
            raise CommandFailed(f"--set takes NAME=VALUE, and '{assignment}' has no '='.")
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
