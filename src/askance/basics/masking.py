"""Card numbers and email addresses are masked here, and each way out of the program calls this module once.

Those ways are errors and findings, results, terminal tables, pages and reasons. Other code puts users' values into
its messages as they are, in single quotes.
"""

import re
from typing import TypeVar, cast

Data = TypeVar("Data")

_EMAIL = re.compile(r"(?<![^\s@])(['\"(]*[^\s@])[^\s@]*@(?=\S)")
_CARD = re.compile(r"(?:(?:\d[ -]?){8,}|(?:\d{4}[./_]){3})(\d(?:[ -]?\d){3})")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# Outside quotes, these stay whole: a timestamp or an epoch as in a file's name, a count of ticks, and a home folder.
_TIMESTAMP = r"(?<!\d)(?<!\d{4}[ _-])(?:20\d|1[5-9]\d)\d(?:[_-]?\d){4,13}(?![ _-]?\d)"
_PARTS = re.compile(rf"((?<!\w)'.*?'(?!\w))|({_TIMESTAMP}|\btick \d+|(?<!\S)/[^\s']*@[^\s'/]*/)")
_LONGEST_QUOTE = 200
_MESSAGE_START, _MESSAGE_END = 1200, 400  # A longer message keeps its cause and its remedy.


def is_sensitive(text: str) -> bool:
    return bool(_CARD.search(text) or _EMAIL.search(text))


def excerpt(value: object, limit: int = 60) -> str:
    """Return a user's value as one short, masked line. Cutting comes last, because half a card number is not masked.

    >>> excerpt("4111 1111 1111 1234 ann@example.com")
    '***1234 a***@example.com'
    """
    text = _mask(_CONTROL.sub(" ", str(value)[:1000]))
    return text if len(text) <= limit else text[: limit - 1] + "…"


def masked(message: str) -> str:
    """Return a whole message as one masked line of bounded length.

    >>> masked("log_202401011200.csv has the card '4111111111111234'.")
    "log_202401011200.csv has the card '***1234'."
    """
    if len(message) > _MESSAGE_START + _MESSAGE_END:
        message = f"{message[:_MESSAGE_START].rstrip('0123456789')}…{message[-_MESSAGE_END:].lstrip('0123456789')}"
    parts = _PARTS.split(_CONTROL.sub(" ", message))
    parts[0::3] = map(_mask, parts[0::3])
    parts[1::3] = (quote and f"'{excerpt(quote[1:-1], _LONGEST_QUOTE)}'" for quote in parts[1::3])
    return "".join(filter(None, parts))


def masked_data(data: Data) -> Data:
    """Return a copy of nested lists and dictionaries in which every text value is masked."""
    if isinstance(data, dict):
        return cast(Data, {name: masked_data(part) for name, part in data.items()})
    if isinstance(data, list | tuple):
        return cast(Data, [masked_data(part) for part in data])
    return cast(Data, masked(data)) if isinstance(data, str) else data


def _mask(text: str) -> str:
    return _CARD.sub(r"***\1", _EMAIL.sub(r"\1***@", text))
