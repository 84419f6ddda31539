"""Write and read the JSON that is stored or sent. `formats` has the schemas of what is stored."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

T = TypeVar("T")

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def encode(value: object) -> bytes:
    """Return the JSON of plain data or a dataclass. A number that is not finite becomes null."""
    if isinstance(value, Stored):
        return _adapter(type(value)).dump_json(value, warnings=False)
    return to_json(value, inf_nan_mode="null")


def decode(kind: type[T], text: str | bytes | None) -> T:
    """Parse JSON into a dataclass or any other annotated type. This is the inverse of `encode`."""
    return _adapter(kind).validate_json(text or "null")


def merged(first: str, second: str) -> str:
    """Join the fields of two JSON objects into one, without parsing them. Neither may be empty."""
    return f"{first[:-1]},{second[1:]}"


@dataclass(frozen=True, kw_only=True)
class Stored:
    """The base of a stored JSON object. One without a `version` is of version 1.

    A worker refuses a version that it does not know, rather than misread it.
    """

    version: Literal[1] = 1
