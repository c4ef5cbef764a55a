"""The pages that only read. Opening a case also takes its hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from fastapi import Response

from askance.basics.text import canonical
from askance.live.follower import Featured
from askance.live.listings import listings_in
from askance.live.live import Live, UnknownIdError
from askance.review.holds import MOST_SKIPPED, Holds, hold, hold_next
from askance.review.keys import Key
from askance.review.links import linked_keys, standing_of
from askance.review.overview import COMPARED, beside_shadows, overview_of
from askance.review.records import LATEST, Filter, Moment, Record, Records
from askance.review.verdicts import LONGEST_NOTE, MOST_AT_ONCE
from askance.schema.cells import one_row
from askance.service.pages.display import Display, whole_number
from askance.service.pages.drawing import drawing_of
from askance.service.pages.rendering import Visit
from askance.stores.labels import Posted
from askance.stores.log import Entry

PERIODS = {"day": (24, 1), "week": (28, 6), "month": (30, 24)}  # The bars of each, and the hours of a bar.
EXPIRIES = {"1h": "an hour", "1d": "a day", "7d": "a week", "30d": "30 days", "90d": "90 days", "never": "good"}
_PER_PAGE = 50
_ON_KEY_PAGE = 100  # Events.
_ON_CASE_PAGE = 300  # Events, of all its keys together.


class Timeline(NamedTuple):
    key: Key
    records: list[Record]
    events: int  # In all.
    frauds: int


@dataclass
class Views:
    live: Live
    records: Records
    visit: Visit
    wanted: Filter
    is_current: bool  # Whether the records have all of the log.

    def __post_init__(self) -> None:
        self.display = Display(self.records, self.wanted)
        self.store = self.live.store

    def page(self, name: str, status: int = 200, **values: Any) -> Response:
        shared = {
            "counts": self.records.index.open_cases,
            "is_current": self.is_current,
            "done": self._done(),
            "longest_note": LONGEST_NOTE,
        }
        return self.visit.page(name, status, d=self.display, **shared, **values)

    def queue(self, page: int) -> Response:
        total = self.records.count_cases(self.wanted)
        page = min(page, pages := _pages(total))
        cases = self.records.cases(list(self.records.queued(self.wanted, _PER_PAGE, (page - 1) * _PER_PAGE)))
        rules = [
            rule for (rule,) in self.records.index.all("SELECT DISTINCT rule FROM hours WHERE rule > '' ORDER BY 1")
        ]
        holders = Holds(self.store, self.visit.analyst).others
        paging = {"number": page, "pages": pages, "total": total, "first": (page - 1) * _PER_PAGE + 1}
        return self.page("queue", cases=cases, rules=rules, holders=holders, **paging)

    def next_case(self, skipping: str | None = None, done: str | None = None) -> Response:
        queued = self.records.queued(self.wanted, 3 * MOST_SKIPPED)
        subject = hold_next(self.store, self.visit.analyst, queued, skipping)
        found = self.records.at([queued[subject]]) if subject else []
        address = self.display.case_address(found[0], done=done) if found else self.display.address("", done=done)
        return self.visit.redirect(address)

    def case(self, id: str | None, at: str | None) -> Response:
        if not (found := [self.display.referred(at)] if at else self.records.with_id(canonical(id or "") or "")):
            raise UnknownIdError("id", f"No event has the id '{id or ''}'. Search for it, or for one of its keys.")
        record = found[0]
        subjects = list(filter(None, [record.subject]))
        labels = self.store.labels_of(subjects[0]) if subjects else []  # Before the case, which a label closes.
        is_open = bool(self.store.cases_of(subjects))
        holder = hold(self.store, self.visit.analyst, subjects[0]) if is_open else None
        keys = self.records.keys_of(record)
        share = _ON_CASE_PAGE // (len(keys) + 1)
        timelines = [self._timeline(key, share * (1 + (key == keys[0]))) for key in keys]
        latest = [case.record for case in self.records.cases(subjects) if case.record.arrival != record.arrival]
        return self.page(
            "case",
            record=record,
            latest=latest,
            reasons=self.display.reasons(record) or self._reasons_now(record),
            labels=_posted(labels),
            label=self.records.label_of(subjects[0]) if subjects else record.label,
            claim=self.claim(record, labels[-1] if labels else None),
            is_open=is_open,
            holder=holder,
            timelines=timelines,
            **self._links(record, timelines),
        )

    def key(self, key: Key, before: Moment | None) -> Response:
        timeline = self._timeline(key, _ON_KEY_PAGE + 1, before or LATEST)
        if not timeline.records:
            raise UnknownIdError("value", f"No event has the {key.column} '{key.value}'. Check it, or search for it.")
        record, shown = timeline.records[0], timeline.records[:_ON_KEY_PAGE]
        total, subjects = self.records.open_on(key, MOST_AT_ONCE)
        cases = sorted(self.records.cases(subjects), key=lambda case: -case.priority)
        seen = self.records.latest_labels(subjects)
        subject = self.records.past.subject_named(key)
        return self.page(
            "key",
            timeline=timeline._replace(records=shown),
            query=self.display.key_query(key, record),
            older=f"{shown[-1].time}_{shown[-1].arrival}" if len(timeline.records) > _ON_KEY_PAGE else None,
            is_first=before is None,
            cases=[(case, f"{case.record.arrival}_{seen.get(str(case.record.subject), 0)}") for case in cases],
            open_cases=total,
            holders=Holds(self.store, self.visit.analyst).others,
            labels=_posted(self.store.labels_of(subject)) if subject else [],
            is_subject=bool(subject),
            listed=next((each for each in listings_in(self.store) if each[:2] == key), None),
            listings=self.records.listings_of(key),
            can_list=key.column in self.records.schema.types,
            expiries=EXPIRIES,
            **self._links(record, [timeline]),
        )

    def search(self, text: str) -> Response:
        id = canonical(text)
        events = self.records.with_id(id) if id else []
        timelines = [self._timeline(key, 20) for key in self.records.keys_spelled(text)] if id else []
        return self.page("search", text=text, events=events, timelines=[each for each in timelines if each.records])

    def overview(self, period: str) -> Response:
        found = overview_of(self.records, *PERIODS[period])
        shown: dict[str, Any] = {
            "shadows": beside_shadows(self.records),
            "compared": COMPARED,
            "periods": PERIODS,
            "period": period,
        }
        known = {name for name, _ in found.rules}
        silent = [name for name in self.live.primary.policy.rule_names() if name not in known]
        return self.page("overview", overview=found, primary=self.live.name, silent=silent, **shown)

    def lists(self, page: int) -> Response:
        listings = listings_in(self.store)[::-1]
        page = min(page, pages := _pages(len(listings)))
        rows = []
        for listing in listings[(page - 1) * _PER_PAGE : page * _PER_PAGE]:
            key = Key.of(listing.column, listing.value, self.records.schema)
            found = self.records.at(self.records.arrivals_of(key, 1))
            rows.append((listing, key, self.display.key_address(key, found[0]) if found else None))
        return self.page("lists", rows=rows, number=page, pages=pages)

    def claim(self, record: Record, label: Entry | None) -> str:
        """Return what a form says of a case: which it is, and the latest label that the analyst has seen."""
        return f"{self.display.reference(record)}_{label.position if label else 0}"

    def key_named(self, column: str | None, value: str | None, at: str | None, place: int) -> Key:
        if at and (keys := self.records.keys_of(self.display.referred(at))[place : place + 1]):
            return keys[0]
        if column not in self.records.keys or not value:
            raise UnknownIdError(
                "column", f"Name a value of one of the keys: {', '.join(self.records.keys) or 'none'}."
            )
        return Key.of(column, value, self.records.schema)

    def verdicts_at(self, positions: str) -> list[Entry]:
        found = self.store.at([whole_number(each) for each in positions.split("_")[:MOST_AT_ONCE]])
        return [entry for entry in found if entry.kind == "label"]

    def _done(self) -> dict[str, Any] | None:
        """Describe the verdicts that led to this page."""
        if not (positions := self.visit.request.query_params.get("done")) or not (found := self.verdicts_at(positions)):
            return None
        can_undo = self.store.find("label", found[0].id) == found[0]
        label = self.display.label(Posted.of(found[0]).label)
        return {"positions": positions, "subjects": [each.id for each in found], "label": label, "can_undo": can_undo}

    def _timeline(self, key: Key, count: int, before: Moment = LATEST) -> Timeline:
        records = self.records
        events = records.at(records.arrivals_of(key, count, before))
        return Timeline(key, events, records.events_on(key), records.frauds_on(key))

    def _links(self, record: Record, timelines: Sequence[Timeline]) -> dict[str, Any]:
        linked, total = linked_keys(self.records, {each.key: each.records for each in timelines})
        own = {each.key: standing_of(self.records, each.key) for each in timelines}
        return {"drawing": drawing_of(self.display, record, own, linked), "unshown_links": total - len(linked)}

    def _reasons_now(self, record: Record) -> list[str]:
        """An allowed event was given no reasons. Its stored features yield them, while its version is in charge."""
        scorer = self.live.primary
        if not record.entry or record.answer.get("model") != scorer.name:
            return []
        stored, cells = self.store.features_of(record.entry), scorer.reader.logged(record.entry).cells
        if not stored:
            return []
        featured = Featured(np.frombuffer(stored, np.float32), partial(one_row, cells, schema=scorer.model.schema))
        return scorer.reasons(featured, record.answer["decision"] != "allow").split("; ")


def _posted(labels: Sequence[Entry]) -> list[tuple[Entry, Posted]]:
    return [(entry, Posted.of(entry)) for entry in reversed(labels)]


def _pages(total: int) -> int:
    return max(-(-total // _PER_PAGE), 1)
