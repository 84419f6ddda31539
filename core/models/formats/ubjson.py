"""Decode Universal Binary JSON, as XGBoost writes it.

The libraries for it allocate whatever a file's counts ask for. Here every item must be backed by bytes.
"""

import struct
from typing import Any

import numpy as np

MAX_DEPTH = 32

_NUMBERS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}
_LITERALS = {b"Z": None, b"T": True, b"F": False}


def loads(content: bytes) -> Any:
    """Return the document as `json.loads` would. Raise `ValueError` where it is not well formed."""
    decoder = _Decoder(content)
    return decoder.value(decoder.take(1), 0)


class _Decoder:
    def __init__(self, content: bytes) -> None:
        self._content, self._position = content, 0

    def take(self, count: int) -> bytes:
        start, self._position = self._position, self._position + count
        if not start <= self._position <= len(self._content):
            raise ValueError("The document ends early.")
        return self._content[start : self._position]

    def _skip(self, marker: bytes) -> bool:
        """Pass over the marker if it comes next."""
        found = self._content.startswith(marker, self._position)
        self._position += found
        return found

    def _number(self, marker: bytes) -> Any:
        if marker not in _NUMBERS:
            raise ValueError("A number is expected.")
        return struct.unpack(_NUMBERS[marker], self.take(struct.calcsize(_NUMBERS[marker])))[0]

    def _text(self) -> str:
        return self.take(self._number(self.take(1))).decode()

    def value(self, marker: bytes, depth: int) -> Any:
        if marker in _LITERALS:
            return _LITERALS[marker]
        if marker == b"S":
            return self._text()
        if marker == b"C":
            return self.take(1).decode()
        if marker not in b"[{":
            return self._number(marker)
        if depth > MAX_DEPTH:
            raise ValueError("The document is nested too deeply.")
        return self._array(depth + 1) if marker == b"[" else self._object(depth + 1)

    def _array(self, depth: int) -> list[Any]:
        if self._skip(b"$"):
            marker = self.take(1)
            if marker not in _NUMBERS or not self._skip(b"#"):
                raise ValueError("A typed array holds a counted list of numbers.")
            dtype = np.dtype(_NUMBERS[marker])
            return np.frombuffer(self.take(self._number(self.take(1)) * dtype.itemsize), dtype).tolist()
        if self._skip(b"#"):
            return [self.value(self.take(1), depth) for _ in range(self._number(self.take(1)))]
        items = []
        while not self._skip(b"]"):
            items.append(self.value(self.take(1), depth))
        return items

    def _object(self, depth: int) -> dict[str, Any]:
        items = {}
        while not self._skip(b"}"):
            key = self._text()
            items[key] = self.value(self.take(1), depth)
        return items
