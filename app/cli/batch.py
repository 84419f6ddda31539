"""The command `trex batch`, which gets advice for a file of applicants."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from app.cli.arguments import Assignments, check_output, parse_settings
from app.cli.client import DEFAULT_URL, Client, Url
from app.cli.jobs import follow_job, save_rows
from app.cli.output import CommandFailed, console, warn


def batch(
    model_id: Annotated[str, Argument(help="A registered model.")],
    applicants: Annotated[Path, Argument(exists=True, dir_okay=False, help="A table, one applicant a row.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", dir_okay=False, help="A .csv or .jsonl file. Without it, CSV is printed."),
    ] = None,
    reference_column: Annotated[str | None, Option(help="The column with your own id for each row.")] = None,
    tau: Annotated[float | None, Option(help="The risk to stay below.")] = None,
    target_validity: Annotated[float | None, Option(help="In place of --tau, by calibration.")] = None,
    theta: Annotated[float | None, Option(help="Risk aversion.")] = None,
    reasons: Annotated[bool, Option("--reasons", help="Give the reasons for each decline too.")] = False,
    settings: Assignments = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Get advice for every applicant in a file."""
    if output:
        _check_output(output, applicants)
    given = parse_settings(
        settings,
        tau=tau,
        target_validity=target_validity,
        theta=theta,
        include_reasons=reasons or None,
        reference_column=reference_column,
    )
    client = Client(url)
    body = {**given, "model_id": model_id, "file_id": client.upload(applicants)}
    job = follow_job(client, client.request("POST", "/v1/batches", body))
    save_rows(client, f"/v1/batches/{job['id']}/rows", output)
    ended = client.request("GET", f"/v1/batches/{job['id']}")
    console(stderr=not output).print(_summary(job["id"], ended["result"], output), soft_wrap=True)
    if held := ended["held"]:
        warn(f"The advice in {held:,} of the rows is held, and must not go out. Their holds say what to do.")


def _check_output(output: Path, applicants: Path) -> None:
    if output.exists() and output.samefile(applicants):
        raise CommandFailed(f"{output} holds the applicants. Choose another name for the advice.")
    check_output(output)


def _summary(job_id: str, counts: Mapping[str, int], output: Path | None) -> str:
    lines = [f"{count:>9,} {status}" for status, count in counts.items() if count]
    where = f", written to {output}" if output else ""
    return "\n".join([*lines, f"{sum(counts.values()):>9,} in all{where} (batch {job_id})"])
