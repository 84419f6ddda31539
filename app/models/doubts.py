"""Refuse a file whose scores look wrong, unless the lender's own scores confirm them."""

from collections.abc import Iterable, Mapping

from core.errors import InputError

Warnings = Iterable[Mapping[str, str]]

MISSING_MISREAD = "missing_values_misread"
# A *doubt* is one of these warnings, which say that a file's scores are probably not those of the lender's
# model, or that they rest on a guess.
DOUBTS = frozenset(
    {
        "assumed_calibration_input",
        "assumed_discriminant_analysis",
        "forest_not_averaged",
        "logits_look_like_points",
        "logits_look_like_probabilities",
        "lossy_export",
        MISSING_MISREAD,
        "several_outputs",
    }
)


def require_no_new_doubt(found: Warnings, accepted: Warnings, remedy: str) -> None:
    """Raise an InputError for the first doubt in `found` that is not among those already `accepted`."""
    new = DOUBTS - {warning["code"] for warning in accepted}
    for warning in found:
        if warning["code"] in new:
            raise InputError("file_id", f"{warning['message']} {remedy}")


def require_confirmed(
    found: Warnings, accepted: Warnings, checked_rows: Iterable[Mapping[str, object]]
) -> None:
    """Refuse a doubt that the rows of `checks`, which the file has passed, do not settle.

    Only a row with a missing value can settle a doubt about missing values.
    """
    rows, remedy = (
        list(checked_rows),
        "If the file is right, confirm that with a score_column, or with checks",
    )
    if not rows:
        require_no_new_doubt(found, accepted, f"{remedy}.")
    elif not any(None in row.values() for row in rows):
        about_missing = (warning for warning in found if warning["code"] == MISSING_MISREAD)
        require_no_new_doubt(about_missing, accepted, f"{remedy} that have a missing value.")
