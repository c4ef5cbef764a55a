"""A file's bytes: left on disk where they can be read as they are, and otherwise in memory."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

Content = Path | bytes

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252", "gb18030"]


def opened(content: Content) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def head_of(content: Content, size: int = -1) -> bytes:
    with opened(content) as file:
        return file.read(size)


def chunks_of(content: Content) -> Iterator[bytes]:
    with opened(content) as file:
        while chunk := file.read(2**18):
            yield chunk


def as_utf8(content: Content, encoding: str | None) -> Content:
    """Return the content as UTF-8. Detection looks at the first bytes that are not ASCII, however deep they lie."""
    import chardet

    if not encoding:
        sample = next((chunk for chunk in chunks_of(content) if not chunk.isascii()), head_of(content, 4096))
        encoding = chardet.detect(sample, max_bytes=2**18, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if encoding in (None, "ascii", "utf-8", "utf-8-sig"):
        return content
    return head_of(content).decode(str(encoding)).encode()
