"""The exact files that a computation runs on."""

from typing import NamedTuple

from model_store.models import StoredModel
from model_store.variants import variant_of


class Lineup(NamedTuple):
    """`variant` and `file_id` decide who is approved. `hedged` holds each hedged file with its weight.

    It stays true whatever happens to the model later, so it serves as a cache key and pins a job.
    """

    model_id: str
    fingerprint: str
    variant: str
    file_id: str
    hedged: tuple[tuple[str, float], ...]


def lineup_of(model: StoredModel, *, hedged: bool, variant: str | None = None) -> Lineup:
    """With `variant`, that one stands as if it were live. Without `hedged`, no other needs to be loaded."""
    live = variant_of(model, variant or model.live_variant, "variant")
    weighted = [v for v in model.variants.values() if v.weight or v is live] if hedged else []
    files = tuple((v.file_id, v.weight or 1.0) for v in weighted)
    return Lineup(model.id, model.fingerprint, live.name, live.file_id, files)
