"""`InputError`, which `core` raises for input that it cannot use, and helpers that name the field."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple


class Fault(NamedTuple):
    field: str
    message: str


class InputError(ValueError):
    """Something that the caller gave cannot be used. It names each field, and never an applicant's value."""

    def __init__(self, field: str, message: str, *more: Fault) -> None:
        super().__init__(field, message, *more)
        self.faults = (Fault(field, message), *more)

    def __str__(self) -> str:
        return " ".join(f"{field}: {message}" if field else message for field, message in self.faults)

    def within(self, prefix: str) -> "InputError":
        """Return the same error, with `prefix` in front of each field's path."""
        first, *more = (Fault(f"{prefix}.{field}".rstrip("."), message) for field, message in self.faults)
        return InputError(*first, *more)


def require(condition: object, field: str, message: str) -> None:
    if not condition:
        raise InputError(field, message)


@contextmanager
def inside(prefix: str) -> Iterator[None]:
    """Report the faults raised in the block as fields of `prefix`."""
    try:
        yield
    except InputError as error:
        raise error.within(prefix) from None


@contextmanager
def renamed(names: Mapping[str, str]) -> Iterator[None]:
    """Report the faults raised in the block under the names that the caller knows their fields by."""
    try:
        yield
    except InputError as error:
        first, *more = (Fault(names.get(field, field), message) for field, message in error.faults)
        raise InputError(*first, *more) from None
