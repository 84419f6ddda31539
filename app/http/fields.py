"""The types that request bodies are made of.

Bodies are validated on the event loop, where each fault costs time. So every list, map and text has a bound,
and a list or map that can occur many times in one body stops at its first fault (`fail_fast`).
"""

from itertools import islice
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    model_validator,
)

from core.features.feature import is_number
from core.features.schema import MAX_FEATURES

T = TypeVar("T")

MAX_LEVELS = 1000
# This is the limit of a cell in a CSV file, from which a level may be drafted.
MAX_LEVEL_LENGTH = 131_072
MAX_LANGUAGES = 100
MAX_UNKNOWN_FIELDS = 5


class Body(BaseModel):
    """The base of request bodies. It refuses unknown fields, and does not read `"1"` or `true` as numbers."""

    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _with_few_unknown_fields(cls, data: Any) -> Any:
        """Drop all but the first few unknown fields, which are enough to refuse the body with."""
        if not isinstance(data, dict) or len(data) <= MAX_UNKNOWN_FIELDS:
            return data
        known = cls.model_fields
        unknown = islice((name for name in data if name not in known), MAX_UNKNOWN_FIELDS)
        return {name: data[name] for name in (*filter(data.__contains__, known), *unknown)}


def _whole(value: object) -> object:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _level(value: object) -> object:
    if not (isinstance(value, str | bool) or is_number(value)):
        raise ValueError("Must be text, true, false, or a finite number that float32 can hold")
    if isinstance(value, str) and len(value) > MAX_LEVEL_LENGTH:
        raise ValueError(f"Must have at most {MAX_LEVEL_LENGTH:,} characters")
    return value


def _one_of(*types: str) -> WithJsonSchema:
    return WithJsonSchema({"type": list(types), "maxLength": MAX_LEVEL_LENGTH})


# Lets an integer field take 1000.0, as JSON Schema does.
WHOLE = BeforeValidator(_whole)

Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=100)]
Text = Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f]*$", min_length=1, max_length=256)]
# Text that may run over several lines.
Paragraphs = Annotated[
    str, Field(pattern=r"^[^\x00-\x08\x0b\x0c\x0e-\x1f\x7f]*$", min_length=1, max_length=4000)
]
Language = Annotated[str, Field(pattern=r"^[a-z]{2,3}$", max_length=3)]
ByLanguage = Annotated[dict[Language, T], Field(max_length=MAX_LANGUAGES, fail_fast=True)]
# True and false are for yes/no features. The model's features refuse them for any other.
Level = Annotated[Any, PlainValidator(_level), _one_of("number", "string", "boolean")]
Levels = Annotated[list[Level], Field(max_length=MAX_LEVELS, fail_fast=True)]
# The names in these two types are checked later, against the model's features.
FeatureNames = Annotated[
    list[Annotated[str, Field(max_length=MAX_LEVEL_LENGTH)]], Field(max_length=MAX_FEATURES, fail_fast=True)
]
ByFeature = Annotated[dict[str, T], Field(max_length=MAX_FEATURES, fail_fast=True)]
# A row's values are checked later, since only the model's features can say what is allowed.
Row = ByFeature[Annotated[Any, _one_of("number", "string", "boolean", "null")]]
