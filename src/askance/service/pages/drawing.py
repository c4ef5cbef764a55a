"""The layout of linked keys: a case's own keys on the left, and the keys that share events with them on the right."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from askance.basics.errors import counted
from askance.basics.masking import excerpt
from askance.review.keys import Key
from askance.review.links import Linked
from askance.review.records import Record
from askance.service.pages.display import Display

WIDTH, BOX_WIDTH, BOX_HEIGHT = 400, 165, 32
_ROW = 36


class Box(NamedTuple):
    x: int
    y: int
    value: str
    caption: str
    has_fraud: bool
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


def drawing_of(display: Display, record: Record, own: Mapping[Key, int], linked: Sequence[Linked]) -> Drawing:
    """`own` has the frauds on each of the record's keys."""
    height = _ROW * max(len(own), len(linked))

    def box(key: Key, frauds: int, seen_in: Record, x: int, place: int, count: int) -> Box:
        is_own_label = display.records.past.subject_named(key)
        known = "known bad" if is_own_label else counted(frauds, display.records.model.task.bad_event)
        caption = excerpt(display.key_kind(key), 14 if frauds else 26) + f" · {known}" * bool(frauds)
        y = round((place + 0.5) * height / count - BOX_HEIGHT / 2)
        return Box(x, y, excerpt(key.value, 20), caption, frauds > 0, display.key_address(key, seen_in))

    left = {key: box(key, frauds, record, 1, place, len(own)) for place, (key, frauds) in enumerate(own.items())}
    x, middle = WIDTH - BOX_WIDTH - 1, BOX_HEIGHT // 2
    right = [box(each.key, each.frauds, each.record, x, place, len(linked)) for place, each in enumerate(linked)]
    pairs = zip(linked, right, strict=True)
    lines = [
        Line(left[key].y + middle, end.y + middle, count) for each, end in pairs for key, count in each.shared.items()
    ]
    return Drawing([*left.values(), *right], lines, height)
