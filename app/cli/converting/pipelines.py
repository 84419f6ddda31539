"""Convert a fitted scikit-learn classifier to ONNX, with an input for each column that it reads."""

import copy
import warnings
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from onnx import TensorProto
from skl2onnx import convert_sklearn, update_registered_converter
from skl2onnx.algebra.onnx_ops import OnnxCast, OnnxConcat, OnnxGather, OnnxIsNaN
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from sklearn.compose import ColumnTransformer
from sklearn.impute import MissingIndicator, SimpleImputer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from app.cli.converting.result import Converted
from app.cli.output import CommandFailed


def convert_pipeline(model: Any, target: Path) -> Converted:
    """Write `model` to `target`. A search over parameters stands for its best estimator."""
    model = getattr(model, "best_estimator_", model)
    if not hasattr(model, "predict_proba"):
        raise CommandFailed(f"The file holds a {type(model).__name__}, which has no predict_proba.")
    exported = copy.deepcopy(model)
    steps = _steps(exported)
    every = list(map(str, getattr(steps[0], "feature_names_in_", ())))
    if not every:
        inputs = [("input", FloatTensorType([None, steps[0].n_features_in_]))]
        target.write_bytes(_export(steps, inputs))
        return Converted(target, model.predict_proba, list(map(str, model.classes_)))
    read: set[str] = set()
    levels: dict[str, list[Any]] = {}
    for columns, branch in _branches(steps, every):
        read.update(columns)
        levels |= _encode_as_text(columns, branch)
    names = [name for name in every if name in read]
    if not isinstance(steps[0], ColumnTransformer):
        # The exporter gives an input for each column only to a pipeline that starts by selecting columns.
        selection = ColumnTransformer([("all", "passthrough", names)])
        steps.insert(0, selection.fit(pd.DataFrame(0.0, index=[0], columns=names)))
    inputs = [(name, (StringTensorType if name in levels else FloatTensorType)([None, 1])) for name in names]
    target.write_bytes(_export(steps, inputs))

    def predict(frame: pd.DataFrame) -> Any:
        return model.predict_proba(frame.reindex(columns=every))

    return Converted(target, predict, list(map(str, model.classes_)), names, levels)


def _steps(model: Any) -> list[Any]:
    """Return the steps of a pipeline and of those within it, or else the estimator alone."""
    if not isinstance(model, Pipeline):
        return [] if model in (None, "passthrough") else [model]
    return [step for _, part in model.steps for step in _steps(part)]


def _branches(steps: Sequence[Any], names: list[str]) -> Iterator[tuple[list[str], list[Any]]]:
    """Yield each group of columns that is read, with the steps that it goes through first."""
    if not isinstance(first := steps[0], ColumnTransformer):
        yield names, list(steps)
        return
    for index, (label, transformer, _) in enumerate(first.transformers_):
        columns = list(map(str, getattr(transformer, "feature_names_in_", ())))
        # The exporter finds columns by name only, since the inputs leave out those that are dropped.
        first.transformers_[index] = label, transformer if columns else "drop", columns
        yield columns, _steps(transformer)


def _encode_as_text(columns: Sequence[str], steps: Sequence[Any]) -> dict[str, list[Any]]:
    """Return the levels that an encoder knows of each column, and make it and its imputer take them as text.

    A column of numbered levels is thus drafted as a category, and may share an imputer with columns of text.
    """
    imputers = list(takewhile(lambda step: isinstance(step, SimpleImputer), steps))
    encoder = next(iter(steps[len(imputers) :]), None)
    categories = getattr(encoder, "categories_", ())
    if encoder is None or not columns or len(categories) != len(columns):
        return {}
    encoder.categories_ = list(map(_as_text, categories))
    for imputer in imputers:
        imputer.statistics_, imputer.fill_value = _as_text(imputer.statistics_), None
        # In ONNX a text cannot be NaN. The service gives an empty text for a missing value.
        [imputer.missing_values] = _as_text(
            ["" if pd.isna(imputer.missing_values) else imputer.missing_values]
        )
    return {name: known.tolist() for name, known in zip(columns, categories, strict=True)}


def _as_text(levels: Iterable[Any]) -> Any:
    return np.array([f"{level:.15g}" if isinstance(level, float) else str(level) for level in levels], object)


def _export(steps: Sequence[Any], inputs: Sequence[tuple[str, Any]]) -> bytes:
    _register_booster(steps[-1])
    # Scaling in float64, as scikit-learn does, keeps a whole number on its own side of a tree's split.
    options = {id(steps[-1]): {"zipmap": False}, StandardScaler: {"div": "div_cast"}}
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        graph = convert_sklearn(
            make_pipeline(*steps),
            "model",
            inputs,
            options=options,
            target_opset={"": 18, "ai.onnx.ml": 3},
            custom_parsers={SimpleImputer: _parse_imputer},
        )
    return graph.SerializeToString()


def _parse_imputer(scope: Any, imputer: SimpleImputer, inputs: list[Any], custom_parsers: Any = None) -> Any:
    """Add the columns of `add_indicator` to an imputer's output, which the exporter would leave out."""
    kind = type(inputs[0].type)
    operator = scope.declare_local_operator("SklearnSimpleImputer", imputer)
    operator.inputs.extend(inputs)
    operator.outputs.append(filled := scope.declare_local_variable("filled", kind()))
    if not (imputer.add_indicator and len(imputer.indicator_.features_)):
        return [filled]
    operator = scope.declare_local_operator("MissingIndicator", imputer.indicator_)
    operator.inputs.extend([*inputs, filled])
    operator.outputs.append(both := scope.declare_local_variable("indicated", kind()))
    return [both]


def _indicator_shape(operator: Any) -> None:
    width = operator.inputs[-1].type.shape[1] + len(operator.raw_operator.features_)
    operator.outputs[0].type.shape = [None, width]


def _convert_indicator(scope: Any, operator: Any, container: Any) -> None:
    (*sources, filled), version = operator.inputs, container.target_opset
    source = OnnxConcat(*sources, axis=1, op_version=version)
    columns = OnnxGather(source, operator.raw_operator.features_.astype(np.int64), axis=1, op_version=version)
    flags = OnnxCast(OnnxIsNaN(columns, op_version=version), to=TensorProto.FLOAT, op_version=version)
    OnnxConcat(filled, flags, axis=1, op_version=version, output_names=operator.outputs).add_to(
        scope, container
    )


update_registered_converter(MissingIndicator, "MissingIndicator", _indicator_shape, _convert_indicator)


def _register_booster(classifier: Any) -> None:
    """Teach the exporter an XGBoost or LightGBM classifier that ends a pipeline."""
    match type(classifier).__module__.partition(".")[0]:
        case "xgboost":
            from onnxmltools.convert.xgboost.operator_converters.XGBoost import convert_xgboost as converter
        case "lightgbm":
            from onnxmltools.convert.lightgbm.operator_converters.LightGbm import (
                convert_lightgbm as converter,
            )
        case _:
            return
    kind, options = type(classifier), {"nocl": [True, False], "zipmap": [True, False]}
    update_registered_converter(
        kind, kind.__name__, calculate_linear_classifier_output_shapes, converter, options=options
    )
