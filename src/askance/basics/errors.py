"""The error for a user's mistake, and findings that do not stop the work. Both mask their own messages."""

import difflib
import logging
from collections.abc import Iterable
from dataclasses import asdict, dataclass

from askance.basics.masking import masked

logger = logging.getLogger("askance")


class AskanceError(ValueError):
    """The input or the request is wrong. The message names the cause and the fix."""

    def __init__(self, message: str = "") -> None:
        super().__init__(masked(message))


class FieldError(AskanceError):
    """A field of an event or a label is wrong. `item` is its place in an array."""

    def __init__(self, field: str, message: str, item: int | None = None) -> None:
        super().__init__(message)
        self.field = field
        self.item = item


@dataclass(frozen=True)
class Finding:
    """A finding is something that the user should know, under a stable code."""

    code: str
    message: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "message", masked(self.message))

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"


def suggestion(name: str, choices: Iterable[str]) -> str:
    """Return the end of a message about an unknown name: the nearest choice, or else the first few."""
    folded = {choice.casefold(): choice for choice in choices}
    if nearest := difflib.get_close_matches(name.casefold(), folded, n=1):
        return f"Did you mean '{folded[nearest[0]]}'?"
    shown = list(folded.values())
    return "Choose from: " + ", ".join(shown[:15]) + (", …" if len(shown) > 15 else ".")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def announce(findings: Iterable[Finding]) -> list[dict[str, str]]:
    """Log the findings as warnings, and return them as results hold them."""
    records = []
    for finding in findings:
        logger.warning("%s", finding)
        records.append(asdict(finding))
    return records
