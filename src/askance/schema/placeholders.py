"""Keys in which one value stands for "unknown", and would tie strangers into one history."""

import json
import re

import numpy as np

from askance.basics.columns import Text
from askance.basics.errors import Finding
from askance.expressions.table import Table
from askance.spec import Schema

_USUAL = re.compile(r"(?i)empty|unknown|missing|default|anonymous|guest|undefined|na|-1|9{4,}|0?2?[0:.\-? ]+")


def without_placeholders(table: Table, schema: Schema, findings: list[Finding]) -> Schema:
    """Blank each key's usual placeholder in the table, and return a schema that lists it as missing."""
    keys = dict.fromkeys([*(key[0] for key in schema.key_columns()), *schema.without_roles(schema.parties or [])])
    for name in (name for name in keys if name not in schema.keep):
        if not isinstance(text := table.columns.get(name), Text) or len(counts := text.counts()) < 20:
            continue
        second, top = np.argsort(counts, kind="stable")[-2:]
        share, value = counts[top] / table.rows, text.values[top]
        cause = f"'{value}' fills {share:.0%} of the key '{name}'"
        setting = f"missing = {{ {name if name.isidentifier() else json.dumps(name)} = [{json.dumps(value)}] }}"
        if _USUAL.fullmatch(value) and share > 0.01 and counts[top] > 2 * counts[second]:
            table.columns[name] = text.renamed(text.value_series()[:-1].scatter(int(top), None))
            schema = schema.settled(missing=schema.missing | {name: [*schema.missing.get(name, []), value]})
            message = f"{cause}, and is taken to mean unknown ({setting}). If it is one customer, give --keep {name}."
            findings.append(Finding("placeholder-key", message))
        elif share > 0.1 and counts[top] > 5 * counts[second]:
            remedy = f"If it means unknown, give --missing {name}={value}, or in the spec {setting}."
            findings.append(Finding("placeholder-key", f"{cause}, so all those rows share one history. {remedy}"))
    return schema
