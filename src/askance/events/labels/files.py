"""Label files and lists of entities: which column names the events, and what it means not to be listed."""

from collections.abc import Callable, Sequence
from pathlib import PurePath

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError
from askance.basics.names import find_column, hints_at
from askance.events.labels.words import has_usual_word, label_words, lists_what, looks_like_labels
from askance.events.linking import naming_column, nearly_matching
from askance.sources.source import Source
from askance.sources.table import RawTable, read_table, stack
from askance.spec import Schema

LISTED = " (listed)"  # It ends the name of a list's column that the events have too.
Known = Callable[[], pl.Series] | None  # It gives the events' ids or entities, where they are at hand.
_NEXT_TO_NOTHING = 0.05
_FEWEST_TO_JUDGE = 20


def read_listing(sources: Sequence[Source], schema: Schema, events: RawTable | None, known: Known) -> RawTable:
    """Stack files that each name events or entities, perhaps under another name. `links` says under which."""
    name = str(schema.row_id)
    tables = [read_table([source], schema) for source in sources]
    renamed = []
    for source, table in zip(sources, tables, strict=True):
        table.respell([*filter(None, [schema.label_name, schema.exposure, schema.label_id])])
        if not table.rows:
            continue
        column = name if source.is_excerpt else None  # A cluster has matched its share already.
        column = schema.label_id if schema.label_id in table.columns else column
        column = column or naming_column(table, name, events, known, schema.label_name in table.columns)
        if (namesake := find_column(name, table.columns)) not in (None, column):
            del table.columns[namesake]  # It is the file's own id.
        renamed += [column] if column != namesake else []
        table.rename({column: name})
    listing = stack(tables, are_alike=False)
    listing.links = {column: [] for column in renamed[:1]}
    own_times = [time for time in (schema.label_time, schema.as_of) if time]
    listing.respell([*(time.removesuffix(LISTED) for time in own_times), *schema.types])
    listing.rename({time.removesuffix(LISTED): time for time in own_times})
    listing.columns.setdefault(name, pl.Series(dtype=pl.String))
    if schema.label_name in listing.lacking and schema.target != "loss":  # A file without that column lists frauds.
        word = pl.Series([*schema.positives, "1"][:1])
        listing.fill_lacking(schema.label_name, word.new_from_index(0, listing.rows))
    return listing


def with_label_id(schema: Schema, listing: RawTable) -> Schema:
    return schema.settled(label_id=schema.label_id or next(iter(listing.links), None))


def read_label_file(
    sources: Sequence[Source], schema: Schema, events: RawTable | None = None, known: Known = None
) -> RawTable:
    if not schema.id:
        raise AskanceError("A label file is matched to events by their id, but there is none. Train with --id COL.")
    listing = read_listing(sources, schema, events, known)
    listing.rename({name: name + LISTED for name in schema.types if name != schema.label_time})
    if schema.label_name not in listing.columns:
        refuse_unnamed_label(listing, schema)
    return listing


def with_usual_label(schema: Schema, raw: RawTable) -> Schema:
    """Adopt the default label column: a service's export has one even if training had only a list of frauds."""
    column = raw.columns.get(schema.label_name)
    is_label = schema.label is None and column is not None and has_usual_word(label_words(column))
    return schema.settled(label=schema.label_name) if is_label else schema


def refuse_unnamed_label(listing: RawTable, schema: Schema) -> None:
    """Refuse a file with labels under another name. As a list of frauds, its good rows would become frauds."""
    for name, series in listing.columns.items():
        if name != schema.row_id and series.n_unique() < 20 and looks_like_labels(label_words(series)):
            problem = f"{listing.name} has no column '{schema.label_name}', but '{name}' looks like one."
            raise AskanceError(f"{problem} Name it with --label, or remove it if every listed row is a fraud.")


def require_known(listing: RawTable, listed: pl.Series, is_known: np.ndarray, known: pl.Series, schema: Schema) -> None:
    """Stop where labels miss their events through a misreading. Those events would be learnt as good."""
    name, found = schema.row_id, int(is_known.sum())
    if found < len(listed) and (pair := nearly_matching(listed.filter(~is_known), known)):
        problem = f"{listing.name} spells the {name} '{pair[0]}', where the events have '{pair[1]}'."
        raise AskanceError(f"{problem} Export both as text, with the same letter case and leading zeros.")
    is_few = len(listed) >= _FEWEST_TO_JUDGE and found < _NEXT_TO_NOTHING * min(len(listed), len(known))
    if not found or (is_few and not schema.trust_input):
        problem = f"{found:,} of the {len(listed):,} rows of {listing.name} name a known {name}."
        remedy = " If the others are of another period, give --trust-input." if found else ""
        raise AskanceError(f"{problem} Check that both files spell '{name}' alike, or give --label-id.{remedy}")


def are_unlisted_good(listing: RawTable, outcomes: np.ndarray, unlisted: int, schema: Schema) -> bool:
    """Say what absence means in a file with good rows too. Disputes leave the rest good, and reviews unknown."""
    if schema.unlisted or schema.target == "loss" or not unlisted:
        return schema.unlisted == "good"
    names = [PurePath(listing.name).name, *listing.columns]
    kind = lists_what(label_words(listing.columns[schema.label_name]).values)
    kind = kind or next((f"{hint}s" for hint in ("dispute", "review") if any(hints_at(n, hint) for n in names)), None)
    if kind is None and (outcomes == 1).sum() > (outcomes == 0).sum() and unlisted > len(outcomes):
        problem = f"{listing.name} leaves {unlisted:,} rows unlisted, and could hold disputes or reviewed cases."
        raise AskanceError(f"{problem} Say what the others are, with --unlisted good or --unlisted unknown.")
    return kind == "disputes"
