"""A file's bytes: left on disk where they can be read as they are, and otherwise in memory."""

import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from askance.basics.errors import AskanceError

Content = Path | bytes

_LEGACY = ("cp1252", "gb18030")  # Other old encodings look too much like each other in a few short words.


def opened(content: Content) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def head_of(content: Content, size: int = -1) -> bytes:
    with opened(content) as file:
        return file.read(size)


def chunks_of(content: Content) -> Iterator[bytes]:
    with opened(content) as file:
        while chunk := file.read(2**18):
            yield chunk


def as_utf8(name: str, content: Content, encoding: str | None) -> Content:
    """Return the content as UTF-8. Detection looks at the first cells that are not ASCII, however deep they lie."""
    if not encoding:
        sample = next((chunk for chunk in chunks_of(content) if not chunk.isascii()), head_of(content, 4096))
        encoding = "utf-8" if sample.isascii() and b"\0" not in sample else _detected(name, sample)
    if encoding in (None, "ascii", "utf-8", "utf-8-sig"):
        return content
    return head_of(content).decode(str(encoding)).encode()


def _detected(name: str, sample: bytes) -> str | None:
    import chardet

    cells = dict.fromkeys(cell for cell in re.split(rb'[,;|\t"\r\n]', sample) if not cell.isascii())
    sample = sample if b"\0" in sample else b" ".join(cells)  # ASCII tells nothing, and would drown the rest.
    era = chardet.EncodingEra.MODERN_WEB
    guesses = chardet.detect_all(sample, True, encoding_era=era, max_bytes=len(sample), compat_names=False)
    if (best := guesses[0]["encoding"]) is None or best.startswith(("ascii", "utf")):
        return best
    likely = [str(each["encoding"]) for each in guesses if each["confidence"] >= 0.7 * guesses[0]["confidence"]]
    if len(usual := [encoding for encoding in likely if encoding in _LEGACY]) == 1:
        return usual[0]
    readings = ", ".join(
        f"{each} ('{sample.decode(each, 'replace')[:20]}')" for each in dict.fromkeys([best, *_LEGACY])
    )
    raise AskanceError(f"The encoding of {name} is unclear: {readings}. Name it with --encoding, or save it as UTF-8.")


def size_of(content: Content) -> int:
    return len(content) if isinstance(content, bytes) else content.stat().st_size
