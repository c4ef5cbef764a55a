"""Analysts' verdicts. One is recorded only if its author has seen the latest label, so none is overwritten unasked."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from askance.basics.errors import FieldError
from askance.basics.masking import excerpt
from askance.live.live import ConflictError, Live
from askance.review.holds import Holds
from askance.stores.labels import Posted, standing
from askance.stores.log import Case, Change, Entry

MOST_AT_ONCE = 100
LONGEST_NOTE = 500


class Objection(NamedTuple):
    subject: str
    label: Entry | None  # The latest, if the analyst has not seen it.
    holder: str | None


class ContestedError(ConflictError):
    """Nothing was recorded, since others have labelled or are holding some of the cases."""

    def __init__(self, objections: Sequence[Objection]) -> None:
        super().__init__("", "Someone else has labelled or is holding the case. Nothing was recorded.")
        self.objections = objections


def clean_note(note: str) -> str:
    """Return a note as it is stored: on one line, and with card numbers and email addresses masked."""
    if len(note) > LONGEST_NOTE:
        raise FieldError("note", f"The note has over {LONGEST_NOTE} characters. Shorten it.")
    return excerpt(note.strip(), LONGEST_NOTE)


def decide(live: Live, analyst: str, seen: Mapping[str, int], label: Any, note: str, insists: bool) -> list[Entry]:
    """Give some subjects one verdict, or none of them. `seen` has the position of the latest label of each, or 0.

    With `insists`, other analysts' holds do not stop it. Return the verdicts. One that is sent twice counts once.
    """
    if not 0 < len(seen) <= MOST_AT_ONCE:
        raise FieldError("case", f"Tick between 1 and {MOST_AT_ONCE} cases.")
    store = live.store
    with live.together():
        follower = live.primary.follower
        while True:
            follower.catch_up()
            value = [live.check_label({"id": subject, "label": label}).value for subject in seen][-1]
            verdict = Posted(value, None, analyst, clean_note(note) or None)
            latest = {subject: store.find("label", subject) for subject in seen}
            unseen = {id: entry for id, entry in latest.items() if entry and entry.position != seen[id]}
            if len(unseen) == len(seen) and all(_is_same(Posted.of(entry), verdict) for entry in unseen.values()):
                return list(unseen.values())
            holds = Holds(store, analyst)
            holders = {} if insists else holds.others
            if contested := [id for id in seen if id in unseen or id in holders]:
                raise ContestedError([Objection(id, unseen.get(id), holders.get(id)) for id in contested])
            closed = {case.subject: (case.event, case.decision, case.priority) for case in store.cases_of(list(seen))}
            verdicts = {id: verdict._replace(known_at=follower.label_time(id), closed=closed.get(id)) for id in seen}
            entries = [each.entry(id, time.time_ns()) for id, each in verdicts.items()]
            positions = {id: entry.position if entry else 0 for id, entry in latest.items()}
            still_held = None if holds.own.subject in seen else holds.own.subject
            if store.change(replace(holds.with_own(still_held), entries=entries, seen_labels=positions)):
                follower.catch_up()
                return entries


def undo(live: Live, analyst: str, verdicts: Sequence[Entry]) -> None:
    """Take back some of the analyst's verdicts, and open their cases again. Both stay on record."""
    entries, cases = [], []
    with live.together():
        for entry in verdicts:
            verdict = Posted.of(entry)
            if verdict.by != analyst or verdict.is_undo:
                raise ConflictError("", "Only the analyst who gave a verdict can undo it. Give a new verdict instead.")
            earlier = standing(each for each in live.store.labels_of(entry.id) if each.position < entry.position)
            label = Posted.of(earlier[-1]).label if earlier else None
            entries.append(Posted(label, verdict.known_at, analyst, is_undo=True).entry(entry.id, time.time_ns()))
            cases += [Case(entry.id, *verdict.closed)] if verdict.closed else []
        seen = {entry.id: entry.position for entry in verdicts}
        if not live.store.change(Change(entries, cases, seen_labels=seen)):
            raise ConflictError("", "The verdict is already undone, or a later label has come. Open the case to see.")
        live.primary.follower.catch_up()


def _is_same(stored: Posted, given: Posted) -> bool:
    return stored._replace(known_at=None, closed=None) == given
