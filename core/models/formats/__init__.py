"""Convert model files, as their libraries save them, to one ONNX graph each. See `docs/formats.md`.

`read` parses a file, and `ModelFile.to_onnx` builds its graph for a schema. Files are untrusted: they are
parsed here from bytes, and never given to XGBoost's or LightGBM's own code.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from core.errors import InputError, require
from core.models.formats.recognition import NAMES, Format, check_format, format_of

if TYPE_CHECKING:
    from core.models.formats.file import ModelFile

__all__ = ["Format", "check_format", "format_of", "read"]

# What a parser raises where a part of the file is absent, has the wrong type or is nested too deeply.
_DAMAGE = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)


def read(content: bytes, format: Format) -> "ModelFile":
    """Parse a file of any format but ONNX, which needs no conversion."""
    require(format in NAMES and format != "onnx", "format", "Must be xgboost, lightgbm, pmml or points.")
    check_format(content, format)
    # Imported on first use, so that `format_of` costs the command line nothing.
    parse = import_module(f"{__name__}.{format}").parse
    try:
        return parse(content)
    except InputError:
        raise
    except _DAMAGE as error:
        cause = f" It lacks {str(error)[:80]}." if isinstance(error, KeyError) else ""
        message = f"The file is damaged, or is not {NAMES[format]}.{cause} Save the model again."
        raise InputError("file_id", message) from None
