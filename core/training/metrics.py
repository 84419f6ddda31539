"""How good a model is on held-out rows, and how far its variants disagree with it."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Array, Indices
from core.decision import Decision
from core.ranks import ranks

WEAK_AUC = 0.6
# An AUC above SUSPECT_AUC suggests a leak, since real outcomes are never that predictable. On fewer than
# SUSPECT_ROWS rows it may be chance.
SUSPECT_AUC, SUSPECT_ROWS = 0.999, 50


@dataclass(frozen=True)
class Metrics:
    """How the base model and its variants do on held-out rows.

    The last three fields are None without variants.

    `majority_accuracy` is what always giving the commoner outcome would score. `disagreement` is the share
    of rows that a variant decides otherwise than the base model, on average, and `contested_share` the share
    that any variant does. `score_spread` is the mean over rows of the standard deviation of their scores.
    """

    test_rows: int
    accuracy: float
    majority_accuracy: float
    auc: float
    approved_share: float
    disagreement: float | None
    contested_share: float | None
    score_spread: float | None

    def cautions(self) -> list[str]:
        """Return the reasons, if any, why a user should not rely on the model as it is."""
        is_suspect = self.auc > SUSPECT_AUC and self.test_rows >= SUSPECT_ROWS
        found = {
            "The model approves none of the held-out rows. Lower the cutoff.": self.approved_share == 0,
            "The model approves all of the held-out rows. Raise the cutoff.": self.approved_share == 1,
            "The model ranks the held-out rows little better than chance. Check the label, the favorable "
            "class and the features, or train for more epochs.": self.auc < WEAK_AUC,
            "The model ranks the held-out rows all but perfectly. Check that no column gives the outcome "
            "away, as one that was known only after the decision does.": is_suspect,
        }
        return [caution for caution, applies in found.items() if applies]


def measure(scores: Array, labels: Indices, cutoff: float = 0.5) -> Metrics:
    """Return the metrics of `scores`, which are favorable probabilities, [models, rows], base model first."""
    approved = Decision(cutoff).passes(scores)
    differs = approved[1:] != approved[0]
    return Metrics(
        test_rows=len(labels),
        accuracy=float((approved[0] == labels).mean()),
        majority_accuracy=float(max(labels.mean(), 1 - labels.mean())),
        auc=auc(scores[0], labels),
        approved_share=float(approved[0].mean()),
        disagreement=float(differs.mean()) if len(differs) else None,
        contested_share=float(differs.any(0).mean()) if len(differs) else None,
        score_spread=float(scores.std(0, ddof=1).mean()) if len(differs) else None,
    )


def auc(scores: Array, labels: Indices) -> float:
    """Return the chance that a favorable row outscores an unfavorable one. A tie counts as half."""
    favorable = int(np.sum(labels))
    wins = ranks(scores)[labels == 1].sum() - favorable * (favorable + 1) / 2
    return float(wins / (favorable * (len(labels) - favorable)))
