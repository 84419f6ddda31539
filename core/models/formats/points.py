"""Read a scorecard from a table with the columns `feature`, `bin` and `points`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from core.columns import fold
from core.errors import InputError, require
from core.features.feature import Level
from core.features.schema import Schema
from core.models.formats.bins import (
    comparison_ends,
    decimal_mark,
    interval_ends,
    members,
    read_number,
)
from core.models.formats.builder import GraphBuilder
from core.models.formats.card_rows import CardLine, read_lines
from core.models.formats.characteristics import (
    Characteristic,
    Numerals,
    points_of,
    read_characteristic,
    scaled,
    special_row,
)
from core.models.formats.fields import Field
from core.models.formats.file import ModelFile
from core.models.formats.matching import Source, match_by_name, needs_levels
from core.models.formats.piecewise import (
    Combiner,
    input_value,
)
from core.models.formats.sums import Term, add_sum

# Points with up to so many decimals are added as whole numbers, so that 0.1 + 0.2 reaches a cutoff of 0.3.
MAX_DECIMALS = 6
MAX_MEMBERS = 50_000
# The names of the row whose points everyone gets, as `fold` spells them. The later ones are also names of
# features, so they count only for a row without a bin.
BASE = ("base", "basepoints", "base points")
BASE_WITHOUT_BIN = ("base score", "basescore", "intercept", "(intercept)", "constant", "offset")


@dataclass(kw_only=True)
class Card(ModelFile):
    # The rows of each feature. How their bins are read can depend on the feature's levels.
    lines: Sequence[Sequence[CardLine]]
    numerals: Numerals
    base: float
    # The power of ten that makes all points whole, if there is a small one.
    scale: int | None

    @property
    def settings(self) -> list[str]:
        return ["offset", "special_codes"]

    @property
    def rounding(self) -> float:
        """Allow for decimals that were cut on export. toad writes two, and scores with all of them."""
        return (len(self.lines) + 1) / 2 / self.scale if self.scale and self.scale >= 100 else 0

    def draft_features(self) -> list[dict[str, Any]]:
        for lines in self.lines:
            _refuse_doubt(read_characteristic(lines, self.numerals, ()))
        return super().draft_features()

    def fields_for(self, levels: Mapping[str, Sequence[Level]]) -> Sequence[Field]:
        read = [
            read_characteristic(lines, self.numerals, levels.get(lines[0].feature, ()))
            for lines in self.lines
        ]
        return [_refuse_doubt(characteristic).field for characteristic in read]

    def fault_for(self, schema: Schema) -> InputError | None:
        for source, own in self._characteristics(schema):
            if own.doubt:
                return InputError("file_id", own.doubt)
            if not source.feature.has_levels and any(isinstance(held, str) for held, _ in own.bins):
                return needs_levels(source, own.field.levels)
        return None

    def _characteristics(self, schema: Schema) -> Iterator[tuple[Source, Characteristic]]:
        sources = match_by_name([field.name for field in self.fields], schema, allow_unused=True)
        for source, lines in zip(sources, self.lines, strict=True):
            levels = source.feature.values if source.dummy is None else ()
            yield source, read_characteristic(lines, self.numerals, levels, self.scoring.special_codes or ())

    def special_rows(self, schema: Schema) -> list[tuple[Source, CardLine]]:
        """Return each row named Special that may have held values in training, with its feature."""
        sources = match_by_name([field.name for field in self.fields], schema, allow_unused=True)
        return [
            (source, row)
            for source, lines in zip(sources, self.lines, strict=True)
            if (row := special_row(lines)) and read_number(row.size, self.numerals.mark) != 0
            if "special" not in (fold(str(level)) for level in source.feature.values)
        ]

    def _add_scores(self, graph: GraphBuilder) -> str:
        terms = []
        for source, characteristic in self._characteristics(graph.schema):
            characteristic.check_kind(source)
            value = input_value(graph, source, characteristic.field)
            bins = characteristic.in_units(self.scale, source.feature.values)
            terms.append(Term(Combiner().binned(bins, value)))
        total = add_sum(graph, terms, [scaled(self.base, self.scale)], as_trees=True)
        return graph.add("Div", total, float(self.scale)) if self.scale and self.scale > 1 else total


def _refuse_doubt(characteristic: Characteristic) -> Characteristic:
    require(not characteristic.doubt, "file_id", characteristic.doubt or "")
    return characteristic


def _is_base(lines: Sequence[CardLine]) -> bool:
    name, has_no_bin = fold(lines[0].feature), all(fold(line.bin) in ("", "-", "na") for line in lines)
    return name in BASE or (name in BASE_WITHOUT_BIN and has_no_bin)


def parse(content: bytes) -> Card:
    """Read a card from the bytes of a CSV file, a workbook or a Parquet file."""
    lines, separator = read_lines(content)
    parts = [(line.feature, part) for line in lines for part in members(line.bin, ())]
    require(len(parts) <= MAX_MEMBERS, "file_id", f"A card's bins may list up to {MAX_MEMBERS:,} values.")
    ends = [end for _, part in parts if (found := interval_ends(part)) for end in found[:2]]
    numeric = {feature for feature, part in parts if interval_ends(part)}
    others = [part for feature, part in parts if feature in numeric]
    singles = [end for part in others for end in (comparison_ends(part) or [part])[:2]]
    samples = list(dict.fromkeys([*(line.points for line in lines), *ends, *singles]))
    mark = decimal_mark(samples, separator)
    numerals = Numerals(mark, samples, separator)
    by_feature: dict[str, list[CardLine]] = {}
    for line in lines:
        by_feature.setdefault(line.feature.casefold(), []).append(line)
    base = [line for name in list(by_feature) if _is_base(by_feature[name]) for line in by_feature.pop(name)]
    rows = " and ".join(str(line.number) for line in base[:2])
    require(len(base) < 2, "file_id", f"The card has more than one row of base points: rows {rows}.")
    require(by_feature, "file_id", "The card has no bins below its header.")
    characteristics = [read_characteristic(own, numerals, ()) for own in by_feature.values()]
    points = [points_of(line, mark) for line in lines]
    exact = (d for d in range(MAX_DECIMALS + 1) if all(round(p, d) == p and abs(p) < 1e6 for p in points))
    return Card(
        format="points",
        fields=[characteristic.field for characteristic in characteristics],
        lines=list(by_feature.values()),
        numerals=numerals,
        base=points_of(base[0], mark) if base else 0.0,
        scale=next((10**decimals for decimals in exact), None),
    )
