"""`trex mail`."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from typer import Argument, Option

from app.cli.arguments import Assignments, ModelId, check_output, parse_settings
from app.cli.client import DEFAULT_URL, Client, Url
from app.cli.jobs import downloaded, follow_job
from app.cli.letter import CreditReportFile, Language, read_credit_report
from app.cli.output import CommandFailed, say, warn
from app.cli.spec import given_options

# The details that can be read from several columns.
SEVERAL_COLUMNS = ("name", "address", "key_factors")
ALL, NEW, ONE_EACH, HELD = "letters.pdf", "new-letters.pdf", "letters.zip", "held.csv"


def mail(
    model_id: ModelId,
    applicants: Annotated[
        Path, Argument(exists=True, dir_okay=False, help="A table with the features, names and addresses.")
    ],
    output: Annotated[
        Path,
        Option("--output", "-o", file_okay=False, help="The folder for the letters. It is made if need be."),
    ],
    reference_column: Annotated[str | None, Option(help="The column with your own id for each row.")] = None,
    column: Annotated[
        list[str] | None,
        Option(
            metavar="DETAIL=COLUMN",
            help="A column without a usual name, such as score=FICO8. The details are name, "
            "address, city, state, "
            "postal_code, country, language, agency_name, agency_address, agency_phone, score, score_date, "
            "score_min, score_max, score_provider and key_factors. Repeat name, address or "
            "key_factors for several.",
        ),
    ] = None,
    credit_report: CreditReportFile = None,
    language: Language = None,
    duplex: Annotated[
        bool, Option(help="Add blank pages, so that on two-sided paper each letter begins a sheet.")
    ] = True,
    settings: Assignments = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Decide every application in a table, and issue the notices. Running it again issues nothing twice."""
    request = given_options(
        columns=_columns(column or ()), credit_report=read_credit_report(credit_report), language=language
    )
    given = {"include_reasons": True, "store": True} | parse_settings(
        settings, reference_column=reference_column
    )
    output.mkdir(parents=True, exist_ok=True)
    check_output(output / ALL)
    client = Client(url)
    if not client.request("GET", f"/v1/models/{quote(model_id, safe='')}")["creditor"]:
        raise CommandFailed(
            f"A notice must name its creditor. Add creditor to the spec, and run `trex update {model_id}`."
        )
    request["batch_id"] = _run_batch(client, applicants, {**given, "model_id": model_id})
    job = follow_job(client, client.request("POST", "/v1/mailings", request))
    result = client.request("GET", f"/v1/mailings/{job['id']}")["result"]
    _save(client, f"/v1/mailings/{job['id']}", result, output, duplex)
    _summarize(job["id"], result, output, has_report=bool(credit_report))


def _run_batch(client: Client, applicants: Path, batch: Mapping[str, Any]) -> str:
    """Advise the table's applicants, and return the id of the batch.

    The uploaded table is deleted afterwards. It has names and addresses, and erasure does not reach uploads.
    """
    file_id = client.upload(applicants)
    try:
        return follow_job(client, client.request("POST", "/v1/batches", {**batch, "file_id": file_id}))["id"]
    finally:
        try:
            client.request("DELETE", f"/v1/files/{file_id}")
        except CommandFailed as error:
            warn(f"The service still has its copy of {applicants}, as the file {file_id}. {error}")


def _columns(assignments: Sequence[str]) -> dict[str, Any]:
    columns: dict[str, Any] = {}
    for assignment in assignments:
        detail, equals, name = (part.strip() for part in assignment.partition("="))
        if not equals:
            raise CommandFailed(f"Write DETAIL=COLUMN: '{assignment}' has no '='.")
        columns[detail] = [*columns.get(detail, ()), name] if detail in SEVERAL_COLUMNS else name
    return columns


def _save(client: Client, path: str, result: Mapping[str, Any], folder: Path, duplex: bool) -> None:
    """A file that this run has nothing for is removed, so that an earlier run's is not printed by mistake."""
    has_letters, to_print = result["issued"] or result["already_issued"], f"{path}/document?duplex={duplex}"
    sources = {
        ALL: has_letters and to_print,
        NEW: result["issued"] and result["already_issued"] and f"{to_print}&only_new=true",
        ONE_EACH: has_letters and f"{path}/document?format=zip",
        HELD: f"{path}/rows?format=csv&status=held",
    }
    for name, source in sources.items():
        if not source:
            (folder / name).unlink(missing_ok=True)
            continue
        with downloaded(client, source) as content, (folder / name).open("wb") as file:
            shutil.copyfileobj(content, file)


def _summarize(job_id: str, result: Mapping[str, Any], folder: Path, *, has_report: bool) -> None:
    say(
        "Read "
        + "; ".join(f"{detail} from {', '.join(names)}" for detail, names in result["columns"].items())
        + "."
    )
    meanings = {
        "issued": "issued",
        "already_issued": "issued before",
        "held": "held",
        "approved": "approved, so no notice is due",
    }
    for status, meaning in meanings.items():
        if result[status]:
            say(f"{result[status]:>9,} {meaning}")
    if result["issued"] or result["already_issued"]:
        say(f"{folder / ALL} has every letter, and {folder / ONE_EACH} a file for each (mailing {job_id}).")
    if result["issued"] and result["already_issued"]:
        say(f"{folder / NEW} has only those that were issued now.")
    if result["held"]:
        warn(f"{result['held']:,} of the applicants got no letter. {folder / HELD} says what to do for each.")
    if result["issued"] and not (has_report or "agency_name" in result["columns"]):
        warn(
            "The letters name no credit report. If your decision used one, the law asks for it: "
            "give --credit-report."
        )
