"""`trex variants`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from rich.table import Column, Table
from typer import Argument, Option, Typer

from app.cli.arguments import ModelId, name_from
from app.cli.client import DEFAULT_URL, Client, Url
from app.cli.output import CommandFailed, console, say, warn
from app.cli.promise import warn_of_lost_promise
from app.cli.spec import given_options
from core.models.formats import format_of

VariantName = Annotated[str, Argument(help="One of its variants.")]


def variant_commands() -> Typer:
    cli = Typer(name="variants", help="Manage a model's retrains.", no_args_is_help=True)
    cli.command("list")(list_variants)
    for command in (add, weigh, promote, delete):
        cli.command()(command)
    return cli


def add(
    model_id: ModelId,
    paths: Annotated[
        list[Path],
        Argument(exists=True, help="Model files, or folders of them. The suffix gives the format."),
    ],
    weight: Annotated[float, Option(min=0, help="0 adds candidates, which advice does not depend on.")] = 1,
    name: Annotated[str | None, Option(help="The name for one file. By default it is the file's.")] = None,
    prefix: Annotated[str, Option(help="Text to put before each file's name, such as 2026-03-.")] = "",
    score_column: Annotated[
        str | None, Option(help="The column with your own scores by this file, which its letters need.")
    ] = None,
    scores: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="The table with it. The reference data by default."),
    ] = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Add retrains. A refused file does not stop the others, and one that is there already is skipped."""
    client = Client(url)
    files = _model_files(paths, client.request("GET", f"/v1/models/{quote(model_id, safe='')}")["format"])
    if name and len(files) > 1:
        raise CommandFailed(f"--name is for one file, and there are {len(files)}. Use --prefix.")
    if (scores or score_column) and len(files) > 1:
        raise CommandFailed(f"A column of scores is for one file, and there are {len(files)}.")
    own_scores = given_options(score_column=score_column, scores_file_id=scores and client.upload(scores))
    known = {
        variant["file_id"]: variant["name"] for variant in client.request("GET", _path(model_id))["items"]
    }
    refused = 0
    for file in files:
        file_id = client.upload(file)
        if file_id in known and not (name or own_scores):
            say(f"Skipped {file}: it is the variant {known[file_id]}.")
            continue
        body = {
            "name": name or known.get(file_id) or prefix + name_from(file),
            "file_id": file_id,
            "weight": weight,
            "format": format_of(file),
            **own_scores,
        }
        try:
            variant = client.request("POST", _path(model_id), body)
            known[file_id] = variant["name"]
            say(f"Added {file} as {variant['name']}.")
            _show_warnings(variant)
        except CommandFailed as error:
            refused += 1
            warn(str(error), f"Refused {file}")
    if refused:
        raise CommandFailed(f"{refused} of {len(files)} files were refused.")


def list_variants(model_id: ModelId, url: Url = DEFAULT_URL) -> None:
    """List the variants, with their weights and files."""
    table = Table(
        Column("Name", overflow="fold"), "Role", Column("Weight", justify="right"), "Search", "File"
    )
    variants = Client(url).request("GET", _path(model_id))["items"]
    for variant in variants:
        role = "live" if variant["live"] else "hedged" if variant["weight"] else "candidate"
        table.add_row(
            variant["name"], role, f"{variant['weight']:g}", variant["search"], variant["file_id"][:12]
        )
    console().print(table)
    for variant in variants:
        _show_warnings(variant)


def weigh(
    model_id: ModelId,
    name: VariantName,
    weight: Annotated[float, Argument(min=0, help="0 stops hedging against it.")],
    url: Url = DEFAULT_URL,
) -> None:
    """Change a variant's weight."""
    variant = Client(url).request("PATCH", _path(model_id, name), {"weight": weight})
    say(f"{name} has a weight of {weight:g}.")
    _show_warnings(variant)


def promote(
    model_id: ModelId,
    name: VariantName,
    audit: Annotated[str | None, Option(help="The id of an audit that it has to have passed.")] = None,
    min_validity: Annotated[float | None, Option(help="The validity that passes, such as 0.95.")] = None,
    max_unscorable: Annotated[
        float | None, Option(help="The share that may be unscorable, and not count as broken.")
    ] = None,
    since: Annotated[str | None, Option(help="Judge only advice from this date or time on.")] = None,
    promised_only: Annotated[
        bool, Option("--promised-only", help="Judge only the advice that carried a promise.")
    ] = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Make a variant live."""
    gate = {"audit_id": audit, "min_validity": min_validity, "max_unscorable": max_unscorable}
    selection = {"since": since, "promised_only": promised_only}
    variant = Client(url).request("POST", _path(model_id, name, "promote"), gate | selection)
    say(f"{name} is live.")
    _show_warnings(variant)


def delete(model_id: ModelId, name: VariantName, url: Url = DEFAULT_URL) -> None:
    """Delete a variant that is not live, and that gave no stored advice."""
    client = Client(url)
    client.request("DELETE", _path(model_id, name))
    say(f"Deleted {name}.")
    warn_of_lost_promise(client, model_id)


def _show_warnings(variant: Mapping[str, Any]) -> None:
    for warning in variant["warnings"]:
        warn(warning["message"], f"Warning ({variant['name']})")


def _path(model_id: str, *rest: str) -> str:
    return "/".join(quote(part, safe="") for part in ("", "v1", "models", model_id, "variants", *rest))


def _model_files(paths: Sequence[Path], format: str) -> list[Path]:
    """A folder gives its ONNX files and those of the model's own `format`, and no tables or notes."""
    files = []
    for path in paths:
        found = sorted(file for file in path.iterdir() if _is_of(file, format)) if path.is_dir() else [path]
        if not found:
            also = "" if format == "onnx" else f", and none of the format {format}"
            raise CommandFailed(f"{path} holds no .onnx file{also}.")
        files += found
    return files


def _is_of(path: Path, format: str) -> bool:
    is_model = path.suffix.lower() == ".onnx" or format_of(path) == format != "onnx"
    return is_model and path.is_file() and not path.name.startswith(".")
