"""Match the inputs of an ONNX file with the columns that they were named after."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import count
from unicodedata import normalize


def match_inputs(inputs: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    """Return the column of each input that has one.

    No column serves two inputs, and a tie is left unmatched.

    Exporters rewrite names: skl2onnx makes `30-59 days` into `_30_59_days`. So where names differ, ever
    looser spellings of them are compared.
    """
    if set(inputs) <= set(columns):
        return {name: name for name in inputs}
    matched = _numbered(inputs, columns)
    for spelling in (str, _identifier, _ascii_identifier, _caseless, _bare):
        taken = set(matched.values())
        free = _by_spelling([column for column in columns if column not in taken], spelling)
        for key, names in _by_spelling([name for name in inputs if name not in matched], spelling).items():
            if key and len(names) == len(free[key]) == 1:
                matched[names[0]] = free[key][0]
    return {name: matched[name] for name in inputs if name in matched}


def _numbered(inputs: Sequence[str], columns: Sequence[str]) -> dict[str, str]:
    """Match columns whose rewritten names clash. Exporters number those in order, as `a_b` and `a_b1`."""
    exported: dict[str, str] = {}
    clashes: dict[str, set[str]] = defaultdict(set)
    for column in columns:
        stem = _identifier(column)
        name = next(name for number in count() if (name := f"{stem}{number or ''}") not in exported)
        exported[name] = column
        if name != stem:
            clashes[stem] |= {stem, name}
    return {name: exported[name] for names in clashes.values() if names <= set(inputs) for name in names}


def _by_spelling(names: Sequence[str], spelling: Callable[[str], str]) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name in names:
        found[spelling(name)].append(name)
    return found


def _identifier(name: str) -> str:
    """Return the name as skl2onnx and onnxmltools write it."""
    return re.sub(r"^(?=[0-9])|[^\w+]", "_", name)


def _ascii_identifier(name: str) -> str:
    return re.sub("[^A-Za-z0-9]", "_", _identifier(name))


def _caseless(name: str) -> str:
    return _identifier(normalize("NFKC", name).casefold())


def _bare(name: str) -> str:
    return re.sub(r"[\W_]", "", normalize("NFKD", name)).casefold()
