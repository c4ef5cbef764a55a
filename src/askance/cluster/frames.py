"""Typed rows as they travel between workers, and the hash that sends them.

A frame has the columns of a model's history: `time`, `id` and `column:NAME`. It may also have `raw:NAME` for what was
not typed, and `number`, each row's place in the whole log.
"""

import io
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from askance.basics.columns import Column, Text, is_missing
from askance.basics.kernels import kernel
from askance.events.history import PREFIX, as_column
from askance.events.labels.log import NO_LABELS, LabelLog
from askance.events.log import Events
from askance.expressions.table import Table
from askance.metrics.sampling import uniform_hash
from askance.spec import Schema

RAW = "raw:"


def packed(frame: pl.DataFrame) -> bytes:
    """Return the frame as bytes. Dask knows the size of bytes exactly, and so spills them in time."""
    file = io.BytesIO()
    frame.write_ipc(file, compression="lz4")
    return file.getvalue()


def unpacked(content: bytes, wanted: Iterable[str] | None = None) -> pl.DataFrame:
    """Read a packed frame, or only those of the wanted columns that it has."""
    if wanted is None:
        return pl.read_ipc(content)
    places = {name: place for place, name in enumerate(pl.read_ipc_schema(io.BytesIO(content)))}
    return pl.read_ipc(content, columns=sorted({places[name] for name in wanted if name in places}))


def stacked_frames(contents: Sequence[bytes]) -> pl.DataFrame:
    frame = pl.concat([unpacked(content) for content in contents], how="diagonal_relaxed")
    return frame if frame["number"].is_sorted() else frame.sort("number")


def stored_names(names: Iterable[str], schema: Schema) -> list[str]:
    return ["time", *(PREFIX + name for name in schema.stored(names) if name != schema.time)]


def table_of(frame: pl.DataFrame, schema: Schema) -> Table:
    columns = {each.name.removeprefix(PREFIX): as_column(each) for each in frame if each.name.startswith(PREFIX)}
    columns |= {schema.time: frame["time"].to_numpy()} if schema.time else {}
    return Table(columns, frame.height, schema.derived, schema.timezone)


def events_of(frame: pl.DataFrame, schema: Schema, labels: LabelLog = NO_LABELS) -> Events:
    ids = frame.get_column("id", default=None)
    return Events(table_of(frame, schema), frame["time"].to_numpy(), labels, schema.delay or 0, ids)


def draws_of(values: Column | pl.Series, seed: int = 0) -> np.ndarray:
    """Hash each value to [0, 1), and a blank to NaN. Unlike a library's hash, this is the same on every worker."""
    if isinstance(values, Text):
        return draws_of(values.value_series(), seed)[values.codes]
    if isinstance(values, np.ndarray):
        bits = values if values.dtype == np.int64 else (values.astype(np.float64) + 0.0).view(np.int64)
        return np.where(is_missing(values), np.nan, uniform_hash(bits, seed))
    if values.dtype != pl.String:
        return draws_of(as_column(values), seed)
    text = np.frombuffer(values.str.join("").cast(pl.Binary).item(), np.uint8)
    hashes = _fnv(text, values.str.len_bytes().fill_null(0).to_numpy().astype(np.int64))
    return np.where(values.is_null().to_numpy(), np.nan, uniform_hash(hashes, seed))


def draws_by(frame: pl.DataFrame, name: str, schema: Schema) -> np.ndarray:
    """Return the `draws_of` a column or an expression."""
    if PREFIX + name in frame.columns:
        return draws_of(frame[PREFIX + name])
    return draws_of(table_of(frame.select(stored_names([name], schema)), schema)[name])


def buckets_of(draws: np.ndarray, count: int) -> np.ndarray:
    """Return each draw's bucket. Blanks share nothing, so they are dealt out in turn."""
    dtype = np.int16 if count < 2**15 else int
    return np.where(np.isnan(draws), np.arange(len(draws)) % count, draws * count).astype(dtype)


def rows_in_each(buckets: np.ndarray, count: int) -> list[np.ndarray]:
    return np.split(np.argsort(buckets, kind="stable"), np.bincount(buckets, minlength=count).cumsum()[:-1])


def dealt(frame: pl.DataFrame, buckets: np.ndarray, count: int) -> list[bytes]:
    frame = frame.rechunk()
    return [packed(frame[rows]) for rows in rows_in_each(buckets, count)]


@kernel
def _fnv(text: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    hashes = np.empty(len(lengths), np.uint64)
    at = 0
    for row in range(len(lengths)):
        mixed = np.uint64(0xCBF29CE484222325)
        for place in range(at, at + lengths[row]):
            mixed = (mixed ^ np.uint64(text[place])) * np.uint64(0x100000001B3)
        hashes[row] = mixed
        at += lengths[row]
    return hashes
