"""Entities, and the events that belong to each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from askance.basics.columns import NO_TIME, Column, Text, concatenate, is_missing, take_or_missing
from askance.basics.durations import ALL_TIME
from askance.basics.errors import AskanceError
from askance.events.labels.files import LISTED
from askance.events.log import Events
from askance.expressions.table import Table
from askance.schema.column_types import read_column
from askance.sources.table import RawTable
from askance.spec import Schema


@dataclass(frozen=True)
class Roster:
    """A roster has one row for each entity."""

    names: list[str]  # Canonical text.
    attributes: dict[str, Column]
    as_of: np.ndarray  # NO_TIME where all of an entity's events count.
    outcomes: np.ndarray  # 1, 0 or NaN.

    @classmethod
    def bare(cls, names: Sequence[str]) -> "Roster":
        return cls(list(names), {}, np.full(len(names), NO_TIME), np.full(len(names), np.nan, np.float32))

    def places(self, names: Sequence[str]) -> np.ndarray:
        index = {name: place for place, name in enumerate(self.names)}
        return np.array([index.get(name, -1) for name in names], np.int64)

    def extended(self, other: "Roster") -> "Roster":
        """Return these entities, then the new ones of `other`. Each side fills in what the other lacks, if it can."""
        new = np.flatnonzero(self.places(other.names) < 0)
        own = other.places(self.names)
        attributes = {name: take_or_missing(column, np.r_[own, new]) for name, column in other.attributes.items()}
        for name, column in self.attributes.items():
            theirs = other.attributes.get(name)
            rest = take_or_missing(column, np.full(len(new), -1)) if theirs is None else theirs[new]
            attributes[name] = concatenate(column, rest)
        outcomes = np.where(np.isnan(self.outcomes), take_or_missing(other.outcomes, own), self.outcomes)
        names = [*self.names, *(other.names[place] for place in new)]
        return Roster(names, attributes, np.r_[self.as_of, other.as_of[new]], np.r_[outcomes, other.outcomes[new]])

    def with_partners(self, events: Table, schema: Schema) -> "Roster":
        """Add the accounts that only the other party's column names."""
        others = [name for name in schema.columns_like(str(schema.entity))[1:] if events.has(name)]
        return self.extended(Roster.bare(events.text((others[0],)).values)) if others else self

    def take(self, places: np.ndarray) -> "Roster":
        attributes = {name: column[places] for name, column in self.attributes.items()}
        return Roster([self.names[at] for at in places.tolist()], attributes, self.as_of[places], self.outcomes[places])

    def fill_attributes(self, events: RawTable, named: Text, schema: Schema) -> None:
        """Fill each missing attribute from the entity's latest event that has a value for it."""
        places = Roster.bare(named.values).places(self.names)
        for name in events.columns.keys() & self.attributes.keys():
            column = read_column(events, name, schema.types[name], schema)
            latest = take_or_missing(column, np.append(filled_rows(column, named), -1)[places])
            own = self.attributes[name]
            self.attributes[name] = concatenate(own, latest)[np.arange(len(places)) + len(places) * is_missing(own)]

    def table(self, schema: Schema) -> Table:
        return Table(self.attributes, len(self.names), schema.derived, schema.timezone)


@dataclass(frozen=True, kw_only=True)
class Activity(Events):
    """An activity holds the events of entities, and a roster of everyone that they or a list name."""

    owners: np.ndarray  # Each event's place in the roster, or -1.
    roster: Roster
    labelled_at: np.ndarray  # The `as_of` that each entity's label belongs to.

    @classmethod
    def of_roster(cls, table: Table, times: np.ndarray, roster: Roster, schema: Schema) -> "Activity":
        named = table.text((str(schema.entity),))
        roster = roster.extended(Roster.bare(named.values))
        owners = named.spread(roster.places(named.values), -1, np.int32)
        return cls(table, times, owners=owners, roster=roster, labelled_at=roster.as_of)

    @property
    def cuts(self) -> np.ndarray:
        """Return the last instant that each entity's profile may see."""
        return np.where(self.roster.as_of == NO_TIME, ALL_TIME, self.roster.as_of)

    def head(self, events: int) -> "Activity":
        """Return all the events of the first entities, as many entities as give about so many events."""
        totals = np.bincount(self.owners + 1, minlength=2)[1:].cumsum()
        return self.of_first(int(np.searchsorted(totals, events)) + 1)

    def about(self, rows: np.ndarray, keys: Sequence[str]) -> "Activity":
        return self.of_first(int(rows.max(initial=0)) + 1) if len(keys) < 2 else self  # The entity is the only key.

    def of_first(self, entities: int) -> "Activity":
        rows = np.flatnonzero(self.owners < entities)
        return replace(self, table=self.table.take(rows), times=self.times[rows], owners=self.owners[rows], ids=None)

    def seen_by(self) -> np.ndarray:
        """Return the owners, with -1 for an event after its owner's `as_of`. One without a time may lie after it."""
        if (self.roster.as_of == NO_TIME).all():
            return self.owners
        times = np.where(self.times == NO_TIME, ALL_TIME, self.times)
        return np.where(times <= self.cuts[self.owners], self.owners, np.int32(-1))


def rename_clashes(listing: RawTable, event_columns: set[str], schema: Schema) -> None:
    """An entity's own `country` is another column than its events' `country`."""
    clashes = event_columns - {schema.entity, schema.label, schema.as_of, schema.exposure}
    listing.rename({name: name + LISTED for name in clashes})


def read_roster(raw: RawTable, schema: Schema, attributes: list[str], named: Text | None = None) -> tuple[Roster, Text]:
    """Return the entities that a table names, and which of them each row is about."""
    if named is None:
        entity = raw.require(str(schema.entity), "the entity")
        named = cast(Text, read_column(raw, entity, schema.types.get(entity, "key"), schema))
    roster = Roster.bare(named.values)
    for name in attributes:
        roster.attributes[name] = agreed(raw, name, read_column(raw, name, schema.types[name], schema), named)
    if schema.as_of and schema.as_of in raw.columns:
        as_of = agreed(raw, schema.as_of, read_column(raw, schema.as_of, "time", schema), named)
        roster = replace(roster, as_of=np.asarray(as_of))
    return roster, named


def filled_rows(column: Column, named: Text) -> np.ndarray:
    """Return each entity's last row with a value, or -1."""
    rows = np.flatnonzero(~is_missing(column) & (named.codes >= 0))
    last = np.full(len(named.values), -1)
    np.maximum.at(last, named.codes[rows], rows)
    return last


def conflicts(column: Column, named: Text) -> np.ndarray:
    values = column.codes if isinstance(column, Text) else column
    others = filled_rows(column, named)[named.codes] if named.values else named.codes
    return np.flatnonzero((values != values[others]) & ~is_missing(column) & (named.codes >= 0))


def agreed(raw: RawTable, name: str, column: Column, named: Text) -> Column:
    """Return the one value that each entity's rows give, blanks aside. Rows that disagree are an error."""
    last = filled_rows(column, named)
    if len(odd := conflicts(column, named)):
        row = int(odd[0])
        entity = int(named.codes[row])
        places = f"{raw.where(row, name)} and {raw.where(last[entity], name)}"
        remedy = "Give each entity one value, or leave out --entity to score each event."
        raise AskanceError(f"The rows of '{named.values[entity]}' disagree on '{name}' ({places}). {remedy}")
    return take_or_missing(column, last)
