"""Read and write the spec, which is a registration body in a JSON file that the user edits."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from app.cli.arguments import parse_object
from app.cli.output import CommandFailed
from core.models.formats.recognition import HEAD_BYTES, Format, format_of

CLASS_FIELDS = ("favorable_class", "unfavorable_class", "favorable_classes")

Reviewed = Annotated[
    bool, Option("--reviewed", help="Mark the spec's features as reviewed, which letters need.")
]


def given_options(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def overridden(fields: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields, overridden by those `given`.

    A given class replaces the class in any of its fields.
    """
    replaced = () if given.keys().isdisjoint(CLASS_FIELDS) else CLASS_FIELDS
    return {name: value for name, value in fields.items() if name not in replaced} | dict(given)


def format_of_file(model: Path) -> Format:
    return format_of(model, _head(model))


def _head(file: Path) -> bytes:
    with file.open("rb") as stream:
        return stream.read(HEAD_BYTES)


def spec_beside(model: Path) -> Path:
    """Return the spec's default path: `model.json`, or `model.spec.json` if that is the model."""
    model = model if model.name not in ("", "..") else model.resolve()
    plain = model.with_suffix(".json")
    is_taken = plain.exists() and (plain.samefile(model) or _is_xgboost(plain))
    return model.with_suffix(".spec.json") if is_taken else plain


def _is_xgboost(file: Path) -> bool:
    head = _head(file)
    return format_of("", head) == "xgboost" and b'"features"' not in head


def read_spec(spec: Path) -> dict[str, Any]:
    if _is_xgboost(spec):
        raise CommandFailed(f"{spec} is an XGBoost model, and not a spec. Name another file.")
    return parse_object(spec.read_bytes(), spec)


def write_spec(spec: Path, fields: Mapping[str, Any]) -> None:
    """Write a spec with one line for each feature and rule, which makes it easy to edit."""
    entries = ",\n".join(f"  {_json(name)}: {_one_per_line(value)}" for name, value in fields.items())
    spec.write_text(f"{{\n{entries}\n}}\n", encoding="utf-8")


def _one_per_line(value: object) -> str:
    if not (isinstance(value, list) and value and isinstance(value[0], dict)):
        return _json(value)
    lines = ",\n".join(f"    {_json(item)}" for item in value)
    return f"[\n{lines}\n  ]"


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def as_reviewed(fields: Mapping[str, Any]) -> dict[str, Any]:
    """Return the body with every feature marked as reviewed.

    A malformed one is left for the service to refuse.
    """
    features = fields.get("features")
    if not isinstance(features, list):
        return dict(fields)
    marked = [f | {"reviewed": True} if isinstance(f, dict) and "reviewed" in f else f for f in features]
    return {**fields, "features": marked}
