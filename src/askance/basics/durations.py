"""Lengths of time, written like `90s` or `7d` and held as nanoseconds."""

import re
from fractions import Fraction
from functools import lru_cache

from askance.basics.errors import AskanceError

SECOND = 10**9
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
ALL_TIME = 2**63 - 1

# A tick is one step of an opaque clock; such times are held unscaled.
_UNITS = {"w": 7 * DAY, "d": DAY, "h": HOUR, "m": MINUTE, "s": SECOND, "ms": 10**6, "us": 1000, "ns": 1, "ticks": 1}
_LONGEST = 50 * 365 * DAY


@lru_cache(maxsize=256)
def parse_duration(text: str) -> int:
    """Return a length of time in nanoseconds.

    >>> parse_duration("1.5h") == 90 * MINUTE
    True
    """
    match = re.fullmatch(r"(\d+(?:\.\d+)?(?:e\d\d?)?) ?([a-z]+)", text.strip())
    if not match or match[2] not in _UNITS:
        raise AskanceError(f"'{text}' is not a length of time. Write a number and a unit, such as 30s, 10m, 1h or 7d.")
    length = int(Fraction(match[1]) * _UNITS[match[2]])
    if length > _LONGEST:
        raise AskanceError(f"'{text}' is over 50 years. For a window without a start, write 'all'.")
    return length


def parse_window(text: str) -> int:
    return ALL_TIME if text == "all" else parse_duration(text)


def format_duration(length: int) -> str:
    """Round a length of time, and write it in a form that `parse_duration` reads.

    >>> format_duration(36 * HOUR)
    '1.5d'
    """
    unit = next((unit for unit in "dhm" if length >= _UNITS[unit]), "s")
    return f"{round(length / _UNITS[unit], 1):g}{unit}"
