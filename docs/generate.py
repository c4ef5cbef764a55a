"""Rewrites the manual's tables of settings from their definitions.

usage: python docs/generate.py
"""

import json
import re
from pathlib import Path

from askance import Spec
from askance.learners.choice import LEARNERS
from askance.learners.storage import member
from askance.spec.learning import Method

PAGES = [Path(__file__).with_name(name) for name in ("spec.md", "learners.md")]


def table_of(name: str) -> str:
    if name == "spec":
        fields = dict(sorted(Spec.model_fields.items(), key=lambda pair: pair[0] in Method.model_fields))
    else:
        fields = member(LEARNERS[name]).model_fields
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for key, field in fields.items():
        has_default = isinstance(field.default, str | int | float | tuple)
        if not field.exclude:
            rows.append(
                f"| `{key}` | {f'`{json.dumps(field.default)}`' if has_default else ''} | {field.description} |"
            )
    return "\n".join(rows)


def generated(page: str) -> str:
    block = r"<!-- generated: (\w+) -->\n.*?<!-- end -->"
    return re.sub(block, lambda m: f"<!-- generated: {m[1]} -->\n{table_of(m[1])}\n<!-- end -->", page, flags=re.S)


if __name__ == "__main__":
    for path in PAGES:
        path.write_text(generated(path.read_text(encoding="utf-8")), encoding="utf-8")
