"""The layout of linked keys: a case's own keys on the left, and the keys that share events with them on the right."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from askance.basics.errors import counted
from askance.basics.masking import excerpt
from askance.review.keys import Key
from askance.review.links import Linked, Standing
from askance.review.records import Record
from askance.service.pages.display import Display

WIDTH, BOX_WIDTH, BOX_HEIGHT = 420, 180, 32
_ROW = 36


class Box(NamedTuple):
    x: int
    y: int
    value: str
    caption: str
    is_suspect: bool
    address: str


class Line(NamedTuple):
    start: int  # Its height on the left.
    end: int
    events: int


class Drawing(NamedTuple):
    boxes: list[Box]
    lines: list[Line]
    height: int
    width: int = WIDTH
    box_width: int = BOX_WIDTH
    box_height: int = BOX_HEIGHT


def drawing_of(display: Display, record: Record, own: Mapping[Key, Standing], linked: Sequence[Linked]) -> Drawing:
    """`own` has the record's keys."""
    height = _ROW * max(len(own), len(linked))

    def box(key: Key, standing: Standing, seen_in: Record, x: int, place: int, count: int) -> Box:
        known = f"{counted(standing.frauds, 'fraud')} in {standing.events:,}"
        known = "known bad" if display.records.past.subject_named(key) else known
        caption = excerpt(display.key_kind(key), 10 if standing.frauds else 26) + f" · {known}" * bool(standing.frauds)
        y = round((place + 0.5) * height / count - BOX_HEIGHT / 2)
        return Box(x, y, excerpt(key.value, 20), caption, standing.is_suspect, display.key_address(key, seen_in))

    left = {key: box(key, standing, record, 1, place, len(own)) for place, (key, standing) in enumerate(own.items())}
    x, middle = WIDTH - BOX_WIDTH - 1, BOX_HEIGHT // 2
    right = [box(each.key, each.standing, each.record, x, place, len(linked)) for place, each in enumerate(linked)]
    pairs = zip(linked, right, strict=True)
    lines = [
        Line(left[key].y + middle, end.y + middle, count) for each, end in pairs for key, count in each.shared.items()
    ]
    return Drawing([*left.values(), *right], lines, height)
