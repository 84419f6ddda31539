"""Load a skops file, a pickle or an MLflow folder, and write the model as a file that the service reads."""

import json
import shlex
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import skops.io
import yaml

from app.cli.converting.pipelines import convert_pipeline
from app.cli.converting.result import Converted
from app.cli.output import CommandFailed, say

# skops does not know this type, which only describes an array and is in nearly every pipeline.
TRUSTED = ["numpy.dtype"]
# The MLflow flavors that are read, each with its key for the model's file.
FLAVORS = {"xgboost": "data", "lightgbm": "data", "onnx": "data", "sklearn": "pickled_model"}


def convert(path: Path, folder: Path, trust: Collection[str], allow_pickle: bool) -> Converted:
    """Write the model at `path` into `folder`, in a file with the same stem."""
    flavor, file, model_class = _mlflow_file(path) if path.is_dir() else ("sklearn", path, "")
    stem = folder / (path.resolve().name if path.is_dir() else path.stem)
    with _explained(f"{file} cannot be loaded"):
        if file.suffix.lower() == ".skops":
            model = _load_skops(file, trust)
        elif flavor == "sklearn" or file.suffix == ".pkl":
            model = _load_pickle(file, allow_pickle)
        elif flavor == "lightgbm":
            import lightgbm

            model = lightgbm.Booster(model_file=file)
        elif flavor == "xgboost" and find_spec("xgboost"):
            import xgboost

            model = xgboost.XGBClassifier() if model_class.endswith("Classifier") else xgboost.Booster()
            model.load_model(file)
        else:
            suffix = ".onnx" if flavor == "onnx" else ".xgb"
            return Converted(Path(shutil.copy(file, f"{stem}{suffix}")))
    with _explained(f"{path} cannot be converted"):
        match type(model).__module__.partition(".")[0]:
            case "lightgbm":
                return _convert_lightgbm(model, Path(f"{stem}.txt"))
            case "xgboost":
                return _convert_xgboost(model, Path(f"{stem}.ubj"))
        return convert_pipeline(model, Path(f"{stem}.onnx"))


@contextmanager
def _explained(what: str) -> Iterator[None]:
    """Show a library's own error, which may be of any type, as the command's failure."""
    try:
        yield
    except (CommandFailed, ModuleNotFoundError):
        raise
    except Exception as error:
        raise CommandFailed(f"{what}: {str(error)[:500] or type(error).__name__}") from None


def _mlflow_file(folder: Path) -> tuple[str, Path, str]:
    """Return an MLflow folder's flavor, model file and model class. Code in the folder is never run."""
    with _explained(f"{folder / 'MLmodel'} cannot be read"):
        flavors = yaml.safe_load((folder / "MLmodel").read_bytes())["flavors"]
        if not (flavor := next((name for name in FLAVORS if name in flavors), None)):
            raise CommandFailed(
                f"{folder} has the flavors {', '.join(flavors)}, and only these are read: "
                f"{', '.join(FLAVORS)}. Export the model to ONNX or PMML."
            )
        return flavor, folder / flavors[flavor][FLAVORS[flavor]], flavors[flavor].get("model_class", "")


def _load_skops(file: Path, trust: Collection[str]) -> Any:
    """Load a skops file whose types the user trusts. An MLflow folder's own list of types does not count."""
    content, trusted = file.read_bytes(), [*TRUSTED, *trust]
    if unknown := [name for name in skops.io.get_untrusted_types(data=content) if name not in trusted]:
        options = shlex.join(word for name in unknown for word in ("--trust", name))
        raise CommandFailed(
            f"{file} holds types that skops does not vouch for, so it was not loaded. If you trust its "
            f"author and expect these types, add: {options}"
        )
    return skops.io.loads(content, trusted=trusted)


def _load_pickle(file: Path, is_allowed: bool) -> Any:
    if not is_allowed:
        raise CommandFailed(
            f"{file} is a pickle, which can run any code, so it was not loaded. Save the model with "
            "skops.io.dump or, if you trust its author, add --allow-pickle."
        )
    return joblib.load(file)


def _convert_lightgbm(model: Any, target: Path) -> Converted:
    booster = getattr(model, "booster_", model)
    booster.save_model(target)
    classes = list(map(str, range(max(2, booster.num_model_per_iteration()))))
    if (labels := list(map(str, getattr(model, "classes_", classes)))) != classes:
        pairs = ", ".join(f"{number} is {label}" for number, label in zip(classes, labels, strict=True))
        say(f"LightGBM's file numbers its classes: {pairs}.")

    def predict(rows: Any) -> Any:
        return _by_class(booster.predict(rows))

    names = booster.feature_name()
    return Converted(target, predict, classes, () if names[0] == "Column_0" else names)


def _convert_xgboost(model: Any, target: Path) -> Converted:
    import xgboost

    model.save_model(target)
    booster = model if isinstance(model, xgboost.Booster) else model.get_booster()
    count = int(json.loads(booster.save_config())["learner"]["learner_model_param"]["num_class"])

    def predict(rows: Any) -> Any:
        # After early stopping, a classifier stops at its best round, and a `Booster` does not.
        if model is booster:
            return _by_class(booster.predict(xgboost.DMatrix(rows, enable_categorical=True)))
        return model.predict_proba(rows)

    return Converted(target, predict, list(map(str, range(max(2, count)))), booster.feature_names or ())


def _by_class(scores: Any) -> Any:
    return scores if scores.ndim > 1 else np.column_stack([1 - scores, scores])
