"""The command `trex explain`, which gets advice for one applicant."""

import json
import shlex
import sys
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from typer import Argument, Option

from app.cli.answers import show_answer, show_warnings
from app.cli.arguments import Assignments, parse_object, parse_settings
from app.cli.client import DEFAULT_URL, Client, Url, url_option
from app.cli.letter import letter
from app.cli.output import CommandFailed, say


def explain(
    model_id: Annotated[str, Argument(help="A registered model.")],
    applicant: Annotated[
        Path,
        Argument(exists=True, dir_okay=False, allow_dash=True, help="A table, a JSON file, or - for JSON."),
    ],
    row: Annotated[int, Option(min=0, help="Which row of a table, from 0.")] = 0,
    tau: Annotated[float | None, Option(help="The risk to stay below.")] = None,
    target_validity: Annotated[float | None, Option(help="In place of --tau, by calibration.")] = None,
    theta: Annotated[float | None, Option(help="Risk aversion.")] = None,
    tolerance: Annotated[
        float | None, Option(help="How far a change may be overdone, as a share. It brings ranges.")
    ] = None,
    months: Annotated[int | None, Option(help="The plan is done after this many.")] = None,
    soonest: Annotated[bool, Option("--soonest", help="Take the fewest months, up to --months.")] = False,
    reasons: Annotated[bool, Option("--reasons", help="Give the reasons for the decline too.")] = False,
    prove: Annotated[bool, Option("--prove", help="Prove that no cheaper advice exists.")] = False,
    counteroffers: Annotated[
        int | None, Option(help="The most loans to offer that are approved today.")
    ] = None,
    reference: Annotated[str | None, Option(help="Your own id for the application.")] = None,
    settings: Assignments = None,
    as_json: Annotated[bool, Option("--json", help="Print the whole answer as JSON.")] = False,
    as_letter: Annotated[bool, Option("--letter", help="Print the applicant's letter.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Get advice for one applicant."""
    if as_json and as_letter:
        raise CommandFailed("Give --json or --letter, and not both.")
    client = Client(url)
    model = client.request("GET", f"/v1/models/{quote(model_id, safe='')}")
    if str(applicant) == "-":
        values = parse_object(sys.stdin.buffer.read(), "The input")
    elif applicant.suffix.lower() == ".json":
        values = parse_object(applicant.read_bytes(), applicant)
    else:
        values = _csv_row(applicant, row, model)
    given = parse_settings(
        settings,
        tau=tau,
        target_validity=target_validity,
        theta=theta,
        tolerance=tolerance,
        months=months,
        soonest=soonest or None,
        include_reasons=reasons or None,
        prove=prove or None,
        counteroffers=counteroffers,
        reference=reference,
    )
    if as_letter and not given.get("store", True):
        raise CommandFailed("A letter is written from stored advice, so --letter needs store=true.")
    given |= {"store": True} if as_letter else {}
    answer = client.request("POST", "/v1/counterfactuals", {**given, "model_id": model_id, "input": values})
    if as_json:
        print(json.dumps(answer, indent=2))
        return
    if as_letter:
        show_warnings(answer)
        letter(answer["id"], url=url)
        return
    show_answer(answer, model)
    if answer["id"] and not answer["holds"]:
        say(f"\nFor the applicant's letter: {shlex.join(['trex', 'letter', answer['id'], *url_option(url)])}")


def _csv_row(file: Path, number: int, model: Mapping[str, Any]) -> dict[str, Any]:
    from app.tables.records import Records
    from core.features.schema import Schema

    with file.open("rb") as stream:
        records = Records(stream, Schema.from_json(model["features"]))
        record = next(islice(records, number, None), None)
    if record is None:
        raise CommandFailed(f"{file} has rows 0 to {len(records) - 1}, and no row {number}.")
    if record.row is None:
        raise CommandFailed(f"Line {record.line} of {file}: {record.error}")
    return dict(record.row)
