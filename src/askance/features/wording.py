"""A feature's value in the user's own words: "7 payments on this card in the last hour"."""

import re

import numpy as np

from askance.basics.durations import SECOND, format_duration
from askance.basics.masking import excerpt
from askance.report.text import share
from askance.spec.feature import Feature
from askance.spec.spec import Spec

_UNITS = {"s": "second", "m": "minute", "h": "hour", "d": "day", "w": "week"}
_DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_NOUNS = "payment transaction order click bid transfer purchase login claim booking withdrawal"

# A statistic's sentence, and the one for when it has no value.
_HISTORY = {
    "count": ("{events} on this {key} {when}", ""),
    "sum": ("{of} adds up to {value} on this {key} {when}", ""),
    "mean": ("mean {of} {value} on this {key} {when}", "no {of} on this {key} {when}"),
    "std": ("{of} varies by {value} on this {key} {when}", "under two {nouns} on this {key} {when}"),
    "min": ("lowest {of} {value} on this {key} {when}", "no {of} on this {key} {when}"),
    "max": ("highest {of} {value} on this {key} {when}", "no {of} on this {key} {when}"),
    "ratio": ("{of} is {value} times the mean of this {key} {when}", "no usual {of} for this {key} {when}"),
    "zscore": ("{of} is {value} deviations from the mean of this {key} {when}", "no usual {of} for this {key} {when}"),
    "distinct": ("{value} different {of} on this {key} {when}", ""),
    "change": ("{of} changed by {value} since the last {noun} on this {key}", "no earlier {of} on this {key}"),
    "seconds_since_first": ("this {key} was first seen {ago}", "first {noun} on this {key}"),
    "seconds_since_last": ("last {noun} on this {key} {ago}", "first {noun} on this {key}"),
    "seconds_since_second_last": ("second-last {noun} on this {key} {ago}", "under two earlier {nouns} on this {key}"),
    "fraud_count": ("{frauds} reported on this {key} {when}", ""),
    "fraud_rate": ("fraud rate {share} on this {key} {when}", "no settled {noun} on this {key} {when}"),
    "fraud_streak": ("{frauds} in a row on this {key}", ""),
    "seconds_since_fraud": ("fraud reported on this {key} {ago}", "no known fraud on this {key}"),
    "category": ("{key} is {text}", "{key} is missing"),
    "frequency": ("{key} {text} made up {share} of past rows", "{key} is {text}"),
    "label_rate": ("{key} {text} had {value} times the usual fraud rate", "{key} is {text}"),
    "norm_ratio": ("{of} is {value} times the usual for {key} {text}", "no usual {of} for {key} {text}"),
    "value": ("{of} is {value}", "{of} is missing"),
}
_LINKS = {
    "count": "shares {of} with {value} others",
    "shared_values": "{share} of its {of} values are shared",
    "bad_share": "{share} of those who share its {of} are known to be bad",
    "bad_values": "{share} of its {of} values are used by known bad ones",
}
_VALUES = {
    "distinct": "{value} different {of}",
    "entropy": "variety of {of} is {value} bits",
    "top_share": "its commonest {of} makes up {share}",
    "share": "{of} is {at} in {share} of its {nouns}",
    "missing_share": "{of} is missing in {share} of its {nouns}",
}
_FLAGS = {
    "night": "driving is at night",
    "rush_hour": "driving is in rush hours",
    "speeding": "driving is speeding",
    "phone_use": "driving is on the phone",
    "harsh_acceleration": "readings show harsh acceleration",
    "harsh_braking": "readings show harsh braking",
    "harsh_turn": "readings show a harsh turn",
    "long_drive": "drives last over two hours",
    "simultaneous": "{nouns} share an instant with the one before",
    "first_place": "{key} values had it first",
    "last_place": "{key} values had it last",
}
_SUMMARIES = {
    "count": "number of",
    "sum": "total",
    "std": "spread of",
    "skew": "skew of",
    "min": "lowest",
    "max": "highest",
    "p10": "10th percentile of",
    "p90": "90th percentile of",
}


def event_noun(spec: Spec) -> str:
    names = f"{spec.id} {spec.time} {spec.amount}".casefold()
    return spec.noun or next((noun for noun in _NOUNS.split() if noun in names), "event")


def number(value: float) -> str:
    if 1000 <= abs(value) < 1e11:
        return f"{value:,.2f}".removesuffix(".00") if abs(value) < 1e5 else f"{value:,.0f}"
    return f"{value:.2f}".rstrip("0").rstrip(".") if 1 <= abs(value) < 1000 else f"{value:.2g}"


def phrase(name: str, feature: Feature, value: float, text: str, spec: Spec) -> str:
    """`text` is the row's value of the feature's key, where the sentence shows it."""
    is_blank, noun = bool(np.isnan(value)), event_noun(spec)
    if feature.stat == "value" and not is_blank:
        if name == "weekday" and feature.of != name:
            return f"on a {_DAYS[int(value)]}"
        if name.startswith("seconds_") and feature.of != name:
            return f"{_length(value)} {name.removeprefix('seconds_').replace('_', ' ', 1)}"
    template = (
        "{key} {text} is new" if feature.stat == "frequency" and not value else _template(name, feature, is_blank)
    )
    value = 0 if is_blank else value
    return template.format(
        value=number(value),
        share=share(value, 1),
        events=f"{number(value) if value else 'no'} {noun}{'s' * (value != 1)}",
        frauds=f"{number(value) if value else 'no'} fraud{'s' * (value != 1)}",
        ago=f"{_length(value)} ago"
        if "{ago}" in template and spec.time_unit != "ticks"
        else f"{number(value * SECOND)} ticks ago",
        key=" and ".join(part for part in feature.by),
        of=name if feature.stat == "value" else re.sub(r"^(hour|weekday|day)\(.*\)$", r"\1", feature.of or ""),
        name=name.replace("_", " "),
        at=feature.at,
        when=_when(feature.window),
        text=f"'{excerpt(text, 40)}'",
        noun=noun,
        nouns=f"{noun}s",
    )


def _template(name: str, feature: Feature, is_blank: bool) -> str:
    if not feature.series:
        return _HISTORY["category" if feature.is_code else feature.stat][is_blank] or "{name} is missing"
    if is_blank:
        return "too few {nouns} for {name}"
    if feature.series in ("links", "values"):
        return (_LINKS if feature.series == "links" else _VALUES)[feature.stat]
    if feature.series == "events":
        return "{events}"
    if feature.stat == "mean" and feature.series in _FLAGS:
        return "{share} of its " + _FLAGS[feature.series]
    subject = name.removesuffix(f"_{feature.stat}").replace("_", " ").replace("{", "{{").replace("}", "}}")
    return f"{_SUMMARIES.get(feature.stat, feature.stat)} {subject} is {{value}}"


def _length(seconds: float) -> str:
    return "-" * (seconds < 0) + _spelled(format_duration(int(abs(seconds) * SECOND)))


def _spelled(duration: str) -> str:
    match = re.fullmatch(r"([\d.]+)([smhdw])", duration)
    return f"{match[1]} {_UNITS[match[2]]}{'s' * (match[1] != '1')}" if match else duration


def _when(window: str | None) -> str:
    return "so far" if window in (None, "all") else f"in the last {_spelled(str(window)).removeprefix('1 ')}"
