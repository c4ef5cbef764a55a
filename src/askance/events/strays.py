"""Stray times, such as 1970 or a mistyped year, which must not stretch the span of a log."""

import numpy as np

from askance.basics.columns import NO_TIME
from askance.basics.durations import ALL_TIME, DAY

Span = tuple[int, int]
ALWAYS = (NO_TIME + 1, ALL_TIME)
_YEARS = 5 * 365 * DAY


def usual_span(times: np.ndarray) -> Span:
    """Return limits between which all but the stray times lie.

    A stray is one of a few times beyond a silence far longer than any inside the log, or one of some more that lie
    years away.
    """
    times = np.sort(times[times != NO_TIME], kind="stable")
    if not (tail := max(len(times) // 40, min(2, len(times) // 10))):
        return ALWAYS
    core = times[tail:-tail]
    long = max(20 * int(np.diff(core).max(initial=0)), DAY)
    far = max(_YEARS, 3 * int(core[-1] - core[0]))

    def limit(outward: np.ndarray) -> int | None:
        beyond = np.arange(tail, 0, -1)
        cuts = np.abs(np.diff(outward)) > np.where(beyond <= max(2, len(times) // 1000), float(long), float(far))
        return int(outward[cuts.argmax()]) // 2 + int(outward[cuts.argmax() + 1]) // 2 if cuts.any() else None

    low, high = limit(times[tail::-1]), limit(times[-tail - 1 :])
    return ALWAYS[0] if low is None else low, ALWAYS[1] if high is None else high


def within(times: np.ndarray, span: Span) -> np.ndarray:
    return (times >= span[0]) & (times <= span[1])


def without_strays(times: np.ndarray) -> np.ndarray:
    return times[within(times, usual_span(times))]
