"""Rewrite the parts of the OpenAPI document from which generators make poor clients. No meaning changes."""

from typing import Any

from app.http.fields import MAX_LEVEL_LENGTH

Schema = dict[str, Any]

_LEVEL = [{"type": "number"}, {"type": "string", "maxLength": MAX_LEVEL_LENGTH}, {"type": "boolean"}]
# These unions get names. A generator makes a class of each union, and names an unnamed one after the first
# place that uses it.
UNIONS: dict[str, Schema] = {
    "Level": {"anyOf": _LEVEL, "description": "A number or a category."},
    "Value": {
        "anyOf": [*_LEVEL, {"type": "null"}],
        "description": "A feature's value. Null is a missing one.",
    },
    "AnswerValue": {
        "anyOf": [{"type": kind} for kind in ("string", "integer", "number", "null")],
        "description": "A feature's value in an answer. Null is a missing one.",
    },
}
# These fields lose their defaults in the document. If they are left out the model's file decides them, but a
# generated client would send the default.
DECIDED_BY_FILE = {"Registration": ("cutoff", "output"), "NewRevision": ("cutoff", "output")}
INT32_MAX = 2**31 - 1


def respell(schemas: dict[str, Schema]) -> None:
    """Change the document's named schemas in place. Doing it twice changes nothing more."""
    for name in schemas.keys() - UNIONS.keys():
        _respell(schemas[name])
    for name, fields in DECIDED_BY_FILE.items():
        for field in fields:
            schemas[name]["properties"][field].pop("default", None)
    schemas |= UNIONS


def _respell(schema: Schema) -> None:
    for name, union in UNIONS.items():
        if schema.get("anyOf") == union["anyOf"] or schema.get("type") == [
            each["type"] for each in union["anyOf"]
        ]:
            for keyword in ("anyOf", "type", "maxLength", "title"):
                schema.pop(keyword, None)
            schema["$ref"] = f"#/components/schemas/{name}"
    if patterns := schema.pop("patternProperties", None):
        # Generators know the type of a map's values only by `additionalProperties`.
        ((schema["propertyNames"]["pattern"], schema["additionalProperties"]),) = patterns.items()
    if schema.get("type") == "integer" and schema.get("maximum", 0) > INT32_MAX + 1:
        schema["format"] = "int64"
    parts = [schema.get("items"), schema.get("additionalProperties"), *schema.get("anyOf", ())]
    for part in [*parts, *schema.get("properties", {}).values()]:
        if isinstance(part, dict):
            _respell(part)
