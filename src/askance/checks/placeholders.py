"""Keys in which one value stands for "unknown", and so ties strangers into one history."""

import re
from collections.abc import Iterator

import numpy as np

from askance.basics.errors import Finding
from askance.checks.subjects import TypedLog

_USUAL = re.compile(r"(?i)empty|unknown|missing|default|anonymous|guest|undefined|na|-1|9{4,}|0?2?[0:.\-? ]+")


def placeholders(log: TypedLog) -> Iterator[Finding]:
    table, schema = log
    for name in dict.fromkeys(key[0] for key in schema.key_columns() if table.has(key[0])):
        text = table.text((name,))
        counts = text.counts()
        if len(counts) < 20:
            continue
        second, top = np.argsort(counts, kind="stable")[-2:]
        share = counts[top] / table.rows
        value = text.values[top]
        is_usual = _USUAL.fullmatch(value) and share > 0.01 and counts[top] > 2 * counts[second]
        if is_usual or (share > 0.1 and counts[top] > 5 * counts[second]):
            column = name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else f'"{name}"'
            cause = f"'{value}' fills {share:.0%} of the key '{name}', so all those rows share one history."
            remedy = f'If it means unknown, put this in the spec: missing = {{ {column} = ["{value}"] }}'
            yield Finding("placeholder-key", f"{cause} {remedy}")
