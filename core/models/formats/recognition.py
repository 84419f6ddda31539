"""Tell a model file's format from its name, and check it against the file's first bytes."""

import re
from pathlib import PurePath
from typing import Literal

from core.errors import InputError, require
from core.table_files import ZIP

Format = Literal["onnx", "xgboost", "lightgbm", "pmml", "points"]

NAMES: dict[Format, str] = {
    "onnx": "an ONNX model",
    "xgboost": "an XGBoost model in JSON or UBJSON",
    "lightgbm": "a LightGBM model in text",
    "pmml": "a PMML document",
    "points": "a table of points",
}
HEAD_BYTES = 4096
# The names that each of the three columns of a card may have. The first that a header has is taken.
CARD_COLUMNS = (
    ("feature", "variable", "characteristic", "feature name", "variable name", "predictor", "name"),
    ("bin", "attribute", "bins", "range", "interval", "band", "value", "category", "level"),
    ("points", "score", "scorecard points", "partial score", "point"),
)
NO_CARD_HEADER = (
    "The file has no header with the three columns of a scorecard: feature (or variable, characteristic or "
    "name), bin (or attribute or value) and points (or score). A table of applicants is not a model's file."
)

_SUFFIXES: dict[str, Format] = {
    ".json": "xgboost",
    ".ubj": "xgboost",
    ".ubjson": "xgboost",
    ".xgb": "xgboost",
    ".txt": "lightgbm",
    ".lgb": "lightgbm",
    ".pmml": "pmml",
    ".xml": "pmml",
    ".csv": "points",
    ".tsv": "points",
    ".xlsx": "points",
    ".parquet": "points",
}
_SIGNATURES: dict[Format, bytes] = {
    "onnx": rb"\x08[\x01-\x20][\x12\x1a\x22\x28\x32\x3a\x42]",
    "xgboost": rb'\s*\{.*learner["{]',
    "lightgbm": rb"\s*tree\s+version=",
    "pmml": rb"\s*(<.*)?<(\w+:)?PMML\b",
    # This is the start of a workbook. `_has_card_header` tells a card that is text.
    "points": rb"PK\x03\x04.{26}(\[Content_Types]|_rels/|docProps/|xl/)",
}
_TEXT_TABLE = rb"(?![\s{<])([^\n,;\t|\x01-\x08]*[,;\t|][^\n\x01-\x08]*\n){2}"
_SAVE_XGBOOST = 'For XGBoost, use model.save_model("model.json").'
_SAVE_LIGHTGBM = 'For LightGBM, use model.booster_.save_model("model.txt"), or save_model on the Booster.'
_SAVE = f"{_SAVE_XGBOOST} {_SAVE_LIGHTGBM} Export any other model to ONNX or PMML."
# Files that are uploaded by mistake, each with what to do instead.
_MISTAKES = {
    rb"\x80[\x02-\x05]|c[\w.]+\n\w+\n[pq(]": (
        f"The file is a pickle or a joblib dump, which is never loaded, because that can run code. {_SAVE}"
    ),
    rb"\x78[\x01\x5e\x9c\xda]|\x1f\x8b|BZh\d|\xfd7zXZ|\x5d\x00\x00|\x04\x22\x4d\x18": (
        f"The file is compressed, as joblib does with a pickle, and is never loaded. {_SAVE}"
    ),
    rb"PK\x03\x04": (
        "The file is a zip archive. For a card in a workbook, set format to 'points'. A skops file is "
        f"converted by `trex register`. A PyTorch pickle is never loaded. {_SAVE}"
    ),
    rb"binf|.{130,150}\x00(binary|multi):[a-z]+.\x00{7}(gbtree|dart|gblinear)": (
        f"The file is in XGBoost's old binary format. Load it and save it as JSON. {_SAVE_XGBOOST}"
    ),
    rb'\s*(booster\[0\]|\[\s*\{\s*"nodeid")': (
        f"The file comes from XGBoost's dump_model, which leaves out the base score. {_SAVE_XGBOOST}"
    ),
    rb'\s*\{\s*"name":\s*"tree"': f"The file comes from LightGBM's dump_model. {_SAVE_LIGHTGBM}",
}


def format_of(filename: str | PurePath, content: bytes = b"") -> Format:
    """Return the format that a file's first bytes show, or else its suffix. Any other file counts as ONNX."""
    by_suffix, alike = _SUFFIXES.get(PurePath(filename).suffix.lower(), "onnx"), _alike(_head(content))
    return alike[0] if alike and by_suffix not in alike else by_suffix


def _head(content: bytes) -> bytes:
    """Return the file's first bytes without a byte order mark, and with UTF-16 reduced to ASCII."""
    head = content[:HEAD_BYTES].removeprefix(b"\xef\xbb\xbf")
    return head[2:].replace(b"\0", b"") if head.startswith((b"\xff\xfe", b"\xfe\xff")) else head


def _alike(head: bytes) -> list[Format]:
    """Return the formats that a file with these first bytes may have."""
    found = [name for name, signature in _SIGNATURES.items() if re.match(signature, head, re.DOTALL)]
    return found or (["points"] if any(map(_has_card_header, head.splitlines())) else [])


def _has_card_header(line: bytes) -> bool:
    cells = {
        cell.strip(' "').replace("_", " ") for cell in re.split(r"[,;\t|]", line.decode("latin-1").lower())
    }
    return not any(cells.isdisjoint(names) for names in CARD_COLUMNS)


def check_format(content: bytes, format: Format) -> None:
    """Refuse a file that plainly has another format than the stated one, and say what it looks like."""
    require(content, "file_id", "The file is empty.")
    head = _head(content)
    alike = _alike(head)
    if format in alike or (format == "points" and head.startswith(ZIP)):
        return
    for signature, message in _MISTAKES.items():
        require(not re.match(signature, head, re.DOTALL), "file_id", message)
    if alike:
        raise InputError(
            "file_id",
            f"The format is '{format}', but the file looks like {NAMES[alike[0]]}. "
            f"Set format to '{alike[0]}'.",
        )
    require(format == "points" or not re.match(_TEXT_TABLE, head), "file_id", NO_CARD_HEADER)
