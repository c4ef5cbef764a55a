"""The error for a user's mistake, findings that do not stop the work, and safe ways to quote values."""

import difflib
import logging
import re
from collections.abc import Iterable
from dataclasses import dataclass

logger = logging.getLogger("askance")

_EMAIL = re.compile(r"([^\s@])[^\s@]*@(?=\S)")
_CARD = re.compile(r"(?:(?:\d[ -]?){8,}|(?:\d{4}[./_]){3})(\d(?:[ -]?\d){3})")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


class AskanceError(ValueError):
    """The input or the request is wrong. The message names the cause and the fix."""


class FieldError(AskanceError):
    """A field of an event or a label is wrong. `item` is its place in an array."""

    def __init__(self, field: str, message: str, item: int | None = None) -> None:
        super().__init__(message)
        self.field, self.item = field, item


@dataclass(frozen=True)
class Finding:
    """Something that the user should know, under a stable code."""

    code: str
    message: str

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def masked(value: object, limit: int = 60) -> str:
    """A user's value, short, on one line, and without a full card number or email address.

    >>> masked("4111 1111 1111 1234 ann@example.com")
    '***1234 a***@example.com'
    """
    text = _CONTROL.sub(" ", str(value)[:1000])
    text = _CARD.sub(r"***\1", _EMAIL.sub(r"\1***@", text))
    return text if len(text) <= limit else text[: limit - 1] + "…"


def is_sensitive(text: str) -> bool:
    return bool(_CARD.search(text) or _EMAIL.search(text))


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest choice, or else the first few."""
    folded = {choice.casefold(): masked(choice) for choice in choices}
    if nearest := difflib.get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean '{folded[nearest[0]]}'?"
    shown = list(folded.values())
    return "Choose from: " + ", ".join(shown[:15]) + (", …" if len(shown) > 15 else ".")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
