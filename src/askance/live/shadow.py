"""A shadow scores the events of a service's log in a process of its own, and can change nothing in that log.

It reads a pickled `Brief` from standard input, and writes a line of JSON for each few answers. Once its input is
closed, it scores what is left and ends.
"""

import os
import pickle
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

from pydantic_core import to_json

from askance.basics.errors import AskanceError
from askance.live.scorer import Scorer
from askance.metrics.results import ShadowAnswer
from askance.model.artifact import Artifact
from askance.stores.log import RewoundError, Store
from askance.stores.opening import State, open_store
from askance.stores.snapshot import discard_snapshots

_AT_ONCE = 20  # Answers. The service stores them between two requests.
_PAUSE, _EXPIRY_PAUSE = 0.1, 60  # Seconds.


@dataclass(frozen=True)
class Brief:
    load: Callable[[], Artifact]
    state: State
    folder: Path | None  # For its snapshot.
    after: int  # Where a version that has never been a shadow starts.


def progress_note(version: str) -> str:
    return f"shadow {version}"


class Shadow:
    def __init__(self, model: Artifact, store: Store, folder: Path | None, after: int) -> None:
        self.store = store
        self.scorer = Scorer(model, store, folder)
        self.position = int(store.note(progress_note(self.scorer.name)) or after)
        self._reviews: Counter[int] = Counter()
        try:
            store.page(self.position)
        except RewoundError:  # The entry at that position has been erased.
            self.position = max((entry.position for entry in store.entries(0, self.position)), default=0)

    def answers(self) -> Iterator[tuple[int, str]]:
        """Yield the position of each event that it has not scored yet, with its answer."""
        follower = self.scorer.follower
        for entry in self.store.entries(self.position):
            is_applied, self.position = entry.position <= follower.position, entry.position
            if entry.kind == "event":
                event = follower.reader.logged(entry)
                featured = (None if is_applied else follower.add(entry, event, True)) or follower.look(entry, event)
                admit = partial(self.scorer.admit, self._count_review, entry)
                answer = self.scorer.answer(event, featured, None, admit)
                own = {name: value for name, value in answer.items() if name in ShadowAnswer.__annotations__}
                yield entry.position, to_json(own).decode()
            elif not is_applied:
                follower.apply(entry)
            follower.tidy()

    def _count_review(self, day: int) -> int:
        """Its reviews use up a capacity of its own."""
        self._reviews[day] += 1
        return self._reviews[day]


def _say(**message: object) -> None:
    sys.stdout.buffer.write(to_json(message) + b"\n")
    sys.stdout.buffer.flush()


def _follow(brief: Brief, is_closed: threading.Event) -> None:
    with closing(open_store(brief.state, must_exist=True, is_guest=True)) as store:
        shadow = Shadow(brief.load(), store, brief.folder, brief.after)
        model, follower = shadow.scorer.name, shadow.scorer.follower
        discard_snapshots(brief.folder, [follower.name])
        _say(model=model, answers=[])
        expires_at, is_last = time.monotonic() + _EXPIRY_PAUSE, False
        while not is_last:
            is_last, answers = is_closed.wait(_PAUSE), shadow.answers()
            while some := list(islice(answers, _AT_ONCE)):
                _say(model=model, answers=some)
            if time.monotonic() > expires_at:
                follower.follow_expiry()
                expires_at = time.monotonic() + _EXPIRY_PAUSE
        follower.tidy(now=True)


def main() -> None:
    brief, is_closed = pickle.load(sys.stdin.buffer), threading.Event()

    def wait_for_the_end() -> None:
        os.read(sys.stdin.fileno(), 1)
        is_closed.set()

    threading.Thread(target=wait_for_the_end, daemon=True).start()
    try:
        _follow(brief, is_closed)
    except AskanceError as error:
        _say(error=str(error))
