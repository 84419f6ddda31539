"""Join letters into one PDF or one ZIP file, piece by piece, so that any number takes little memory."""

import hashlib
import io
import zipfile
from array import array
from collections.abc import Sequence
from typing import IO, NamedTuple

from cachetools import LRUCache
from pypdf import PdfReader
from pypdf.generic import ArrayObject, DictionaryObject, IndirectObject, NameObject, NullObject, PdfObject

# The numbers of the two objects that are written last.
CATALOG, PAGES = 1, 2
# What ties a page to its own letter's tree of pages and tags. A printer needs no tags.
DROPPED_KEYS = ("/Parent", "/StructParents", "/StructParent")


class Pdf(NamedTuple):
    name: str
    content: bytes


class Spool(io.RawIOBase):
    """A stream that keeps what is written only until it is taken."""

    def __init__(self) -> None:
        self._pending, self._size = bytearray(), 0

    def write(self, content: bytes) -> int:  # type: ignore[override]
        self._pending += content
        self._size += len(content)
        return len(content)

    def tell(self) -> int:
        return self._size

    def take(self) -> bytes:
        taken, self._pending = bytes(self._pending), bytearray()
        return taken


class ZipJoiner:
    """`add` and `end` return the next bytes of the file."""

    def __init__(self) -> None:
        self._out = Spool()
        self._archive = zipfile.ZipFile(self._out, "w", zipfile.ZIP_DEFLATED, compresslevel=1)

    def add(self, letters: Sequence[Pdf]) -> bytes:
        for letter in letters:
            self._archive.writestr(*letter)
        return self._out.take()

    def end(self) -> bytes:
        self._archive.close()
        return self._out.take()


class PdfJoiner:
    """Copies the pages of the letters as they were issued. `add` and `end` return the next bytes of the file.

    pypdf's own writer keeps a whole document in memory. So it reads each letter here, and its objects are
    written at once under new numbers. One that was written a moment ago, such as the logo, is not repeated.
    With `duplex`, a blank page follows a letter that ends on a sheet's front.
    """

    def __init__(self, *, duplex: bool) -> None:
        self._duplex, self._out = duplex, Spool()
        self._offsets, self._pages = array("Q", [0, 0, 0]), array("Q")
        self._recent: LRUCache[bytes, int] = LRUCache(512)
        self._out.write(b"%PDF-1.7\n%\x80\x80\x80\x80\n")

    def add(self, letters: Sequence[Pdf]) -> bytes:
        for letter in letters:
            pages: list[DictionaryObject] = list(PdfReader(io.BytesIO(letter.content)).pages)
            if self._duplex and len(pages) % 2:
                blank = {key: value for key, value in pages[0].items() if key in ("/Type", "/MediaBox")}
                pages.append(DictionaryObject(blank | {NameObject("/Resources"): DictionaryObject()}))
            copied: dict[int, int] = {}
            for page in pages:
                self._renumber(page, copied)
                page[NameObject("/Parent")] = Reference(PAGES)
                self._pages.append(self._write(_serialized(page)))
        return self._out.take()

    def end(self) -> bytes:
        kids = b" ".join(b"%d 0 R" % page for page in self._pages)
        self._write(b"<</Type/Pages/Count %d/Kids[%s]>>" % (len(self._pages), kids), PAGES)
        self._write(b"<</Type/Catalog/Pages %d 0 R>>" % PAGES, CATALOG)
        start, size = self._out.tell(), len(self._offsets)
        self._out.write(b"xref\n0 %d\n0000000000 65535 f \n" % size)
        for offset in self._offsets[1:]:
            self._out.write(b"%010d 00000 n \n" % offset)
        self._out.write(
            b"trailer\n<</Size %d/Root %d 0 R>>\nstartxref\n%d\n%%%%EOF\n" % (size, CATALOG, start)
        )
        return self._out.take()

    def _renumber(self, value: PdfObject, copied: dict[int, int]) -> PdfObject:
        """Write all that a value refers to. `copied` has the new numbers of this letter's objects."""
        if isinstance(value, IndirectObject):
            if value.idnum not in copied:
                content = _serialized(self._renumber(value.get_object() or NullObject(), copied))
                if (digest := hashlib.sha256(content).digest()) not in self._recent:
                    self._recent[digest] = self._write(content)
                copied[value.idnum] = self._recent[digest]
            return Reference(copied[value.idnum])
        if isinstance(value, DictionaryObject):
            for key in DROPPED_KEYS:
                value.pop(key, None)
            value.update({key: self._renumber(each, copied) for key, each in value.items()})
        elif isinstance(value, ArrayObject):
            return ArrayObject(self._renumber(each, copied) for each in value)
        return value

    def _write(self, content: bytes, number: int | None = None) -> int:
        if number is None:
            number = len(self._offsets)
            self._offsets.append(0)
        self._offsets[number] = self._out.tell()
        self._out.write(b"%d 0 obj\n%s\nendobj\n" % (number, content))
        return number


class Reference(PdfObject):
    """A reference to an object of the joined file. Unlike pypdf's own, it is never followed."""

    def __init__(self, number: int) -> None:
        self._number = number

    def write_to_stream(self, stream: IO[bytes], encryption_key: str | bytes | None = None) -> None:
        stream.write(b"%d 0 R" % self._number)


def _serialized(value: PdfObject) -> bytes:
    value.write_to_stream(stream := io.BytesIO())
    return stream.getvalue()
