"""The command `trex variants`, which manages a model's retrains."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from rich.table import Column, Table
from typer import Argument, Option, Typer

from app.cli.arguments import ModelId, name_from
from app.cli.client import DEFAULT_URL, Client, Url
from app.cli.converting import MLFLOW_FILE, AllowPickle, Trust, converted, needs_converting
from app.cli.converting.result import SCORE_COLUMN, Converted
from app.cli.output import CommandFailed, console, say, warn
from app.cli.promise import warn_of_lost_promise
from app.cli.spec import given_options
from core.errors import InputError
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
    trust: Trust = None,
    allow_pickle: AllowPickle = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Add retrains. A refused file does not stop the others, and one that is there already is skipped."""
    client = Client(url)
    model = client.request("GET", f"/v1/models/{quote(model_id, safe='')}")
    files = _model_files(paths, model["format"])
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
        try:
            with converted(file, trust, allow_pickle) as source:
                file_id = client.upload(source.file)
                if file_id in known and not (name or own_scores):
                    say(f"Skipped {file}: it is the variant {known[file_id]}.")
                    continue
                body = {
                    "name": name or known.get(file_id) or prefix + name_from(source.file),
                    "file_id": file_id,
                    "weight": weight,
                    "format": format_of(source.file),
                    **(
                        own_scores
                        if score_column or not source.predict
                        else _real_scores(client, model, source, scores)
                    ),
                }
            variant = client.request("POST", _path(model_id), body)
            is_known, known[file_id] = known.get(file_id) == variant["name"], variant["name"]
            say(
                f"Checked {file}, which is {variant['name']}."
                if is_known
                else f"Added {file} as {variant['name']}."
            )
            _show_warnings(variant)
        except (CommandFailed, InputError) as error:
            refused += 1
            warn(str(error), f"Refused {file}")
    if refused:
        raise CommandFailed(f"{refused} of {len(files)} files were refused.")


def _real_scores(
    client: Client, model: Mapping[str, Any], source: Converted, table: Path | None
) -> dict[str, str]:
    """Upload the real model's scores on `table` or on the reference data, and return the fields for them."""
    from app.cli.converting.scores import with_real_scores

    if not table and not model["reference_file_id"]:
        warn("Without a table as --scores, the converted file is not compared with the real model.")
        return {}
    if not table:
        with (table := source.file.with_name("reference.table")).open("wb") as stream:
            client.download(f"/v1/files/{model['reference_file_id']}", stream)
    scored = with_real_scores(source, model, table)
    return {"score_column": SCORE_COLUMN, "scores_file_id": client.upload(scored)} if scored else {}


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
    """A folder gives its ONNX, skops and MLflow models and those of the model's own `format`."""
    files = []
    for path in paths:
        is_folder = path.is_dir() and not needs_converting(path)
        found = sorted(file for file in path.iterdir() if _is_of(file, format)) if is_folder else [path]
        if not found:
            also = "" if format == "onnx" else f", and none of the format {format}"
            raise CommandFailed(f"{path} holds no .onnx file{also}.")
        files += found
    return files


def _is_of(path: Path, format: str) -> bool:
    is_model = path.suffix.lower() in (".onnx", ".skops") or format_of(path) == format != "onnx"
    return (is_model if path.is_file() else (path / MLFLOW_FILE).is_file()) and not path.name.startswith(".")
