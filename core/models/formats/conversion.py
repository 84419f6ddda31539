"""Turn an uploaded file of any format into the one ONNX graph that scores it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from core.answers import Notice
from core.errors import require
from core.features.schema import Schema
from core.models.formats import Format, check_format, read
from core.models.formats.file import ModelFile
from core.models.formats.matching import match_by_name
from core.models.formats.scoring import Scoring
from core.models.onnx.graph import Output


class Conversion(NamedTuple):
    """A conversion has the file's `graph`, the kind of its `output`, and `notices` on how it was read.

    `reason_codes` are by feature, and `rounding` is that of `ModelFile`.
    """

    graph: bytes
    output: Output
    notices: Sequence[Notice]
    reason_codes: Mapping[str, str]
    rounding: float


def as_onnx(
    content: bytes,
    format: Format,
    schema: Schema,
    output: Output | None,
    scoring: Scoring,
    *,
    has_class: bool,
    is_stored: bool,
) -> Conversion:
    """Convert a file for these features. `has_class` says whether the lender has named a class.

    Only an ONNX file needs `output`. Any other says itself whether it gives points or probabilities. A file
    that `is_stored` with a model loads even if it would be refused as a new one.
    """
    if format == "onnx":
        check_format(content, format)
        return Conversion(content, output or "probability", [], {}, 0)
    file = replace(read(content, format), scoring=scoring)
    file = file.with_named_class() if has_class else file
    fits = output is None or (output == "points") == (file.output == "points")
    require(fits, "output", f"The file's output is '{file.output}'.")
    graph = file.to_onnx(schema)
    notices = [Notice(*warning) for warning in file.warnings_for(schema).items()]
    if fault := file.fault_for(schema):
        if not is_stored:
            raise fault
        message = f"This file would not be accepted now, and its scores may be wrong. {fault}"
        notices.append(Notice("file_no_longer_accepted", message))
    return Conversion(graph, file.output, notices, _reason_codes(file, schema), file.rounding)


def _reason_codes(file: ModelFile, schema: Schema) -> dict[str, str]:
    codes = file.reason_codes
    sources = match_by_name(list(codes), schema, allow_unused=True) if codes else []
    return {source.feature.name: code for source, code in zip(sources, codes.values(), strict=True)}
