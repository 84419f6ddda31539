"""Pick an example applicant to try a model with."""

import math
from typing import TYPE_CHECKING

import numpy as np

from core.arrays import Array
from core.features.feature import Row
from core.features.schema import Schema

if TYPE_CHECKING:
    from core.models.model import Model

CANDIDATES = 1000


def synthetic_applicants(schema: Schema) -> Array:
    """Return points in round numbers, drawn from the features' ranges alone."""
    points = schema.examples(CANDIDATES)
    rounded = points.copy()
    for column in np.flatnonzero(~schema.is_derived & (schema.low < schema.high)):
        width = schema.high[column] - schema.low[column]
        rounded[:, column] = np.round(points[:, column], 2 - math.floor(math.log10(width)))
    return schema.derive(rounded, points)


def pick_declined(model: "Model", points: Array, seed: int) -> Row:
    """Return a row from the middle half of the declined by score.

    If nobody is declined, return the lowest.
    """
    points = points[:CANDIDATES]
    points = points[np.isfinite(model.predict(points))]
    scores = model.predict(points)
    is_approved = model.decision.approves(scores, points)
    ranked, declined = np.lexsort((model.decision.logit(scores), is_approved)), int((~is_approved).sum())
    typical = ranked[declined // 4 : max(declined - declined // 4, 1)]
    return model.schema.row(points[np.random.default_rng(seed).choice(typical)])
