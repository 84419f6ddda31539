"""`trex refit` and `trex promise`, and the words for what a model promises."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from typer import Argument, Option

from app.cli.arguments import ModelId
from app.cli.client import DEFAULT_URL, Client, Url
from app.cli.jobs import follow_job
from app.cli.output import CommandFailed, percent, say, warn

FavorableValue = Annotated[
    str | None, Option(help="The label's value for a good loan. By default the model's favorable class.")
]
Promise = Annotated[
    float | None, Option(help="The share of retrains that are to approve the advice, such as 0.95.")
]


def refit(
    model_id: ModelId,
    loans: Annotated[Path, Argument(exists=True, dir_okay=False, help="A CSV file of past loans.")],
    label: Annotated[str, Option(help="The column that says how each loan turned out.")],
    favorable_value: FavorableValue = None,
    promise: Promise = None,
    variants: Annotated[int | None, Option(help="How many refits to make. 30 by default.")] = None,
    seed: Annotated[int | None, Option(help="Another seed gives other refits.")] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Fit stand-ins for a model's retrains on past loans. With --promise, make a promise on them."""
    client = Client(url)
    model = client.request("GET", _path(model_id))
    options = {"variants": variants, "seed": seed, "promise": promise}
    given = {name: value for name, value in options.items() if value is not None}
    run_refit(client, model, client.upload(loans), label, favorable_value, **given)


def run_refit(
    client: Client,
    model: Mapping[str, Any],
    file_id: str,
    label: str,
    favorable_value: str | None,
    **options: float,
) -> None:
    """Run the job, and say what came of it."""
    if not (favorable_value := favorable_value or model["favorable_class"]):
        raise CommandFailed(f"Say which value of {label} is a good loan with --favorable-value, such as 0.")
    body = {"model_id": model["id"], "file_id": file_id, "label": label, "favorable_value": favorable_value}
    result = follow_job(client, client.request("POST", "/v1/refits", body | options))["result"]
    say(
        f"Added {len(result['variants'])} refits ({result['family']}), which stand in for future retrains. "
        f"They decide {percent(result['agreement'])} of the past loans as the live model does."
    )
    for note in result["notes"]:
        say(note)
    if result["calibration_id"]:
        newest = _calibrations(client, model["id"])
        _show_promise(
            next(each for each in newest if each["id"] == result["calibration_id"]), options["promise"]
        )
    warn_of_lost_promise(client, model["id"])


def warn_of_lost_promise(client: Client, model_id: str) -> None:
    """Call it after a change of variants whose own response has no warnings."""
    for warning in client.request("GET", _path(model_id))["warnings"]:
        if warning["code"].startswith("promise_"):
            warn(warning["message"])


def promise(
    model_id: ModelId,
    validity: Annotated[
        float | None, Argument(help="The share of retrains to promise, such as 0.95.")
    ] = None,
    off: Annotated[bool, Option("--off", help="Switch the default promise off, and keep its τ.")] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Make a calibration's promise the model's default, and keep it after changes. Or switch it off."""
    if off == (validity is not None):
        raise CommandFailed("Give either a validity, such as 0.95, or --off.")
    client = Client(url)
    if validity is None:
        _switch_off(client, model_id)
        return
    current = (each for each in _calibrations(client, model_id) if each["current"])
    if not (
        calibration := next((each for each in current if _point(each["result"]["points"], validity)), None)
    ):
        raise CommandFailed(f"No current calibration reaches {validity:g}. Run trex calibrate or trex refit.")
    chosen = {"target_validity": validity, "calibration_id": calibration["id"], "keep_promise": True}
    defaults = calibration["settings"] | chosen
    for warning in client.request("PATCH", _path(model_id), {"defaults": defaults})["warnings"]:
        warn(warning["message"])
    _show_promise(calibration, validity)


def _switch_off(client: Client, model_id: str) -> None:
    if "target_validity" not in client.request("GET", _path(model_id))["defaults"]:
        raise CommandFailed(f"{model_id} has no default promise.")
    defaults = {"target_validity": None, "keep_promise": None}
    tau = client.request("PATCH", _path(model_id), {"defaults": defaults})["defaults"].get("tau")
    say(f"Advice from {model_id} carries no promise by default." + (f" Its τ stays {tau:g}." if tau else ""))


def _show_promise(calibration: Mapping[str, Any], validity: float) -> None:
    findings = calibration["result"]
    point, closest = _point(findings["points"], validity), findings["points"][0]
    assert point
    say(f"Promised: on average, at least {100 * validity:g}% of retrained models approve the advice.", "bold")
    judges = "refits on your past loans" if calibration["basis"] == "refits" else "of your retrains"
    say(
        f"Basis: advice for {findings['applicants']:,} declined applicants, judged by "
        f"{findings['retrains']:g} {judges} that its search did not see. They approved "
        f"{percent(point['validity'])} of it."
    )
    if calibration["basis"] == "refits":
        say("That covers retrains by the same recipe on these loans. Ones on new loans approve less of it.")
    ratio = f"{point['cost'] / closest['cost']:.1f} times" if closest["cost"] else "more than"
    say(
        f"Cost: the advice asks for {ratio} the change of advice that only just passes today, which holds in "
        f"{percent(closest['validity'])} of retrains. Of the declined, {percent(point['robust_share'])} get "
        "advice with the promise."
    )
    if locks := [name for name, points in findings["locks"].items() if _point(points, validity)]:
        say(f"It also holds for an applicant who refuses to change any one of {len(locks)} features.")
    say("Requests with no settings carry this promise. After a change, the service renews it by itself.")


def _point(points: list[dict[str, float]], validity: float) -> dict[str, float] | None:
    """The points come from the largest τ to the smallest, so this is the one that requests get."""
    return next((point for point in points if point["validity_lower_bound"] >= validity), None)


def _calibrations(client: Client, model_id: str) -> list[dict[str, Any]]:
    """The newest page."""
    return client.request("GET", f"{_path(model_id)}/calibrations")["items"]


def _path(model_id: str) -> str:
    return f"/v1/models/{quote(model_id, safe='')}"
