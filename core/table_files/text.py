"""Find the encoding of a table that was saved as text."""

from functools import partial
from typing import IO

from charset_normalizer import from_bytes

from core.errors import InputError

# The encodings that spreadsheets write, in the order of preference. Excel's "Unicode text" is UTF-16.
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
NOT_TEXT = "The file is not text in one of UTF-8, Windows-1252 and UTF-16. Save it as 'CSV UTF-8'."
SAMPLE_BYTES = 2**16


def text_encoding(stream: IO[bytes]) -> str:
    """Return the first of `ENCODINGS` that can decode the first part of the file that is not plain ASCII."""
    stream.seek(0)
    parts = iter(partial(stream.read, SAMPLE_BYTES), b"")
    sample = next((part for part in parts if not part.isascii()), b"")
    # The sample must not end within a character, and UTF-16 needs an even length.
    while sample[-1:] >= b"\x80" and len(sample) < 2 * SAMPLE_BYTES and (more := stream.read(2)):
        sample += more
    # With a chunk of one character, the library does not judge how natural the text looks. That judgment
    # takes a short UTF-8 file with a pound sign for Windows-1252.
    match = from_bytes(
        sample,
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        cp_isolation=ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None:
        raise InputError("", NOT_TEXT)
    return match.encoding
