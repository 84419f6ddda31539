"""The JSON of answers, which is written once, in a worker or in the service, and then stored and sent."""

from pydantic_core import to_json


def encode(value: object) -> bytes:
    """Plain data and dataclasses, with integers of any size and null for a number that is not finite."""
    return to_json(value, inf_nan_mode="null")
