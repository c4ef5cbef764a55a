"""The reasons and descriptions of profile features, as templates for `features/wording.py`."""

from askance.features.wording import COUNT, OF_COLUMN, SECONDS, SHARE, Meaning
from askance.spec import Feature, Schema

TIME = "time"  # Seconds, or ticks.
SUMMARY_WORDS = {"count": "number of", "sum": "total", "std": "spread of", "skew": "skew of"}
SUMMARY_WORDS |= {"min": "lowest", "max": "highest", "p10": "10th percentile of", "p90": "90th percentile of"}
# Each summary of a column's values has a sentence, a description and a unit.
_VALUES = {
    "distinct": ("{value} different {of}", "different values of {of}", COUNT),
    "entropy": ("variety of {of} is {value} bits", "variety of {of}", "bits"),
    "top_share": ("its commonest {of} makes up {share}", "its {nouns} with its commonest {of}", SHARE),
    "share": ("{of} is {at} in {share} of its {nouns}", "its {nouns} whose {of} is {at}", SHARE),
    "missing_share": ("{of} is missing in {share} of its {nouns}", "its {nouns} without a {of}", SHARE),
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
_SERIES = {
    "value": ("{of}", OF_COLUMN),
    "change": ("change in {of}", OF_COLUMN),
    "gap": ("time between its {nouns}", TIME),
    "burst": ("number of {nouns} within {window}", COUNT),
    "spell_events": ("number of {nouns} without a pause of {window}", COUNT),
    "spell_length": ("time without a pause of {window}", TIME),
    "own_events": ("number of its {nouns} per {key}", COUNT),
    "gap_by_anyone": ("time since anyone's last {noun} in the {key}", TIME),
    "mean_gap_by_anyone": ("usual time per {key} since anyone's last {noun}", TIME),
    "speed_kmh": ("speed", "km/h"),
    "acceleration": ("acceleration", "m/s²"),
    "turn": ("turn", "degrees"),
    "trip_km": ("trip length", "km"),
    "trip_minutes": ("trip time", "minutes"),
    "stint_minutes": ("time without a break", "minutes"),
}
_AFTER_VALUE = ("km/h", "m/s²", "degrees", "km", "minutes")


def summary_unit(stat: str, unit: str, schema: Schema) -> str:
    """Return the unit of a summary, given that of its series."""
    unit = {"count": COUNT, "skew": "number"}.get(stat, unit)
    return unit if unit != TIME else "ticks" if schema.time_unit == "ticks" else SECONDS


def meaning(feature: Feature, schema: Schema) -> Meaning:
    if feature.series == "values":
        return Meaning(*_VALUES[feature.stat][1:])
    if feature.series == "events":
        return Meaning("its {nouns}", COUNT)
    if feature.stat == "mean" and feature.series in _FLAGS:
        return Meaning(f"what share of its {_FLAGS[feature.series]}", SHARE)
    text, unit = _summary(feature)
    return Meaning(text, summary_unit(feature.stat, unit, schema))


def sentence(feature: Feature) -> str:
    if feature.series == "values":
        return _VALUES[feature.stat][0]
    if feature.series == "events":
        return "{events}"
    if feature.stat == "mean" and feature.series in _FLAGS:
        return "{share} of its " + _FLAGS[feature.series]
    text, unit = _summary(feature)
    return f"{text} is {{value}}" + f" {unit}" * (unit in _AFTER_VALUE and feature.stat not in ("count", "skew"))


def _summary(feature: Feature) -> tuple[str, str]:
    series = str(feature.series)
    subject, unit = _SERIES.get(series, ("{key} " * bool(feature.by) + series.replace("_", " "), "number"))
    return f"{SUMMARY_WORDS.get(feature.stat, feature.stat)} {subject}", unit
