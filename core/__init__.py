"""The mathematics of Entropic T-Rex, for use without the service.

The names in `__all__` are public and stay as they are. Everything else in the package is private. They load
on first use, so that a process that only handles rows and settings never imports torch.

Importing this package turns off onnxruntime's telemetry, whose reports can quote applicants' values.
"""

import os
import sys
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from core.answers import Answer, Assessment
    from core.errors import InputError
    from core.explainer import Explainer
    from core.features.schema import Schema
    from core.models.model import Model
    from core.settings import Constraint, Settings

# onnxruntime reads the variable once, when it is imported. After that, only its own call has an effect.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
if "onnxruntime" in sys.modules:
    sys.modules["onnxruntime"].disable_telemetry_events()
# torch would send some products on a GPU to Triton, which needs a C compiler and seconds for each new shape.
# It reads this variable when it is imported.
os.environ.setdefault("TORCH_DISABLE_NATIVE_JIT", "1")

__all__ = [
    "Answer",
    "Assessment",
    "Constraint",
    "Explainer",
    "InputError",
    "Model",
    "Schema",
    "Settings",
]

_MODULES = {
    "Answer": "answers",
    "Assessment": "answers",
    "Constraint": "settings",
    "Explainer": "explainer",
    "InputError": "errors",
    "Model": "models.model",
    "Schema": "features.schema",
    "Settings": "settings",
}


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'core' has no attribute '{name}'")
    return getattr(import_module(f"core.{_MODULES[name]}"), name)
