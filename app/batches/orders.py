"""What a batch keeps about itself. These forms are stored, so a new field needs a default."""

from dataclasses import dataclass

from app.counterfactuals.records import Order

KIND = "batch"


@dataclass(frozen=True)
class BatchOrder:
    advice: Order
    file_id: str
    reference_column: str | None


@dataclass(frozen=True)
class Layout:
    """The model's features, and the file's other columns."""

    features: list[str]
    extras: list[str]
