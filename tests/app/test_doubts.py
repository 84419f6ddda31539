"""A file whose scores look wrong is refused, unless the lender's own scores confirm it."""

from dataclasses import asdict

import numpy as np
import pytest
import torch
from scipy.sparse import csr_matrix
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from core import Explainer, InputError, Settings
from core.features.schema import Schema
from core.letters.holds import find_holds
from core.models.diagnostics import model_warnings
from core.models.model import Model
from tests.app.harness import ok, refused
from tests.core.exporters import export_sklearn, export_torch, export_xgboost

RANDOM = np.random.default_rng(0)
LEVEL, NUMBER = RANDOM.integers(0, 5, 600), RANDOM.normal(size=600)
LABELS = (LEVEL % 2 + NUMBER + RANDOM.normal(0, 0.3, 600) > 0.5).astype(int)
CODED = np.column_stack([NUMBER, LEVEL]).astype(np.float32)
ONE_HOT = np.column_stack([NUMBER, np.eye(5)[LEVEL]]).astype(np.float32)


def features(points):
    return [{"name": f"x{column}", "min": -4, "max": 4} for column in range(points.shape[1])]


def from_sklearn(estimator):
    estimator.fit(CODED, LABELS)
    return export_sklearn(estimator, CODED), CODED, estimator.predict_proba(CODED)[:, 1]


def categories(is_lossy):
    return from_sklearn(HistGradientBoostingClassifier(max_iter=5, categorical_features=[False, is_lossy]))


def calibration(is_lossy):
    if is_lossy:
        return from_sklearn(
            CalibratedClassifierCV(make_pipeline(StandardScaler(), LogisticRegression()), cv=2)
        )
    return from_sklearn(make_pipeline(StandardScaler(), CalibratedClassifierCV(LogisticRegression(), cv=2)))


def sparse_matrix(is_lossy):
    from xgboost import XGBClassifier

    matrix = csr_matrix(ONE_HOT) if is_lossy else ONE_HOT
    fitted = XGBClassifier(n_estimators=4, max_depth=3, n_jobs=1).fit(matrix, LABELS)
    return export_xgboost(fitted, 6), ONE_HOT, fitted.predict_proba(matrix)[:, 1]


@pytest.mark.parametrize("is_lossy", [True, False])
@pytest.mark.parametrize("build", [categories, calibration, sparse_matrix])
def test_an_export_is_doubted_exactly_where_it_differs_from_its_library(build, is_lossy):
    content, points, expected = build(is_lossy)
    model = Model(content, Schema.from_json(features(points)), "1")
    differs = np.abs(model.predict(points.astype(float)) - expected).max() > 0.001
    assert ("lossy_export" in [notice.code for notice in model_warnings(model, None)]) == differs == is_lossy


def test_a_doubted_file_needs_the_lenders_scores(embedded_service):
    service, (content, points, _) = embedded_service, calibration(is_lossy=True)
    body = service.registration(content, features=features(points))
    assert (
        "CalibratedClassifierCV" in refused(service.post("/v1/models", json=body), 422, "file_id")["detail"]
    )

    sound = service.register(calibration(is_lossy=False)[0], features=features(points))
    variant = {"name": "next", "file_id": body["file_id"]}
    refused(service.post(f"/v1/models/{sound['id']}/variants", json=variant), 422, "file_id")

    # A lender whose own system runs this very file has its scores.
    score = Model(content, Schema.from_json(features(points)), "1").predict(np.zeros((1, 2)))[0]
    checks = [{"input": {"x0": 0, "x1": 0}, "score": float(score)}]
    ok(service.post("/v1/models", json=body | {"checks": checks}), 201)
    revision = {name: value for name, value in body.items() if name not in ("id", "file_id")}
    ok(service.put(f"/v1/models/{body['id']}", json=revision))


def test_advice_from_a_stored_file_that_is_refused_today_is_held():
    class Centered(torch.nn.Module):
        def forward(self, rows):
            return rows[:, :1] - rows[:, 1:].mean(0)

    content, schema = export_torch(Centered(), 2), Schema.from_json(features(CODED))
    with pytest.raises(InputError):
        Model(content, schema, "1", output="logit")
    explainer = Explainer(Model.stored(content, schema, "1", output="logit"))
    answer = explainer.explain({"x0": 2, "x1": 0}, Settings(tau=1, samples=10))
    holds = find_holds(asdict(answer), schema, {}, "en")
    assert "file_no_longer_accepted" in [hold.code for hold in holds]


def test_a_letter_is_held_wherever_rounding_makes_the_file_decide_unlike_its_library():
    # The table has only even hundredths, so every split lies on an odd one.
    even = np.arange(0, 60, 2)[:, None] / 100
    fitted = make_pipeline(StandardScaler(), DecisionTreeClassifier()).fit(even, np.arange(30) % 2)
    schema = Schema.from_json([{"name": "x0", "min": 0, "max": 1, "step": 0.01}])
    model = Model(export_sklearn(fitted, even.astype(np.float32)), schema, "1")
    points = np.arange(59)[:, None] / 100
    answers = Explainer(model).explain_batch([{"x0": x} for x in points[:, 0].tolist()], Settings(tau=1))
    holds = [[hold.code for hold in find_holds(asdict(answer), schema, {}, "en")] for answer in answers]
    is_held = np.array(["decision_in_doubt" in codes for codes in holds])
    differs = np.array([answer.status == "already_approved" for answer in answers]) != fitted.predict(points)
    assert differs.any() and is_held[differs].all() and not is_held[::2].any()
    plans = [[answer.counterfactual["x0"]] for answer in answers if answer.changes]
    assert plans and fitted.predict(plans).all()
