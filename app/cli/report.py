"""The command `trex report`, which writes a report on a model's advice by group."""

import io
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from app.cli.arguments import Assignments, ModelId, check_output, parse_settings
from app.cli.client import DEFAULT_URL, Client, Url
from app.cli.jobs import follow_job
from app.cli.output import CommandFailed, percent, say, warn, write_out
from app.cli.spec import given_options


def report(
    model_id: ModelId,
    applicants: Annotated[Path, Argument(exists=True, dir_okay=False, help="A table, one applicant a row.")],
    group: Annotated[
        list[str] | None, Option("--group", "-g", metavar="COLUMN", help="A column to compare by. Repeat it.")
    ] = None,
    output: Annotated[
        Path, Option("--output", "-o", dir_okay=False, help="The page or, for a .json file, its figures.")
    ] = Path("report.html"),
    sample: Annotated[int | None, Option(help="The most declined applicants to search.")] = None,
    label: Annotated[str | None, Option(help="The column of past outcomes, for the challenger.")] = None,
    favorable_value: Annotated[str | None, Option(help="Its value for a good loan.")] = None,
    tau: Annotated[float | None, Option(help="The risk to stay below.")] = None,
    target_validity: Annotated[float | None, Option(help="In place of --tau, by calibration.")] = None,
    settings: Assignments = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Write a report for the model's reviewers: who gets advice, its cost and its validity, by group."""
    if output.exists() and output.samefile(applicants):
        raise CommandFailed(f"{output} holds the applicants. Choose another name for the report.")
    check_output(output)
    given = parse_settings(settings, groups=group, sample=sample, tau=tau, target_validity=target_validity)
    given |= given_options(label=label, favorable_value=favorable_value)
    client = Client(url)
    body = {**given, "model_id": model_id, "file_id": client.upload(applicants)}
    job = follow_job(client, client.request("POST", "/v1/reports", body))
    content = io.BytesIO()
    if output.suffix.lower() == ".json":
        content.write(json.dumps(job["result"], indent=2).encode())
    else:
        client.download(f"/v1/reports/{job['id']}/html", content)
    write_out([content.getvalue()], output)
    _show(job["result"])
    say(f"Report {job['id']} is in {output}.")


def _show(result: Mapping[str, Any]) -> None:
    from core.reports.findings import written

    overall = result["overall"]
    say("{applicants:,} applicants, {declined:,} declined, {searched:,} searched.".format(**overall))
    if overall["robust_share"] is not None:
        say(f"Robust advice: {written('robust_share', overall['robust_share'])} of the declined")
    if overall["validity"] is not None:
        promise = f", with {percent(result['promise'])} promised" if result["promise"] else ""
        say(f"Validity: {percent(overall['validity'])}{promise}")
    if (share := overall["counteroffer_share"]) is not None:
        amount = f", for {total:,.0f} in all" if (total := overall["counteroffer_amount"]) else ""
        say(f"Counteroffers: {written('robust_share', share)} of the declined{amount}")
    if found := result["challenger"]:
        falls = (
            f"{100 * found['model_fall']:.1f} points by the model, and {100 * found['challenger_fall']:.1f}"
        )
        say(f"Plans lower the chance of default by {falls} by a challenger. That is association, not cause.")
        if doubted := [step["feature"] for step in found["steps"] if not step["confirmed"]]:
            say(f"The challenger does not confirm the gain from: {', '.join(doubted)}.")
    for finding in result["findings"]:
        say(f"Finding: {finding['message']}", "bold")
    if not result["findings"]:
        say("No finding.")
    if small := sum(group["too_small"] for group in result["groups"]):
        say(f"Too small to tell: {small} of {len(result['groups'])} groups.")
    for warning in result["warnings"]:
        warn(warning["message"])
