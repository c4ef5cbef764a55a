"""The spec as a commented TOML file."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from askance.basics.errors import AskanceError
from askance.spec.spec import Spec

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
    "timezone": '"Europe/Paris"',
    "missing": '{ device = ["empty"] }',
    "derived": '{ foreign = "card_country != shop_country" }',
}


def read_spec(path: Path) -> Spec:
    """Files that the spec names are relative to its own folder."""
    try:
        spec = Spec.of(tomllib.loads(path.read_text(encoding="utf-8-sig")), str(path))
    except OSError as error:
        raise AskanceError(f"Cannot read the spec {path}: {error.strerror}. `askance init` writes one.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise AskanceError(f"{path} is not valid UTF-8 TOML: {error}. Correct it, or run `askance init`.") from None
    return spec.with_paths(lambda file: os.path.normpath(path.parent / file))


def spec_text(spec: Spec, reasons: Mapping[str, str]) -> str:
    """`reasons` say why each column in `drop` is there."""
    import tomlkit  # Scoring never needs it.

    settings = spec.settings()
    document = tomlkit.document()
    document.add(tomlkit.comment("Use with: askance train DATA --spec THIS_FILE --out MODEL"))
    document.add(tomlkit.comment('A role that is left out is guessed; "" or [] switches it off.'))
    for name in sorted(Spec.model_fields, key=lambda name: isinstance(settings.get(name), dict)):  # Tables go last.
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
                    entry, parts = tomlkit.inline_table(), entry
                    entry.update(parts)
                table.add(key, entry)
            document.add(name, table)
            table.trivia.indent = ""
        else:
            document.add(name, value)
    return tomlkit.dumps(document)
