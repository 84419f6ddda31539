"""Match a file's inputs with a schema's features, and its category names with their levels."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import NamedTuple, TypeVar

from core.errors import InputError, require
from core.features.feature import Feature, Level, level_key
from core.features.schema import Schema

T = TypeVar("T")

# What pandas and scikit-learn put after a feature's name for the dummy column of missing values.
NULL_DUMMIES = ("nan", "None", "<NA>")
BOOLEANS = {"false": 0.0, "true": 1.0}
MAX_LISTED = 20


class Source(NamedTuple):
    """A source is the feature, in `column` of the schema, that feeds one of the file's inputs.

    Where that input is a dummy column, `dummy` is the level for which it is 1. Null comes after the levels.
    """

    column: int
    feature: Feature
    dummy: int | None = None

    def dummy_values(self) -> list[float]:
        """Return the dummy column's value for each level, and then for null."""
        return [float(level == self.dummy) for level in range(len(self.feature.values) + 1)]


def match_by_name(names: Sequence[str], schema: Schema, allow_unused: bool = False) -> list[Source]:
    """Return the source of each named input. With `allow_unused`, the file need not read every feature."""
    features = list(enumerate(schema.features))
    own: list[tuple[str, tuple[int, int | None]]] = [(f.name, (column, None)) for column, f in features]
    dummies: list[tuple[str, tuple[int, int | None]]] = [
        (f"{feature.name}_{suffix}", (column, level))
        for column, feature in features
        for level, suffix in _dummy_suffixes(feature)
    ]
    found: list[tuple[int, int | None] | None] = [None] * len(names)
    for key in (str, _without_spaces, _without_punctuation):
        for candidates in (own, dummies):
            _fill(found, names, candidates, key)
    sources = [Source(column, schema.features[column], dummy) for column, dummy in filter(None, found)]
    for source in sources:
        message = f"The file reads '{source.feature.name}', so it cannot have model_input false."
        require(source.feature.model_input, f"features.{source.column}.model_input", message)
    used = {source.column for source in sources}
    unfed = [name for name, source in zip(names, found, strict=True) if not source]
    unused = [f.name for column, f in features if f.model_input and column not in used]
    if unfed or (unused and not allow_unused):
        raise InputError(
            "features",
            f"The file names its inputs, and features are matched by name. Inputs with no feature: "
            f"{listed(unfed)}. Features with no input, which need model_input false: {listed(unused)}.",
        )
    return sources


def _dummy_suffixes(feature: Feature) -> Iterable[tuple[int, str]]:
    for index, level in enumerate(feature.values):
        key = level_key(level)
        whole = [str(int(key))] if isinstance(key, float) and key.is_integer() else []
        yield from ((index, spelling) for spelling in {str(level), str(key), *whole})
    if feature.has_levels:
        yield from ((len(feature.values), null) for null in NULL_DUMMIES if null not in feature.values)


def _without_spaces(name: str) -> str:
    return name.replace(" ", "_")


def _without_punctuation(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _fill(
    found: list[T | None],
    names: Sequence[Level],
    candidates: Iterable[tuple[Level, T]],
    key: Callable[..., Hashable],
) -> None:
    """Give each name that has no match yet the one free candidate whose name has the same key."""
    taken = set(found)
    by_key: dict[Hashable, set[T]] = defaultdict(set)
    for name, candidate in candidates:
        if candidate not in taken:
            by_key[key(name)].add(candidate)
    for index, name in enumerate(names):
        if found[index] is None and len(by_key.get(key(name), ())) == 1:
            found[index] = by_key.pop(key(name)).pop()


def match_by_position(count: int, schema: Schema) -> list[Source]:
    """Return the source of each of `count` unnamed inputs. Categories are one-hot if only that fits."""
    inputs = [Source(column, f) for column, f in enumerate(schema.features) if f.model_input]

    def sources(category_encoding: str) -> list[Source]:
        found: list[Source] = []
        for source in inputs:
            feature = source.feature
            encoding = feature.encoding or (category_encoding if feature.kind == "category" else "index")
            dummies = range(len(feature.values)) if encoding == "one_hot" else [None]
            found += [source._replace(dummy=dummy) for dummy in dummies]
        return found

    compact, wide = sources("index"), sources("one_hot")
    with_one_hot = f", or {len(wide)} with categories one-hot" if len(wide) != len(compact) else ""
    require(
        count in (len(compact), len(wide)),
        "features",
        f"The file has {count} unnamed inputs, which are matched by position, but the features fill "
        f"{len(compact)}{with_one_hot}. A feature with model_input false fills none.",
    )
    return compact if count == len(compact) else wide


def match_levels(feature: Feature, names: Sequence[Level]) -> list[int | None]:
    """Return for each level the index of the category name that is the same, or differs only in case."""
    found: list[int | None] = [None] * len(feature.values)
    for key in (level_key, _loose_level):
        _fill(found, feature.values, [(name, index) for index, name in enumerate(names)], key)
    return found


def _loose_level(level: Level) -> str | float:
    text = " ".join(str(level).casefold().split())
    return BOOLEANS.get(text, level_key(text))


def unknown_levels(source: Source, unknown: Sequence[Level], names: Sequence[Level]) -> InputError:
    """Return the error for levels that are not among the file's category names."""
    return InputError(
        f"features.{source.column}.values",
        f"The file does not know these levels of '{source.feature.name}': {listed(unknown)}. "
        f"Its categories are: {listed(names)}.",
    )


def needs_levels(source: Source, names: Sequence[Level]) -> InputError:
    """Return the error for a numeric feature that the file takes as a category."""
    values = f", with the values {listed(names)}" if names else ""
    message = (
        f"The file takes '{source.feature.name}' as a category. Make it a category or an ordinal{values}."
    )
    return InputError(f"features.{source.column}.kind", message)


def listed(names: Sequence[Level]) -> str:
    """Join names for a message, and cut the list short where it is long."""
    rest = f" and {len(names) - MAX_LISTED:,} more" if len(names) > MAX_LISTED else ""
    return (", ".join(str(name)[:100] for name in names[:MAX_LISTED]) or "none") + rest
