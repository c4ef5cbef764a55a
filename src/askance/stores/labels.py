"""What the log's label entries hold."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic_core import from_json, to_json

from askance.stores.log import Entry


class Posted(NamedTuple):
    """A label comes from a program, or is an analyst's verdict, or takes back the verdict before it."""

    label: float | None  # After an undo it is that of the label before, or None if there was none.
    known_at: int | None
    by: str | None = None
    note: str | None = None
    closed: tuple[str, str, float] | None = None  # The event, queue and priority of the case that a verdict closed.
    is_undo: bool = False

    @classmethod
    def of(cls, entry: Entry) -> "Posted":
        return cls(**from_json(entry.body))

    def entry(self, subject: str, received: int) -> Entry:
        fields = {name: value for name, value in self._asdict().items() if value or name not in self._field_defaults}
        return Entry("label", subject, to_json(fields), received)


def standing(labels: Iterable[Entry]) -> list[Entry]:
    """Return some label entries, in order, without the undos and the verdicts that those took back."""
    kept: dict[str, list[Entry]] = {}
    for entry in labels:
        own = kept.setdefault(entry.id, [])
        if Posted.of(entry).is_undo:
            del own[-1:]
        else:
            own.append(entry)
    return sorted((entry for own in kept.values() for entry in own), key=lambda entry: entry.position)
