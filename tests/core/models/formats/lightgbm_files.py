"""Fit small LightGBM models."""

import lightgbm

SMALL_GROUPS = {"min_data_in_leaf": 5, "min_data_per_group": 3, "cat_smooth": 1, "cat_l2": 1}


def train(frame, labels, categorical="auto", **settings):
    settings = {"objective": "binary", "verbose": -1, "num_threads": 1, **SMALL_GROUPS, **settings}
    return lightgbm.train(settings, lightgbm.Dataset(frame, labels, categorical_feature=categorical), 8)
