"""The command `trex letter`, which prints or saves the letter for stored advice."""

import io
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from typer import Argument, Option

from app.cli.arguments import check_output, parse_object
from app.cli.client import DEFAULT_URL, Client, Url
from app.cli.output import CommandFailed, console, write_out
from app.cli.spec import given_options

FORMATS_BY_SUFFIX = {".html": "html", ".htm": "html", ".pdf": "pdf"}

Language = Annotated[str | None, Option(help="en, es or de. By default, that of the advice.")]
CreditReportFile = Annotated[
    Path | None,
    Option(exists=True, dir_okay=False, help="A JSON file with the credit report's agency, and any score."),
]


def letter(
    id: Annotated[
        str,
        Argument(help="The id of stored advice, which `trex explain` prints, or with --issued of a letter."),
    ],
    to: Annotated[
        str | None, Option(help="The recipient's name. With it, the complete notice is issued and stored.")
    ] = None,
    address: Annotated[list[str] | None, Option(help="A line of the recipient's address. Repeat it.")] = None,
    credit_report: CreditReportFile = None,
    release: Annotated[
        str | None,
        Option(metavar="NOTE", help="Why a letter that is held as a matter of judgment may go out."),
    ] = None,
    issued: Annotated[bool, Option("--issued", help="Get a letter that was issued before.")] = False,
    language: Language = None,
    format: Annotated[
        str | None, Option(help="text, html or pdf. By default, as the file's name ends, and else text.")
    ] = None,
    output: Annotated[
        Path | None,
        Option("--output", "-o", dir_okay=False, help="A file. Without it, the letter is printed."),
    ] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Write the letter to an applicant: the decision, its reasons, and what they can do."""
    format = format or FORMATS_BY_SUFFIX.get(output.suffix.lower() if output else "", "text")
    _check_format(format, output, is_notice=bool(to or issued))
    if not to and (address or credit_report or release):
        raise CommandFailed("--address, --credit-report and --release are for a notice. Give --to as well.")
    if issued and (to or language):
        raise CommandFailed("A letter that was issued does not change. Leave out --to and --language.")
    client, content = Client(url), io.BytesIO()
    if to:
        body = given_options(
            counterfactual_id=id,
            recipient={"name": to, "address": address or []},
            language=language,
            credit_report=read_credit_report(credit_report),
            release=release and {"note": release},
        )
        id = client.request("POST", "/v1/letters", body)["id"]
        console(stderr=True).print(f"Issued the letter {id}.")
    if to or issued:
        path = f"/v1/letters/{quote(id, safe='')}/document?format={format}"
    else:
        query = urlencode(given_options(format=format, language=language))
        path = f"/v1/counterfactuals/{quote(id, safe='')}/letter?{query}"
    client.download(path, content)
    write_out([content.getvalue()], output)


def read_credit_report(file: Path | None) -> dict[str, Any] | None:
    return parse_object(file.read_bytes(), file) if file else None


def _check_format(format: str, output: Path | None, *, is_notice: bool) -> None:
    """These come first, since a letter counts as sent as soon as it is issued."""
    if format not in ("text", "html", "pdf"):
        raise CommandFailed("format: Must be text, html or pdf.")
    if format == "pdf" and not (output and is_notice):
        raise CommandFailed("A PDF is a complete notice in a file. Give --to, --address and --output.")
    if output:
        check_output(output)
