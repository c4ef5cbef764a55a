"""Features in the user's own words: "7 payments on this card in the last hour (usually 0)"."""

import re
from typing import NamedTuple

import numpy as np

from askance.basics.durations import SECOND, format_duration
from askance.basics.masking import excerpt
from askance.basics.numbers import number, share
from askance.schema.money import money_text
from askance.spec import Feature, Schema

# These units have a spelling of their own. Any other, such as "km", is a word that follows a plain number.
COUNT, SHARE, SECONDS, CATEGORY = "count", "share", "seconds", "category"
MONEY = "money"
OF_COLUMN = "as the column"  # It becomes MONEY where the feature is `of` the amount.
_DURATIONS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week"}
_SHOWS_NUMBER = re.compile(r"(?<!\{)\{(value|size|share|events|frauds|length|ago)\}")
_MOST_CODES = 256


class Meaning(NamedTuple):
    text: str  # A noun phrase. A kind gives it as a template.
    unit: str


class Usual(NamedTuple):
    """This is what a feature looks like among training's good rows."""

    median: float | None
    missing: float  # The share of rows without a value.
    shares: list[float]  # Of the value 0 or, for a category, of each of the commonest codes.

    @classmethod
    def of(cls, values: np.ndarray, is_code: bool) -> "Usual":
        filled = np.sort(values[~np.isnan(values)])
        codes = np.arange(int(min(filled.max(initial=0) + 1, _MOST_CODES)) if is_code else 1)
        counts = filled.searchsorted(codes, "right") - filled.searchsorted(codes)
        median = None if is_code or not len(filled) else float(filled[len(filled) // 2])
        rows = max(len(values), 1)
        return cls(median, 1 - len(filled) / rows, (counts / rows).round(5).tolist())


class Wording:
    """A wording fills in the templates of one feature. They may use the keys in `fields` and in `phrase`."""

    def __init__(self, name: str, feature: Feature, meaning: Meaning, schema: Schema, usual: Usual | None) -> None:
        self.schema, self.usual = schema, usual
        self.is_code = meaning.unit == CATEGORY
        self.unit = MONEY if meaning.unit == OF_COLUMN and feature.of == schema.amount else meaning.unit
        self.noun = str(feature.table).removesuffix("s") if feature.table in schema.tables else schema.event_noun
        self.noun = "event" if schema.tables and not feature.table else self.noun
        self.fields = {
            "key": " and ".join(feature.by),
            "of": re.sub(r"^(hour|weekday|day)\(.*\)$", r"\1", feature.of or ""),
            "label": name,
            "name": name.replace("_", " "),
            "at": feature.at,
            "when": _when(feature.window),
            "window": _spelled(feature.window or ""),
            "noun": self.noun,
            "nouns": f"{self.noun}s",
        }
        is_ticks = self.unit == SECONDS and schema.time_unit == "ticks"  # A tick is stored as a nanosecond.
        self.meaning = Meaning(meaning.text.format_map(self.fields), "billions of ticks" if is_ticks else self.unit)

    def amount(self, value: float) -> str:
        """Write a value of the feature. Money, shares and times carry their unit."""
        if self.unit == MONEY:
            return money_text(value, self.schema)
        if self.unit == SECONDS:
            return f"{number(value * SECOND)} ticks" if self.schema.time_unit == "ticks" else _length(value)
        return share(value) if self.unit == SHARE else number(value) + " ticks" * (self.unit == "ticks")

    def phrase(self, template: str, value: float, text: str) -> str:
        """Return the reason for one value, with what is usual."""
        known = value if value == value else 0
        amount = self.amount(known)
        counted = f"{amount if known else 'no'} {{}}{'s' * (known != 1)}"
        own = {
            **dict.fromkeys(("value", "share", "length"), amount),
            "size": number(abs(known)),
            "side": "above" if known > 0 else "below" if known < 0 else "at",
            "events": counted.format(self.noun),
            "frauds": counted.format("fraud"),
            "ago": f"{amount} ago",
            "text": f"'{excerpt(text, 40)}'",
        }
        return template.format_map(self.fields | own) + self._against_usual(template, value)

    def _against_usual(self, template: str, value: float) -> str:
        if not (usual := self.usual):
            return ""
        if value == value and _SHOWS_NUMBER.search(template):
            return " (usually missing)" if usual.median is None else f" (usually {self.amount(usual.median)})"
        if value != value:
            return f" (as in {share(usual.missing)} of cases)"
        is_counted = value in range(self.is_code, len(usual.shares))  # Code 0 is any rare one.
        return f" (as in {share(usual.shares[int(value)])} of cases)" if is_counted else " (rare)" * self.is_code


def literal(text: str) -> str:
    """Make users' text safe to put into a template."""
    return text.replace("{", "{{").replace("}", "}}")


def _length(seconds: float) -> str:
    return "-" * (seconds < 0) + _spelled(format_duration(int(abs(seconds) * SECOND)))


def _spelled(duration: str) -> str:
    match = re.fullmatch(r"([\d.]+)([smhdw])", duration)
    return (
        f"{match[1]} {_DURATIONS[match[2]]}{'s' * (match[1] != '1')}" if match else duration.replace("ticks", " ticks")
    )


def _when(window: str | None) -> str:
    return "so far" if window in (None, "all") else f"in the last {_spelled(str(window)).removeprefix('1 ')}"
