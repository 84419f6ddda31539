"""Measure how well a model's inputs predict each group, which says how far they can stand in for it."""

import warnings

import numpy as np

from core.arrays import Array, Indices
from core.features.schema import Schema
from core.reports.groups import FEWEST, Grouping


def proxy_aucs(schema: Schema, points: Array, places: Indices, grouping: Grouping) -> list[float | None]:
    """Return, for each group, the AUC with which a random forest tells its members from everyone else.

    The `[n, F]` points are those of the applicants at these `places` of the grouping. The forest is judged on
    applicants that it was not fitted on, and does not get the grouping's own column. The AUC is None for a
    group that has too few of the points.
    """
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.metrics import roc_auc_score
    from sklearn.model_selection import StratifiedKFold, cross_val_predict

    inputs = points[:, [f.model_input and f.name != grouping.column for f in schema.features]]
    members, aucs = grouping.members[places], dict[int, float]()
    groups, counts = np.unique(members, return_counts=True)
    if inputs.shape[1] and (counts >= FEWEST).any() and len(groups) > 1:
        forest = RandomForestClassifier(40, min_samples_leaf=5, max_depth=10, random_state=0)
        folds = StratifiedKFold(3, shuffle=True, random_state=0)
        # scikit-learn warns of a group that is too small to be in every fold.
        with warnings.catch_warnings(action="ignore"):
            chances = cross_val_predict(forest, inputs, members, cv=folds, method="predict_proba")
        for group, count, own in zip(groups.tolist(), counts, chances.T, strict=True):
            if FEWEST <= count <= len(members) - FEWEST:
                aucs[group] = float(roc_auc_score(members == group, own))
    return [aucs.get(group) for group in range(len(grouping.values))]
