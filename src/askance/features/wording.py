"""A feature's value in the user's own words: "7 payments on this card in the last hour"."""

import re

import numpy as np

from askance.basics.durations import SECOND, format_duration
from askance.basics.masking import excerpt
from askance.basics.numbers import number, share
from askance.spec import Feature, Schema

_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week"}
_NOUNS = "payment transaction order click bid transfer purchase login claim booking withdrawal"


def phrase(template: str, name: str, feature: Feature, value: float, text: str, schema: Schema) -> str:
    """Fill in the template of a kind's sentence. The keywords below are all the fields that it may use."""
    noun = event_noun(schema)
    value = 0 if np.isnan(value) else value
    length = _length(value) if "{ago}" in template or "{length}" in template else ""
    return template.format(
        value=number(value),
        size=number(abs(value)),
        side="above" if value > 0 else "below" if value < 0 else "at",
        share=share(value, 1),
        events=f"{number(value) if value else 'no'} {noun}{'s' * (value != 1)}",
        frauds=f"{number(value) if value else 'no'} fraud{'s' * (value != 1)}",
        length=length,
        ago=f"{number(value * SECOND)} ticks ago" if schema.time_unit == "ticks" else f"{length} ago",
        key=" and ".join(feature.by),
        of=re.sub(r"^(hour|weekday|day)\(.*\)$", r"\1", feature.of or ""),
        label=name,
        name=name.replace("_", " "),
        at=feature.at,
        when=_when(feature.window),
        text=f"'{excerpt(text, 40)}'",
        noun=noun,
        nouns=f"{noun}s",
    )


def literal(text: str) -> str:
    """Make users' text safe to put into a template."""
    return text.replace("{", "{{").replace("}", "}}")


def event_noun(schema: Schema) -> str:
    names = f"{schema.id} {schema.time} {schema.amount}".casefold()
    return schema.noun or next((noun for noun in _NOUNS.split() if noun in names), "event")


def _length(seconds: float) -> str:
    return "-" * (seconds < 0) + _spelled(format_duration(int(abs(seconds) * SECOND)))


def _spelled(duration: str) -> str:
    match = re.fullmatch(r"([\d.]+)([smhdw])", duration)
    return f"{match[1]} {_UNITS[match[2]]}{'s' * (match[1] != '1')}" if match else duration


def _when(window: str | None) -> str:
    return "so far" if window in (None, "all") else f"in the last {_spelled(str(window)).removeprefix('1 ')}"
