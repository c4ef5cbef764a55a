"""The forms that change something: verdicts, undos, holds and listings."""

import time
from dataclasses import dataclass

from fastapi import Response
from fastapi.responses import JSONResponse
from starlette.datastructures import QueryParams

from askance.basics.durations import parse_duration
from askance.basics.errors import FieldError
from askance.live.listings import Listing, listings_in, put_on_list
from askance.review import verdicts
from askance.review.holds import hold, hold_next
from askance.review.keys import Key
from askance.review.records import Record
from askance.service.pages.display import whole_number
from askance.service.pages.views import EXPIRIES, Views
from askance.stores.labels import Posted

_OF_A_KEY = ("column", "value", "at", "place")


@dataclass
class Actions:
    """Each public method answers the form that is posted to the path of its name."""

    views: Views
    form: QueryParams

    def __post_init__(self) -> None:
        self._display, self._visit, self._live = self.views.display, self.views.visit, self.views.live
        self._key_query = {name: self.form[name] for name in _OF_A_KEY if name in self.form}

    def verdict(self) -> Response:
        """Record a verdict, or ask first if someone else is involved. Then go on to the next case."""
        claims = self._claims()
        word, note = self.form.get("label", ""), self.form.get("note", "")
        label = {"bad": True, "good": False}.get(word) if self._display.target.is_bounded else self._loss(word)
        seen = {str(record.subject): position for record, position in claims}
        try:
            entries = verdicts.decide(self._live, self._visit.analyst, seen, label, note, "insist" in self.form)
        except verdicts.ContestedError as error:
            objections = {each.subject: each for each in error.objections}
            rows = [(record, objections.get(str(record.subject)), position) for record, position in claims]
            value = self._live.check_label({"id": claims[0][0].subject, "label": label}).value
            kept = {name: self.form[name] for name in ("label", "loss") if name in self.form} | self._key_query
            kept["note"] = verdicts.clean_note(note)
            back = (
                self._display.address("/key", **self._key_query) if self._key_query else self._display.address("/next")
            )
            return self.views.page("question", 409, rows=rows, label=value, kept=kept, back=back, posted=Posted.of)
        done = "_".join(str(entry.position) for entry in entries)
        if self._key_query:
            return self._visit.redirect(self._display.address("/key", **self._key_query, done=done))
        if "stay" in self.form:
            return self._visit.redirect(self._display.case_address(claims[0][0], done=done))
        return self.views.next_case(done=done)

    def undo(self) -> Response:
        entries = self.views.verdicts_at(self.form.get("done", ""))
        verdicts.undo(self._live, self._visit.analyst, entries)
        if len(entries) == 1 and not self._key_query:
            event = closed[0] if (closed := Posted.of(entries[0]).closed) else entries[0].id
            if found := self.views.records.with_id(event):
                return self._visit.redirect(self._display.case_address(found[0]))
        return self._visit.redirect(self._display.address("/key" if self._key_query else "", **self._key_query))

    def skip(self) -> Response:
        return self.views.next_case(next((record.subject for record, _ in self._claims()), None))

    def release(self) -> Response:
        hold_next(self._live.store, self._visit.analyst, ())
        return self._visit.redirect(self._display.address(""))

    def renew(self) -> Response:
        """Keep the hold on an open page's case, and say what has changed since the page was made."""
        store, news = self._live.store, []
        for record, seen in self._claims():
            subject = str(record.subject)
            if (latest := store.find("label", subject)) and latest.position != seen:
                posted = Posted.of(latest)
                news.append(
                    f"{posted.by or 'A program'} has just set the label: {self._display.label(posted.label) or 'none'}."
                )
            elif (
                "active" in self.form
                and store.cases_of([subject])
                and (holder := hold(store, self._visit.analyst, subject))
            ):
                news.append(f"{holder} has this case now.")
        return JSONResponse({"news": " ".join(news)})

    def listing(self) -> Response:
        """Put a key on a list, or take it off. The lists' own page names a listing by when it was made."""
        form, schema, now = self.form, self.views.records.schema, time.time_ns()
        if self._key_query:
            key = self.views.key_named(
                form.get("column"), form.get("value"), form.get("at"), whole_number(form.get("place", "0"))
            )
        elif made := [each for each in listings_in(self._live.store) if str(each.at) == form.get("made")]:
            key = Key(*made[0][:2])
        else:
            return self._visit.redirect(self._display.address("/lists"))
        action, expiry = form.get("action"), form.get("expiry", "never")
        if action not in ("block", "allow", "none") or expiry not in EXPIRIES:
            raise FieldError("action", "Choose the block or the allow list, and one of the periods on the page.")
        until = None if expiry == "never" or action == "none" else now + parse_duration(expiry)
        note, keeps_case = verdicts.clean_note(form.get("note", "")), schema.types.get(key.column) == "key"
        listing = Listing(
            key.column,
            key.value,
            None if action == "none" else action,
            until,
            self._visit.analyst,
            now,
            note,
            keeps_case,
        )
        with self._live.together():
            put_on_list(self._live.store, listing)
        return self._visit.redirect(self._display.address("/key" if self._key_query else "/lists", **self._key_query))

    def _claims(self) -> list[tuple[Record, int]]:
        """Return the form's cases, each with the position of the latest label that its page showed."""
        parts = (claim.partition("_") for claim in self.form.getlist("case")[: verdicts.MOST_AT_ONCE + 1])
        found = [(self._display.referred(reference), whole_number(seen)) for reference, _, seen in parts]
        return [(record, seen) for record, seen in found if record.subject]

    def _loss(self, word: str) -> object:
        return 0 if word == "good" else self.form.get("loss")
