"""The commands `trex refit` and `trex promise`, and the sentences that describe a model's promise."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

from rich.table import Column, Table
from rich.text import Text
from typer import Argument, Option

from app.cli.answers import KINDS
from app.cli.arguments import ModelId
from app.cli.client import DEFAULT_URL, Client, Url
from app.cli.jobs import follow_job
from app.cli.output import CommandFailed, console, percent, say, warn
from app.cli.plots import Plot, check_plot, plot_backtest

FavorableValue = Annotated[
    str | None, Option(help="The label's value for a good loan. By default the model's favorable class.")
]
Promise = Annotated[
    float | None, Option(help="The share of retrains that are to approve the advice, such as 0.95.")
]
RetrainOn = Annotated[
    Literal["new_loans", "all_loans"] | None,
    Option(help="What your next retrain is fitted on. new_loans by default. all_loans gives cheaper advice."),
]
DateColumn = Annotated[
    str | None,
    Option(help="The column that says when each loan was made, to replay the promise at past dates."),
]
Groups = Annotated[
    list[str] | None,
    Option(help="A column in each of whose groups the promise must hold. Repeat it for more."),
]


def refit(
    model_id: ModelId,
    loans: Annotated[Path, Argument(exists=True, dir_okay=False, help="A table of past loans.")],
    label: Annotated[str, Option(help="The column that says how each loan turned out.")],
    favorable_value: FavorableValue = None,
    promise: Promise = None,
    variants: Annotated[int | None, Option(help="How many refits to make. 20 by default.")] = None,
    seed: Annotated[int | None, Option(help="Another seed gives other refits.")] = None,
    retrain_on: RetrainOn = None,
    date_column: DateColumn = None,
    group: Groups = None,
    plot: Plot = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Fit stand-ins for a model's retrains on past loans. With --promise, make a promise on them."""
    if plot:
        if not date_column:
            raise CommandFailed("--plot shows the backtest, which needs --date-column.")
        check_plot(plot)
    client = Client(url)
    model = client.request("GET", _path(model_id))
    options: dict[str, Any] = {"variants": variants, "seed": seed, "promise": promise}
    options |= {"retrain_on": retrain_on, "date_column": date_column, "groups": group}
    run_refit(client, model, client.upload(loans), label, favorable_value, plot, **options)


def run_refit(
    client: Client,
    model: Mapping[str, Any],
    file_id: str,
    label: str,
    favorable_value: str | None,
    plot: Path | None = None,
    **options: Any,
) -> None:
    """Run the job with those of the `options` that are not None, and say what came of it."""
    if not (favorable_value := favorable_value or model["favorable_class"]):
        raise CommandFailed(f"Say which value of {label} is a good loan with --favorable-value, such as 0.")
    body = {"model_id": model["id"], "file_id": file_id, "label": label, "favorable_value": favorable_value}
    body |= {name: value for name, value in options.items() if value is not None}
    result = follow_job(client, client.request("POST", "/v1/refits", body))["result"]
    say(
        f"Added {len(result['variants'])} refits ({result['family']}), which stand in for future retrains. "
        f"They decide {percent(result['agreement'])} of the past loans as the live model does."
    )
    if result["backtest"]:
        _show_backtest(result["backtest"])
        if plot:
            plot_backtest(result["backtest"], model["id"], plot)
    for note in result["notes"]:
        say(note)
    if result["promise"]:
        newest = _calibrations(client, model["id"])
        _show_promise(
            next(each for each in newest if each["id"] == result["calibration_id"]), options["promise"]
        )
    warn_of_lost_promise(client, model["id"])
    if result["calibration_id"] and not result["promise"]:
        best = result["best_promise"]
        offer = _offer(model["id"], best["validity"], best["covered_share"]) if best else "None is within it."
        raise CommandFailed(f"A promise of {options['promise']:g} is out of reach. {offer}")


def _offer(model_id: str, validity: float, covered_share: float) -> str:
    return (
        f"The best within reach is {validity:g}, which covers {percent(covered_share)} of the declined. "
        f"To take it, run: trex promise {model_id} {validity:g}"
    )


def _show_backtest(replays: Sequence[Mapping[str, Any]]) -> None:
    headings = "Date", "Loans", "Promised", "Covered", "Retrained", "Kept", "At old cutoff"
    table = Table(*(Column(heading, justify="right") for heading in headings), title="Backtest")
    for each in replays:
        before = each["date"], f"{each['loans']:,}", percent(each["promised"]), percent(each["covered_share"])
        table.add_row(*before, each["retrained"], percent(each["kept"]), percent(each["kept_at_old_cutoff"]))
    console().print(table)


def show_groups(findings: Mapping[str, Any], tau: float) -> None:
    """Show what one τ buys in each of a calibration's groups, if it has any."""
    if not findings["groups"]:
        return
    headings = "Validity", "Can promise", "Covered"
    table = Table(
        "Group", *(Column(heading, justify="right") for heading in headings), title=f"At τ = {tau:g}"
    )
    for group in findings["groups"]:
        point = next((point for point in group["points"] if point["tau"] == tau), None)
        names = "validity", "validity_lower_bound", "robust_share"
        cells = [percent(point[name]) for name in names] if point else ["too few"]
        table.add_row(Text(f"{group['column']} = {group['value']}"), *cells)
    console().print(table)


def warn_of_lost_promise(client: Client, model_id: str) -> None:
    """Show the model's warnings about its promise, after a change whose own response has none."""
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
    """Make a calibrated promise the model's default and have it renewed after changes, or switch it off."""
    if off == (validity is not None):
        raise CommandFailed("Give either a validity, such as 0.95, or --off.")
    client = Client(url)
    if validity is None:
        _switch_off(client, model_id)
        return
    current = [each for each in _calibrations(client, model_id) if each["current"]]
    if not (
        calibration := next((each for each in current if _point(each["result"]["points"], validity)), None)
    ):
        points = [point for each in current for point in each["result"]["points"]]
        most = math.floor(1000 * max((point["validity_lower_bound"] for point in points), default=0)) / 1000
        best = _point(points, most) if most else None
        way = _offer(model_id, most, best["robust_share"]) if best else "Run trex calibrate or trex refit."
        raise CommandFailed(f"No current calibration reaches {validity:g}. {way}")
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
    say(
        f"Promised: on average, at least {100 * validity:g}% of retrained models approve the advice. "
        f"This covers {percent(point['robust_share'])} of the declined.",
        "bold",
    )
    judges = "refits on your past loans" if calibration["basis"] == "refits" else "of your retrains"
    say(
        f"Basis: advice for {findings['applicants']:,} declined applicants, judged by "
        f"{findings['retrains']:g} {judges} that its search did not see. They approved "
        f"{percent(point['validity'])} of it."
    )
    if findings["retrain_on"]:
        say(KINDS[findings["retrain_on"]])
    ratio = f"{point['cost'] / closest['cost']:.1f} times" if closest["cost"] else "more than"
    say(
        f"Cost: the advice asks for {ratio} the change of advice that only just passes today, which holds in "
        f"{percent(closest['validity'])} of retrains."
    )
    show_groups(findings, point["tau"])
    if locks := [name for name, points in findings["locks"].items() if _point(points, validity)]:
        say(f"It also holds for an applicant who refuses to change any one of {len(locks)} features.")
    say("Requests with no settings carry this promise. After a change, the service renews it by itself.")


def _point(points: list[dict[str, float]], validity: float) -> dict[str, float] | None:
    """Return the point that requests get: the first to reach the validity, since τ falls along the list."""
    return next((point for point in points if point["validity_lower_bound"] >= validity), None)


def _calibrations(client: Client, model_id: str) -> list[dict[str, Any]]:
    """Return the newest page of a model's calibrations."""
    return client.request("GET", f"{_path(model_id)}/calibrations")["items"]


def _path(model_id: str) -> str:
    return f"/v1/models/{quote(model_id, safe='')}"
