"""Use a feature's range to notice a number that the file's decimal mark may misread."""

from collections.abc import Sequence

from app.tables.spelling import TWO_READINGS, Mark, read_number
from core.features.feature import Feature

DOUBT = (
    "The separator in this number could mark decimals or thousands, and the feature's range speaks against "
    "the way that the rest of the file is written. Write it without a thousands separator or spare zeros."
)
# The reading as thousands is this many times the reading as decimals.
THOUSAND = 1000


def doubtful_numbers(feature: Feature, cells: Sequence[str], mark: Mark) -> dict[int, str]:
    """Return, by index, a message for each cell such as `48.000` whose other reading suits the range better.

    Where the range reaches the thousands, 48.000 may well be 48,000. Where it ends by 100, 1,250 may
    well be 1.25.
    """
    if feature.min is None or feature.max is None:
        return {}
    size = max(abs(feature.min), abs(feature.max))
    doubtful = set()
    for cell in set(cells):
        if match := TWO_READINGS.fullmatch(cell):
            decimals = abs(read_number(cell, "." if match[1] == "." else ","))
            if match[1] == mark:
                is_doubtful = size >= THOUSAND and decimals * THOUSAND <= 10 * size
            else:
                is_doubtful = decimals <= size <= THOUSAND / 10
            if is_doubtful:
                doubtful.add(cell)
    return {index: DOUBT for index, cell in enumerate(cells) if cell in doubtful} if doubtful else {}
