"""The command `trex calibrate`, which measures what a model's advice can promise."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from rich.table import Column, Table
from typer import Argument, Option

from app.cli.arguments import Assignments, ModelId, parse_settings
from app.cli.client import DEFAULT_URL, Client, Url
from app.cli.jobs import follow_job
from app.cli.output import console, percent, say, warn
from app.cli.plots import Plot, check_plot, plot_calibration
from app.cli.promise import Groups, show_groups


def calibrate(
    model_id: ModelId,
    applicants: Annotated[Path, Argument(exists=True, dir_okay=False, help="A table of past applicants.")],
    variant: Annotated[str | None, Option(help="Calibrate this candidate as if it were live.")] = None,
    source: Annotated[str | None, Option(help="The source of risk, such as variants.")] = None,
    theta: Annotated[float | None, Option(help="Risk aversion.")] = None,
    lock: Annotated[
        list[str] | None, Option(help="A feature that applicants may refuse to change. Repeat it for more.")
    ] = None,
    group: Groups = None,
    plot: Plot = None,
    settings: Assignments = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Measure the cost and the validity of advice at each τ, so that requests can give a target_validity."""
    if plot:
        check_plot(plot)
    client, given = (
        Client(url),
        parse_settings(settings, variant=variant, source=source, theta=theta, locks=lock, groups=group),
    )
    body = {**given, "model_id": model_id, "file_id": client.upload(applicants)}
    job = follow_job(client, client.request("POST", "/v1/calibrations", body))
    _show(job["id"], job["result"], body.get("variant"))
    if plot:
        plot_calibration(job["result"]["points"], model_id, plot)


def _show(calibration_id: str, result: Mapping[str, Any], variant: str | None) -> None:
    headings = "τ", "Cost", "Validity", "Can promise", "Robust"
    table = Table(*(Column(heading, justify="right") for heading in headings))
    for point in result["points"]:
        shares = (percent(point[name]) for name in ("validity", "validity_lower_bound", "robust_share"))
        table.add_row(f"{point['tau']:g}", f"{point['cost']:.3f}", *shares)
    console().print(table)
    best = max(result["points"], key=lambda point: point["validity_lower_bound"])
    most = best["validity_lower_bound"]
    basis = f"{result['applicants']:,} declined applicants and {result['retrains']:g} retrains"
    say(f"Calibration {calibration_id} rests on {basis}.")
    who = f"While {variant} is live, requests" if variant else "Requests"
    reach = f"{who} with the same settings can ask for a target_validity of up to {percent(most)}."
    reach += f" That covers {percent(best['robust_share'])} of the declined."
    say(reach if most else "It can promise nothing. Add retrains, or try another source or theta.", "bold")
    show_groups(result, best["tau"])
    for name, points in result["locks"].items():
        most = max((point["validity_lower_bound"] for point in points), default=0)
        say(f"With {name} frozen: up to {percent(most)}.")
    for warning in result["warnings"]:
        warn(warning["message"])
