"""The JSON of answers, which is written once, in a worker or in the service, and then stored and sent."""

from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

from pydantic import TypeAdapter
from pydantic_core import to_json

T = TypeVar("T")

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


def encode(value: object) -> bytes:
    """Plain data and dataclasses, with integers of any size and null for a number that is not finite."""
    return to_json(value, inf_nan_mode="null")


def decode(kind: type[T], text: str | bytes | None) -> T:
    """The inverse of `encode`, for a dataclass or any other annotated type."""
    return _adapter(kind).validate_json(text or "null")


def merged(first: str, second: str) -> str:
    """One JSON object with the fields of two that are not empty, without parsing them."""
    return f"{first[:-1]},{second[1:]}"
