"""Turn an uploaded file of any format into the one ONNX graph that scores it."""

from core.answers import Notice
from core.errors import require
from core.features.schema import Schema
from core.models.formats import Format, check_format, read
from core.models.formats.file import ModelFile
from core.models.formats.matching import match_by_name
from core.models.onnx.graph import Output


def as_onnx(
    content: bytes, format: Format, schema: Schema, output: Output | None
) -> tuple[bytes, Output, list[Notice], dict[str, str]]:
    """The graph, what its output is, warnings about how the file was read, and its features' reason codes.

    Only an ONNX file needs `output`. Any other says itself whether it gives points or probabilities.
    """
    if format == "onnx":
        check_format(content, format)
        return content, output or "probability", [], {}
    file = read(content, format)
    fits = output is None or (output == "points") == (file.output == "points")
    require(fits, "output", f"The file's output is '{file.output}'.")
    graph = file.to_onnx(schema)
    notices = [Notice(*warning) for warning in file.warnings_for(schema).items()]
    return graph, file.output, notices, _reason_codes(file, schema)


def _reason_codes(file: ModelFile, schema: Schema) -> dict[str, str]:
    codes = file.reason_codes
    sources = match_by_name(list(codes), schema, allow_unused=True) if codes else []
    return {source.feature.name: code for source, code in zip(sources, codes.values(), strict=True)}
