"""The spec as a commented TOML file."""

import json
import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from askance.basics.errors import AskanceError
from askance.basics.masking import is_sensitive
from askance.spec.learning import Method
from askance.spec.policy import LISTS
from askance.spec.spec import Spec

_MAY_QUOTE_VALUES = ("rules", "missing", "derived", "unobserved")
_EXAMPLES = {
    "label": '"is_fraud"',
    "id": '"payment_id"',
    "keys": '["card", "card+shop"]',
    "drop": '["review_note"]',
    "labels": '"chargebacks.csv"',
    "label_delay": '"7d"',
    "label_time": '"reported_at"',
    "labels_as_of": '"2025-06-30"',
    "unobserved": "\"status == 'blocked'\"",
    "learner": '"logistic"',
    "timezone": '"Europe/Paris"',
    "decisions": "{ fee = 15, wrong_block = 5, review = 2, capacity = 100 }",
    "rules": '[{ when = "card_count_1h > 5 and amount > 200", then = "block" }]',
    "missing": '{ device = ["empty"] }',
    "derived": '{ foreign = "card_country != shop_country" }',
}


def read_spec(path: Path) -> Spec:
    """Files that the spec names are relative to its own folder. `include` names a file with further settings."""
    settings = _read_toml(path)
    if included := settings.pop("include", None):
        more = _read_toml(path.parent / str(included))
        for name in more.keys() & settings.keys():
            extra = more[name]
            if not isinstance(extra, dict | list) or type(extra) is not type(settings[name]):
                raise AskanceError(f"'{name}' is set in both {path} and {included}. Keep one.")
            more[name] = settings[name] + extra if isinstance(extra, list) else _merged(settings[name], extra)
        settings |= more
    return Spec.of(settings, str(path)).with_paths(lambda file: os.path.normpath(path.parent / file))


def _merged(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    lists = [name for name in first if isinstance(first[name], list) and isinstance(second.get(name), list)]
    return second | first | {name: first[name] + second[name] for name in lists}


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise AskanceError(f"Cannot read the spec {path}: {error.strerror}. `askance init` writes one.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise AskanceError(f"{path} is not valid UTF-8 TOML: {error}. Correct it, or run `askance init`.") from None


def private_settings(spec: Spec) -> dict[str, Any]:
    """Return the lists, and whichever other settings spell out a card number or an email address."""
    settings = spec.settings()
    sensitive = [name for name in _MAY_QUOTE_VALUES if is_sensitive(str(settings.get(name)))]
    return {name: value for name, value in settings.items() if name in (*LISTS, *sensitive)}


def private_text(spec: Spec) -> str:
    return "# Allow and block lists, and settings that name a card or an email address.\n" + policy_text(
        private_settings(spec)
    )


def policy_text(settings: Mapping[str, Any]) -> str:
    """A list may have millions of values, which tomlkit is too slow for. A JSON array of strings is TOML too."""
    import tomlkit

    lines = [tomlkit.dumps({name: value for name, value in settings.items() if name not in LISTS})]
    for side in (side for side in LISTS if side in settings):
        lines += [f"[{side}]", *(f"{_quoted(column)} = {_quoted(values)}" for column, values in settings[side].items())]
    return "\n".join(lines) + "\n"


def _quoted(value: str | list[str]) -> str:
    return json.dumps(value, ensure_ascii=False).replace("\x7f", r"\u007f")


def spec_text(spec: Spec, reasons: Mapping[str, str], private_file: str | None = None) -> str:
    """`reasons` say why each column in `drop` is there. With a `private_file`, private settings are left to it."""
    import tomlkit  # Scoring never needs it.

    settings = spec.settings()
    document = tomlkit.document()
    document.add(tomlkit.comment("Use with: askance train DATA --spec THIS_FILE --out MODEL"))
    document.add(tomlkit.comment('A role that is left out is guessed; "" or [] switches it off.'))
    if private_file and (private := private_settings(spec)):
        settings = {name: value for name, value in settings.items() if name not in private}
        document.add("include", private_file)

    def section(name: str) -> int:
        """Put the roles first, then the method, and tables last."""
        is_table = name in settings and (name in ("rules", "contenders") or isinstance(settings[name], dict))
        return 2 if is_table else int(name in Method.model_fields)

    for name in sorted(Spec.model_fields, key=section):
        if name not in settings and name not in _EXAMPLES:
            continue
        document.add(tomlkit.nl())
        document.add(tomlkit.comment(str(Spec.model_fields[name].description)))
        value: Any = settings.get(name)
        if value is None:
            document.add(tomlkit.comment(f"{name} = {_EXAMPLES[name]}"))
        elif name == "drop":
            array = tomlkit.array()
            for column in value:
                array.add_line(column, comment=reasons.get(column))
            array.add_line(indent="")
            document.add(name, array)
        elif isinstance(value, dict):
            table = tomlkit.table()
            for key, entry in value.items():
                if isinstance(entry, dict):
                    inline = tomlkit.inline_table()
                    inline.update(entry)
                    entry = inline
                table.add(key, entry)
            document.add(name, table)
            table.trivia.indent = ""
        else:
            document.add(name, value)
    return tomlkit.dumps(document)
