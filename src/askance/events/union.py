"""Two models' histories put together, so that each can see the events and labels that only the other holds."""

from dataclasses import replace

import numpy as np

from askance.basics.columns import NO_TIME
from askance.events.history import History, stored_parts
from askance.events.identity import Identity, find_repeats
from askance.events.log import Events
from askance.spec import Schema


def lacking_columns(own: History, schema: Schema, other: History, theirs: Schema) -> list[str]:
    """List what one history keeps of each event, and the other lacks or reads in another way."""
    roles = [
        name for name in ("id", "time", "entity") if (getattr(schema, name) or "") != (getattr(theirs, name) or "")
    ]
    unlike = [name for name in own.logged if name not in other.logged or schema.types[name] != theirs.types[name]]
    return [*(f"the same {role}" for role in roles), *unlike]


def united(own: History, schema: Schema, other: History, since: int = NO_TIME) -> History:
    """Add the other's events from a time on, and its labels. It must have none of the `lacking_columns`.

    The first history's events keep their places.
    """
    if not (own.parts and other.parts and schema.has_history):
        return own
    ours, theirs = (Events(each.table(schema), each.times, ids=each.ids) for each in (own, other))
    places = find_repeats(theirs, ours, Identity.of(schema, own.logged))[0]
    new = np.flatnonzero((places < 0) & ((theirs.times >= since) | (theirs.times == NO_TIME)))
    places[new] = len(ours.times) + np.arange(len(new))
    labels = own.labels if schema.delay is None else (other.labels.renumbered(places) + own.labels).without_repeats()
    roster = own.roster.extended(other.roster) if own.roster and other.roster else own.roster
    return replace(own, parts=(*own.parts, *stored_parts(theirs, own.logged, new)), labels=labels, roster=roster)
