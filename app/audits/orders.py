"""What an audit keeps about itself. These forms are stored, so a new field needs a default."""

from dataclasses import dataclass

from app.models.lineup import Lineup
from core.features import Row
from model_store.audits import Selection

KIND = "audit"


@dataclass(frozen=True)
class AuditOrder:
    """The live file of `lineup` is the one on trial."""

    lineup: Lineup
    selection: Selection
    fill: Row


@dataclass(frozen=True)
class Cause:
    """Why `count` records could not be scored."""

    field: str
    message: str
    count: int


@dataclass(frozen=True)
class AuditResult:
    """The variant scored `checked` counterfactuals, and declined `broken` of them.

    `validity` is `1 − broken / checked`, or null where nothing was checked. `unscorable` ones come on top.
    """

    variant: str
    file_id: str
    checked: int
    broken: int
    unscorable: int
    validity: float | None
    unscorable_causes: list[Cause]
