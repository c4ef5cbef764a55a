"""Rewrites the manual's tables of settings and its API reference from their definitions.

usage: python docs/generate.py
"""

import inspect
import json
import re
from pathlib import Path
from types import FunctionType

import askance
from askance import Spec
from askance.learners.choice import LEARNERS
from askance.learners.storage import member
from askance.live.live import Live
from askance.spec.learning import Method

PAGES = [Path(__file__).with_name(name) for name in ("spec.md", "learners.md", "api.md")]
LIVE_CALLS = ("score", "features", "label", "labels")


def entry_of(name: str, member: object, level: str) -> str:
    """Return a heading, the signature without its types, and the docstring with its sections as Markdown."""
    signature = ""
    if inspect.isfunction(member):
        # A bare copy has no types, and its `**settings` are not spelled out.
        written = FunctionType(member.__code__, {}, argdefs=member.__defaults__, closure=member.__closure__)
        written.__kwdefaults__ = member.__kwdefaults__
        own = [each for each in inspect.signature(written).parameters.values() if each.name != "self"]
        signature = f"`{name}{inspect.Signature(own)}`\n\n"
    text, _, example = inspect.getdoc(member).partition("\n\nExample:\n")
    text = re.sub(r"^(Args|Returns|Raises):\n", lambda m: f"{m[1].replace('Args', 'Arguments')}:\n\n", text, flags=re.M)
    text = re.sub(r"^    ([*\w, ]+): ", r"- `\1`: ", text, flags=re.M)
    text = re.sub(r"^ {4,}", "  ", text, flags=re.M)
    example = f"\n\n```pycon\n{inspect.cleandoc(chr(10) + example)}\n```" if example else ""
    return f"{level} `{name}`\n\n{signature}{text}{example}"


def reference() -> str:
    entries = []
    for name in sorted(dir(askance), key=lambda name: name[0].isupper()):
        entries.append(entry_of(f"askance.{name}", getattr(askance, name), "##"))
        if name == "Model":
            methods = {key: each for key, each in vars(askance.Model).items() if inspect.isfunction(each)}
            entries += [entry_of(f"model.{key}", each, "###") for key, each in methods.items() if key[0] != "_"]
            entries += [entry_of(f"live.{key}", getattr(Live, key), "###") for key in LIVE_CALLS]
    return "\n\n".join(entries)


def table_of(name: str) -> str:
    if name == "api":
        return reference()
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
