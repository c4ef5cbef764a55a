"""Columns of unusual types as plain ones: nested objects, bytes, UUIDs, and the types of other libraries."""

import uuid
from collections.abc import Iterable

import polars as pl

from askance.basics.columns import factorize
from askance.basics.errors import AskanceError


def plain_columns(name: str, frame: pl.DataFrame) -> Iterable[pl.Series]:
    for column in frame:
        if isinstance(column.dtype, pl.BaseExtension):
            if column.dtype.ext_name().startswith("pandas."):  # Its stored numbers mean nothing by themselves.
                problem = f"{name} stores '{column.name}' as a {column.dtype.ext_name()}, which only pandas reads."
                raise AskanceError(f"{problem} Save it as text, or pass the frame itself.")
            column = column.ext.storage()
        if column.dtype == pl.Struct:
            inner = plain_columns(name, column.struct.unnest())
            yield from (each.alias(f"{column.name}.{each.name}") for each in inner)
        elif column.dtype == pl.Binary:
            yield _bytes_as_text(column)
        elif column.dtype.is_nested() or column.dtype == pl.Object:
            yield pl.Series(column.name, [None if cell is None else cell_text(cell) for cell in column], pl.String)
        else:
            yield column.cast(pl.String) if column.dtype in (pl.Enum, pl.Time) else column


def cell_text(cell: object) -> str:
    """Return a Python object as text. Bytes are the text that they spell, a UUID, or else hexadecimal digits.

    >>> cell_text(b"c17"), cell_text(bytes(range(16))), cell_text(b"\\xff\\x00")
    ('c17', '00010203-0405-0607-0809-0a0b0c0d0e0f', 'ff00')
    """
    if isinstance(cell, pl.Series):
        return str(cell.to_list())
    if not isinstance(cell, bytes | bytearray | memoryview):
        return str(cell)
    content = bytes(cell)
    text = content.decode(errors="surrogateescape")
    return text if text.isprintable() else str(uuid.UUID(bytes=content)) if len(content) == 16 else content.hex()


def _bytes_as_text(column: pl.Series) -> pl.Series:
    codes, firsts = factorize(column)
    return pl.Series(column.name, [*map(cell_text, column.gather(firsts)), None], pl.String).gather(codes)
