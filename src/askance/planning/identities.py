"""Hidden identities: a coarse key, split by the day on which each of its holders began."""

import numpy as np

from askance.basics.kernels import in_parallel
from askance.expressions.syntax import quote
from askance.measures.draws import uniform_hash
from askance.planning.survey import Survey

_ROWS = 30_000


def hidden_identities(survey: Survey, key: tuple[str, ...]) -> list[tuple[str, ...]]:
    """Keys of the form key + (day - x), best first.

    If x counts days since something happened to the holder, day - x is the same in all of that holder's events.
    day + x has the same spread and no reason to repeat, so it shows what chance gives. It needs no label.
    """
    spec = survey.spec
    if spec.time_unit == "ticks":
        return []
    codes = survey.table.text(key).codes[survey.rows].astype(np.int64)
    kept = (codes >= 0) & (uniform_hash(codes, 0) < _ROWS / len(codes))  # Whole keys, so that repeats survive.
    rows, codes = survey.rows[kept], codes[kept]
    day = f"day({quote(str(spec.time))})"
    days = survey.table.numbers(day, rows)

    def repeats_explained(name: str) -> float:
        ages = np.floor(survey.table.numbers(name, rows))
        usable = (ages > 0) & (ages < 100_000)
        back, forth = (
            len(np.unique((codes[usable] << 22) + (days + sign * ages)[usable].astype(np.int64))) for sign in (-1, 1)
        )
        return (forth - back) / len(rows) if forth - back > max(0.1 * forth, 20) else 0

    shapes = survey.columns
    names = [name for name in survey.of_kind("number") if shapes[name].distinct >= 10 and name != spec.amount]
    merits = dict(zip(names, in_parallel(repeats_explained, names, len(rows)), strict=True))
    found = []
    for name in sorted(filter(merits.__getitem__, names), key=lambda name: -merits[name]):
        age = quote(name) if shapes[name].is_whole else f"floor({quote(name)})"
        found.append((*key, survey.alias(f"{day} - {age}", f"day_minus_{name}")))
    # A stated start, such as a sign-up time, splits a key in the same way.
    return found + [(*key, name) for name in survey.of_kind("time") if shapes[name].repeats]
