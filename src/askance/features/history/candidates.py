"""Candidate history features: which keys, which windows, which statistics."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import partial
from itertools import combinations

import numpy as np

from askance.basics.durations import parse_duration
from askance.basics.errors import AskanceError, suggestion
from askance.basics.kernels import in_parallel
from askance.basics.names import hints_at
from askance.expressions.syntax import quote
from askance.features.history.engine import FAMILY_OF, STATS
from askance.features.survey import Survey
from askance.metrics.sampling import uniform_hash
from askance.spec import Feature, Schema

Key = tuple[str, ...]
Names = Sequence[str]

_LADDER = ("1s", "10s", "1m", "10m", "1h", "6h", "1d", "7d", "30d", "90d", "365d")
_USUAL = ("10m", "1h", "1d", "7d", "30d")
_BUDGET = 300_000_000  # Events times features, for the keys that the planner adds by itself.
_FEATURES_PER_KEY = 15
_IDENTITY_ROWS = 30_000


def history_candidates(survey: Survey, ranked: list[str]) -> tuple[list[Feature], list[Feature]]:
    """List the features of the spec's keys and the identities hidden in them, and those of other likely keys."""
    schema, shapes = survey.schema, survey.columns
    if not schema.time:
        return [], []
    given = schema.key_columns()
    in_keys = {part for key in given for part in key}
    texts = [name for name in ranked if shapes[name].kind == "text" and shapes[name].repeats]
    numbers = [name for name in ranked if shapes[name].kind == "number" and name != schema.amount]
    codes = [name for name in numbers[:10] if shapes[name].is_whole and shapes[name].repeats]
    likely = [(name,) for name in (*texts, *codes) if name not in in_keys and shapes[name].distinct >= 100]
    likely = likely[: 6 if survey.is_thorough else 3]
    identities = [found for key in (given or likely)[:3] for found in hidden_identities(survey, key)[:2]][:2]
    details = [name for name in texts if name not in in_keys][:2]

    windows = planned_windows(survey)
    main = [f for key in (*given, *identities[:1]) for f in _thorough(key, windows, schema, numbers[:3], texts)]
    main += [feature for key in given[:2] for feature in _habits(key, survey, texts)]
    more = [
        *((*key, name) for key in identities[:1] for name in details),
        *identities[1:],
        *likely[: 6 if survey.is_thorough else 2],
        *(tuple(dict.fromkeys(a + b)) for a, b in combinations(given[:3], 2)),
        *((*key, name) for key in given[:1] if not identities for name in details),
    ]
    affordable = max(1, _BUDGET // (survey.table.rows * _FEATURES_PER_KEY))
    return main, [
        f for key in more[: min(affordable, 14 if survey.is_thorough else 6)] for f in _brief(key, windows, schema)
    ]


def unusual_history(survey: Survey) -> Iterator[Feature]:
    """Yield signs of a key that does more, faster or other than keys usually do."""
    schema = survey.schema
    windows = planned_windows(survey) if schema.time else []
    for key in schema.key_columns() if windows else ():
        yield from history_features([key], windows, ["count", "seconds_since_last"])
        if schema.amount:
            yield from history_features([schema.amount_key(key)], windows, ["sum"], [schema.amount])
            yield from history_features([schema.amount_key(key)], windows[-1:], ["ratio"], [schema.amount])
        yield from (feature for feature in _habits(key, survey, []) if feature.stat == "kmh_from_last")


def _habits(key: Key, survey: Survey, texts: list[str]) -> Iterator[Feature]:
    """Yield how usual the event's hour, categories and place are for the key."""
    schema = survey.schema
    if schema.time_unit != "ticks" and np.ptp(
        survey.table.numbers(hour := f"hour({quote(str(schema.time))})", survey.sample)
    ):
        yield Feature("hour_fit", key, survey.alias(hour, "hour"))
    yield from (Feature("usual_share", key, name, "all") for name in [n for n in texts if n not in key][:2])
    numbers = survey.of_kind("number")
    latitudes, longitudes = ([name for name in numbers if hints_at(name, role)] for role in ("latitude", "longitude"))
    for latitude in latitudes if longitudes else ():
        longitude = max(longitudes, key=lambda name: SequenceMatcher(None, name, latitude).ratio())
        position = survey.alias(f"position({quote(latitude)}, {quote(longitude)})", f"{latitude}_{longitude}")
        yield from history_features([key], [], ["km_from_last", "kmh_from_last"], [position])


def windows_named(name: str) -> list[str]:
    """Return the window with which a feature's name ends."""
    return [match[1] if (match := re.search(r"_(\d+[smhdw]|all)$", name)) else "all"]


def planned_windows(survey: Survey) -> list[str]:
    """Unless the spec names some, choose up to five between the clock's step and half the data's span, and all time."""
    if survey.schema.windows:
        return survey.schema.windows
    times = survey.data.times[survey.rows]
    span = int(times[-1] - times[0])
    steps = np.diff(times)
    if survey.schema.time_unit == "ticks":
        return [*(f"{span // share}ticks" for share in (10_000, 1000, 100, 10) if 0 < span // share < 10**18), "all"]
    finest = int(steps[steps > 0].min(initial=span + 1))
    fitting = [window for window in _LADDER if finest <= parse_duration(window) <= span / 2]
    usual = [window for window in fitting if window in _USUAL]
    spare = [window for window in reversed(fitting) if window not in _USUAL]
    return [*sorted([*usual, *spare[: max(0, 4 - len(usual))]], key=parse_duration), "all"]


def _thorough(key: Key, windows: list[str], schema: Schema, numbers: list[str], texts: list[str]) -> Iterator[Feature]:
    second_longest = windows[-2:][:1]
    middle = windows[len(windows) // 2 - (len(windows) > 1)]
    yield from _brief(key, windows, schema)
    yield from history_features([key], windows, ["count", "seconds_since_second_last"])
    if schema.amount:
        of_amount = partial(history_features, [schema.amount_key(key)], values=[schema.amount])
        yield from of_amount(windows[-4:], ["mean", "ratio"])
        yield from of_amount([middle], ["sum", "max"])
        yield from of_amount(second_longest, ["std", "zscore", "min", "max"])
        if schema.amount not in key:
            yield from history_features([(*key, schema.amount)], [middle, "all"], ["count", "seconds_since_last"])
    others = [name for name in texts if name not in key][:2]
    yield from history_features([key], [middle, windows[-1]], [], [], others)
    yield from history_features([(*key, name) for name in others], ["all"], ["count"])  # 0 the first time.
    yield from history_features([key], windows[-1:], ["mean", "change"], [name for name in numbers if name not in key])
    if schema.delay is not None:
        yield from history_features([key], windows[-4:], ["fraud_count", "fraud_rate"])


def _brief(key: Key, windows: list[str], schema: Schema) -> Iterator[Feature]:
    yield from history_features([key], windows[::-2], ["count", "seconds_since_first", "seconds_since_last"])
    if amount := schema.amount:
        yield from history_features([schema.amount_key(key)], windows[-1:], ["mean", "ratio", "change"], [amount])
    if schema.delay is not None:
        yield from history_features([key], windows[-1:], ["fraud_count", "fraud_rate"])
        yield from history_features([key], [], ["fraud_streak", "seconds_since_fraud"])


def hidden_identities(survey: Survey, key: Key) -> list[Key]:
    """List keys of the form key + (day - x), best first.

    If x counts days since something happened to the holder, day - x is the same in all of that holder's events.
    day + x has the same spread and no reason to repeat, so it shows what chance gives. It needs no label.
    """
    schema = survey.schema
    if schema.time_unit == "ticks":
        return []
    codes = survey.table.text(key).codes[survey.rows].astype(np.int64)
    kept = (codes >= 0) & (uniform_hash(codes, 0) < _IDENTITY_ROWS / len(codes))  # Whole keys, so that repeats survive.
    rows, codes = survey.rows[kept], codes[kept]
    day = f"day({quote(str(schema.time))})"
    days = survey.table.numbers(day, rows)

    def repeats_explained(name: str) -> float:
        ages = np.floor(survey.table.numbers(name, rows))
        usable = (ages > 0) & (ages < 100_000)
        keys = codes[usable] << 22
        back, forth = (len(np.unique(keys + (days + sign * ages)[usable].astype(np.int64))) for sign in (-1, 1))
        return (forth - back) / len(rows) if forth - back > max(0.1 * forth, 20) else 0

    shapes = survey.columns
    names = [name for name in survey.of_kind("number") if shapes[name].distinct >= 10 and name != schema.amount]
    merits = dict(zip(names, in_parallel(repeats_explained, names, len(rows)), strict=True))
    found = []
    for name in sorted(filter(merits.__getitem__, names), key=lambda name: -merits[name]):
        age = quote(name) if shapes[name].is_whole else f"floor({quote(name)})"
        found.append((*key, survey.alias(f"{day} - {age}", f"day_minus_{name}")))
    # A stated start, such as a sign-up time, splits a key in the same way.
    return found + [(*key, name) for name in survey.of_kind("time") if shapes[name].repeats]


def history_features(
    keys: Sequence[Key], windows: Names, stats: Names, values: Names = (), distinct: Names = ()
) -> list[Feature]:
    """List every statistic for every key, and for each window and column that it takes."""
    features = []
    for stat in dict.fromkeys([*stats, *(["distinct"] if distinct else [])]):
        if stat not in STATS:
            raise AskanceError(f"'{stat}' is not a history statistic. {suggestion(stat, STATS)}")
        family = FAMILY_OF.get(stat)
        columns = {"numbers": values, "codes": distinct}.get(family.reads if family else "", [None])
        spans = windows if family is None or family.windowed else [None]
        features += [Feature(stat, key, of, window) for key in keys for of in columns for window in spans]
    return features
