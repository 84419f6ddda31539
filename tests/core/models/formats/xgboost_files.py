"""Fit small XGBoost models."""

import xgboost


def fit(frame, labels, kind=xgboost.XGBClassifier, eval_set=None, **settings):
    model = kind(**{"n_estimators": 12, "n_jobs": 1, "enable_categorical": True, **settings})
    return model.fit(frame, labels, eval_set=eval_set, verbose=False)
