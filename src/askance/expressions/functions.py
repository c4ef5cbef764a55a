"""The functions that an expression may call."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from askance.basics.columns import Text, is_missing
from askance.basics.durations import DAY, HOUR, SECOND
from askance.expressions import text_parts

STEPS_PER_DEGREE, POSITION_ROW = 10_000, 4_000_000


@dataclass(frozen=True)
class Function:
    """`takes` has a word per argument. A `local` is a time, passed as seconds on the wall clock."""

    takes: str
    apply: Callable
    optional: int = 0


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return np.nan


def _part(rule: Callable) -> Callable:
    return lambda text, *options: text.map(lambda value: rule(value, *options))


def _measure(rule: Callable, missing: float = np.nan) -> Callable:
    def apply(text: Text, *options: object) -> np.ndarray:
        return text.spread([rule(value, *options) for value in text.values], missing)

    return apply


def packed_position(latitude: np.ndarray, longitude: np.ndarray) -> np.ndarray:
    """Return one whole number for a place, to about 10 metres. Places out of range, and 0, 0, are missing."""
    is_real = (np.abs(latitude) <= 90) & (np.abs(longitude) <= 360) & ((latitude != 0) | (longitude != 0))
    north, east = np.round((latitude + 90) * STEPS_PER_DEGREE), np.round(longitude % 360 * STEPS_PER_DEGREE)
    return np.where(is_real, north * POSITION_ROW + east, np.nan)


_DAY, _HOUR = DAY // SECOND, HOUR // SECOND

FUNCTIONS = {
    "abs": Function("number", np.abs),
    "floor": Function("number", np.floor),
    "round": Function("number constant", lambda x, digits=0: np.round(x, int(digits)), optional=1),
    "sqrt": Function("number", np.sqrt),
    "log": Function("number", np.log),
    "log1p": Function("number", np.log1p),
    "min": Function("number number", np.minimum),
    "max": Function("number number", np.maximum),
    "cents": Function("number", lambda x: np.round(np.abs(x) * 100, 2) % 100),
    "missing": Function("any", is_missing),
    "coalesce": Function("number number", lambda x, fallback: np.where(np.isnan(x), fallback, x)),
    "hour": Function("local", lambda seconds: seconds % _DAY // _HOUR),
    "weekday": Function("local", lambda seconds: (seconds // _DAY + 3) % 7),
    "day": Function("local", lambda seconds: seconds // _DAY),
    "number": Function("text", _measure(_number)),
    "length": Function("text", _measure(len)),
    "contains": Function("text quoted", _measure(lambda value, part: part.casefold() in value.casefold(), 0)),
    "starts_with": Function("text quoted", _measure(lambda v, start: v.casefold().startswith(start.casefold()), 0)),
    "lower": Function("text", _part(str.casefold)),
    "left": Function("text constant", _part(lambda value, size: value[: int(size)])),
    "right": Function("text constant", _part(lambda value, size: value[max(len(value) - int(size), 0) :])),
    "email_domain": Function("text", _part(text_parts.email_domain)),
    "ip_prefix": Function("text constant", _part(text_parts.ip_prefix), optional=1),
    "card_bin": Function("text", _part(text_parts.card_bin)),
    "version": Function("text", _part(text_parts.version)),
    "first_word": Function("text", _part(text_parts.first_word)),
    "normalised": Function("text", _part(text_parts.normalised)),
    "position": Function("number number", packed_position),
}
