"""The commands for what follows a letter: `trex honor`, `trex return`, `trex outcomes` and `trex results`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from rich.table import Table
from typer import Argument, Option

from app.cli.arguments import ModelId, parse_object
from app.cli.audit import measure_exposure
from app.cli.client import DEFAULT_URL, Client, Url
from app.cli.output import console, say, warn
from app.cli.spec import given_options

AsJson = Annotated[bool, Option("--json", help="Print the service's answer as it is.")]
COUNTS = ("sent", "returned", "followed", "approved", "honored", "loans", "defaults")
DEFAULT_RATES = {
    "default_rate": "Defaults of all loans after a letter",
    "followed_default_rate": "Defaults after following a plan",
    "honored_default_rate": "Defaults of honored loans",
    "like_score_default_rate": "Defaults of loans approved at once with a like score",
}


def honor(
    model_id: ModelId,
    variant: Annotated[
        str | None, Option(help="The next model, for the exposure. By default the newest variant.")
    ] = None,
    grace_months: Annotated[
        int | None, Option(min=0, help="Switch the commitment on, with so many months beyond each plan's.")
    ] = None,
    off: Annotated[bool, Option("--off", help="Switch it off. Letters that are out keep theirs.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Show what it would cost to honor the open plans, and with --grace-months commit to new letters."""
    client, path = Client(url), _path(model_id)
    model = client.request("GET", path)
    if not off:
        measure_exposure(client, model, variant)
    if off or grace_months is not None:
        from app.models.schemas import Definition

        body = {name: model[name] for name in Definition.model_fields if model.get(name) not in (None, "")}
        body |= {"honor": None if off else {"grace_months": grace_months}, "revision": model["revision"]}
        model = client.request("PUT", path, body)
    if model.get("honor"):
        say(f"New letters are honored for their plan's months and {model['honor']['grace_months']} more.")
    else:
        say("New letters make no commitment. --grace-months switches it on.")


def return_(
    applicant: Annotated[
        Path, Argument(exists=True, dir_okay=False, help="A JSON file with the applicant's features today.")
    ],
    letter: Annotated[str | None, Option(help="The id of their letter.")] = None,
    model: Annotated[str | None, Option(help="With --reference, in place of --letter.")] = None,
    reference: Annotated[
        str | None, Option(help="Your id for the applicant. Their latest letter counts.")
    ] = None,
    live_model: Annotated[str | None, Option(help="The model that decides today, if it is another.")] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Decide on an applicant who comes back after a letter, and store the decision."""
    body = given_options(letter_id=letter, model_id=model, reference=reference, live_model_id=live_model)
    body["input"] = parse_object(applicant.read_bytes(), applicant)
    found = Client(url).request("POST", "/v1/returns", body)
    if as_json:
        say(json.dumps(found, indent=2))
        return
    say(f"{found['decision'].capitalize()}. {found['message']}", "bold")
    if found["decision"] == "declined" and found["remaining"]:
        say("What remains of the plan:")
        for change in found["remaining"]:
            say(f"- {change['text']}")
    _warn_of(found)
    say("Return {}, decided by {variant} at revision {revision}.".format(found["id"], **found["decided_by"]))


def outcomes(
    model_id: ModelId,
    table: Annotated[
        Path,
        Argument(exists=True, dir_okay=False, help="A table with the columns reference, made, defaulted."),
    ],
    reference_column: Annotated[str | None, Option(help="The column of references.")] = None,
    made_column: Annotated[str | None, Option(help="Whether the loan was made.")] = None,
    defaulted_column: Annotated[str | None, Option(help="Whether it defaulted.")] = None,
    score_column: Annotated[str | None, Option(help="The model's score of loans approved at once.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Store whether each applicant's loan was made, and whether it defaulted."""
    client = Client(url)
    columns = given_options(
        reference_column=reference_column,
        made_column=made_column,
        defaulted_column=defaulted_column,
        score_column=score_column,
    )
    body = {"model_id": model_id, "file_id": client.upload(table), **columns}
    found = client.request("POST", "/v1/outcomes", body)
    say(
        "{rows:,} outcomes: {with_letter:,} after a letter, {approved_at_once:,} approved at once.".format(
            **found
        )
    )
    _warn_of(found)


def results(
    model_id: ModelId,
    resume_promise: Annotated[
        bool, Option("--resume-promise", help="Make the promise again, after the results stopped it.")
    ] = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Show what became of a model's letters: who returned, who was approved, and who repaid."""
    client = Client(url)
    if resume_promise:
        client.request("POST", f"{_path(model_id)}/promise/resume")
    found = client.request("GET", f"{_path(model_id)}/results")
    if as_json:
        say(json.dumps(found, indent=2))
        return
    table = Table("Month", *map(str.capitalize, COUNTS), box=None, pad_edge=False)
    for figures in (*found["months"], found):
        table.add_row(figures.get("month", "All"), *(f"{figures[name]:,}" for name in COUNTS))
    console().print(table)
    if found["realized_validity"] is not None:
        promised = f", with {share:.1%} promised" if (share := found["promised_validity"]) else ""
        say(f"Realized validity: {_with_interval(found, 'realized_validity')}{promised}", "bold")
    for name, label in DEFAULT_RATES.items():
        if found[name] is not None:
            say(f"{label}: {_with_interval(found, name)}")
    _warn_of(found)


def _path(model_id: str) -> str:
    return f"/v1/models/{quote(model_id, safe='')}"


def _with_interval(figures: Mapping[str, Any], name: str) -> str:
    return "{:.1%} ({min:.1%} to {max:.1%})".format(figures[name], **figures[f"{name}_interval"])


def _warn_of(found: Mapping[str, Any]) -> None:
    for warning in found["warnings"]:
        warn(warning["message"])
