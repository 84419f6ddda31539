"""The command `trex train`, which trains a model and its variants from a table."""

import math
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from rich.table import Column, Table
from typer import Argument, Option

from app.cli.arguments import name_from, parse_object, parse_settings
from app.cli.client import DEFAULT_URL, Client, Url, url_option
from app.cli.jobs import follow_job
from app.cli.output import CommandFailed, console, percent, say, warn
from app.cli.promise import warn_of_lost_promise

# Of the sources of risk, the retrains themselves give the same validity at the least cost.
SOURCE = "variants"
# For each field of the API that an error can name, the option that the user typed.
OPTIONS = {
    "model_id": "--id",
    "favorable_class": "--favorable",
    "leave_out": "--leave-out",
    "add_variants": "--add-variants",
}
TRADEOFF_ROWS = (
    ("Accuracy", "accuracy", ".1%"),
    ("AUC", "auc", ".3f"),
    ("Accuracy under attack", "attacked_accuracy", ".1%"),
    ("Gradient searches that succeed", "validity", ".1%"),
    ("Their cost", "cost", ".2f"),
    ("Their distance to real approvals", "implausibility", ".2f"),
    ("Reliance on frozen features", "frozen_share", ".1%"),
)


def train(
    loans: Annotated[Path, Argument(exists=True, dir_okay=False, help="A table of past loans.")],
    label: Annotated[str, Option(help="The column that holds the outcome.")],
    favorable: Annotated[
        str, Option("--favorable", "--favorable-class", help="The label's value for a good outcome.")
    ],
    model_id: Annotated[
        str | None, Option("--id", help="The model's id. By default, the file's name.")
    ] = None,
    variants: Annotated[int, Option(help="How many retrains to make besides the model.")] = 20,
    add_variants: Annotated[bool, Option("--add-variants", help="Add them to a registered model.")] = False,
    objective: Annotated[str | None, Option(help="standard or counterfactual.")] = None,
    variation: Annotated[str | None, Option(help="weights, leave_out or bootstrap.")] = None,
    cutoff: Annotated[float | None, Option(help="The least probability that is approved.")] = None,
    spec: Annotated[
        Path | None, Option(exists=True, dir_okay=False, help="A JSON file with features, rules and cutoff.")
    ] = None,
    leave_out: Annotated[list[str] | None, Option(help="A column to keep out of the draft.")] = None,
    epochs: Annotated[int | None, Option(help="Passes over the rows.")] = None,
    seed: Annotated[int | None, Option(help="It fixes the held-out rows and every network.")] = None,
    calibrate: Annotated[bool, Option(help="Then calibrate, on the held-out applicants.")] = True,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set", "-s", metavar="NAME=VALUE", help="Any other field of the API, such as batch_size=256."
        ),
    ] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Train a model and its retrained variants from past loans, and calibrate what its advice can promise."""
    body: dict[str, Any] = {
        "model_id": model_id or name_from(loans),
        "label": label,
        "favorable_class": favorable,
    }
    body |= _read_spec(spec) if spec else {}
    body |= parse_settings(
        settings,
        variants=variants,
        add_variants=add_variants,
        objective=objective,
        variation=variation,
        cutoff=cutoff,
        leave_out=leave_out,
        epochs=epochs,
        seed=seed,
    )
    client = Client(url)
    body["file_id"] = client.upload(loans)
    try:
        job = follow_job(client, client.request("POST", "/v1/trainings", body))
    except CommandFailed as error:
        raise CommandFailed(_as_typed(str(error))) from None
    model_id, result = job["model_id"], job["result"]
    _show_training(model_id, result, add_variants)
    if result["tradeoff"]:
        _show_tradeoff(result["tradeoff"], body.get("cutoff") or 0.5)
    for warning in result["warnings"]:
        warn(warning)
    explain = ["trex", "explain", model_id, str(loans), "--row", str(result["declined_row"] or 0)]
    if calibrate and result["variants"] and (validity := _calibrate(client, model_id, result)):
        explain += ["--set", f"source={SOURCE}", "--target-validity", f"{validity:g}"]
    elif result["variants"]:
        command = shlex.join(
            ["trex", "calibrate", model_id, "APPLICANTS.csv", "--source", SOURCE, *url_option(url)]
        )
        say(f"For a promise: {command}")
    warn_of_lost_promise(client, model_id)
    say(f"Next: {shlex.join([*explain, *url_option(url)])}")


def _as_typed(message: str) -> str:
    """Replace the API's field names in an error with the options that the user typed.

    Only a name that is blamed or advised is replaced, since `leave_out` is also a value of `variation`.
    """
    return re.sub(rf"(?:^|(?<=give ))({'|'.join(OPTIONS)})\b", lambda found: OPTIONS[found[1]], message)


def _read_spec(spec: Path) -> dict[str, Any]:
    """Return the fields that a training takes from a spec. A model as the API gives it is accepted too."""
    fields = parse_object(spec.read_bytes(), spec)
    if "features" not in fields:
        raise CommandFailed(f"{spec} has no `features`.")
    return {name: fields[name] for name in ("features", "rules", "cutoff") if name in fields}


def _show_training(model_id: str, result: Mapping[str, Any], added: bool) -> None:
    metrics, count = result["metrics"], len(result["variants"])
    variants = f"{count} variant{'s' * (count != 1)}"
    say(f"Added {variants} to {model_id}." if added else f"Registered {model_id} with {variants}.", "bold")
    for note in result["notes"]:
        say(f"- {note}")
    say(f"On {metrics['test_rows']:,} held-out rows:", "bold")
    majority = f"the commoner outcome alone gives {metrics['majority_accuracy']:.1%}"
    say(f"Accuracy {metrics['accuracy']:.1%} ({majority}), AUC {metrics['auc']:.3f}.")
    say(f"The model approves {metrics['approved_share']:.1%}.")
    if count:
        some, any_one = metrics["disagreement"], metrics["contested_share"]
        say(f"A variant decides {some:.1%} of them otherwise, and at least one does for {any_one:.1%}.")


def _show_tradeoff(tradeoff: Mapping[str, Any], cutoff: float) -> None:
    table = Table("", *(Column(heading, justify="right") for heading in ("Plain twin", "This model")))
    for heading, name, form in TRADEOFF_ROWS:
        values = tradeoff["twin"][name], tradeoff["model"][name]
        table.add_row(heading, *("none" if value is None else format(value, form) for value in values))
    console().print(table)
    points = 100 * tradeoff["accuracy_given_up"]
    verb = "gave up" if points >= 0 else "gained"
    say(f"Counterfactual training {verb} {abs(points):.1f} points of accuracy.")
    if cutoff != 0.5:
        say(
            f"It also shifts the scores, which moves the accuracy at a cutoff of {cutoff:g}. Compare the AUC."
        )


def _calibrate(client: Client, model_id: str, result: Mapping[str, Any]) -> float:
    """Calibrate the model, and return the highest target_validity to ask for.

    A failure only warns, and gives 0.
    """
    body = {"model_id": model_id, "file_id": result["held_out_file_id"], "source": SOURCE}
    try:
        findings = follow_job(client, client.request("POST", "/v1/calibrations", body))["result"]
    except CommandFailed as error:
        warn(f"The model is registered, but the held-out rows gave no calibration. {error}")
        return 0
    most = max(point["validity_lower_bound"] for point in findings["points"])
    basis = f"{findings['applicants']:,} declined held-out applicants and {findings['retrains']:g} retrains"
    say(f"Calibrated on {basis}.", "bold")
    say(f"Advice can promise that up to {percent(most)} of such retrains still approve it.")
    return math.floor(most * 100) / 100
