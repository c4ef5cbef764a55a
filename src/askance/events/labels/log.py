"""Labels as records of their own, each known from some time on."""

from dataclasses import dataclass

import numpy as np

from askance.basics.columns import NO_TIME


def known_after(times: np.ndarray, delay: int) -> np.ndarray:
    """Return when the labels of events arrive: never at the event's own instant, so no event sees its own."""
    return np.where(times == NO_TIME, NO_TIME, times + max(delay, 1))


@dataclass(frozen=True)
class LabelLog:
    """The records are in order of arrival. An event may have several, and later ones correct earlier ones."""

    events: np.ndarray
    known_at: np.ndarray
    is_fraud: np.ndarray

    def __len__(self) -> int:
        return len(self.events)

    def __getitem__(self, records: np.ndarray | slice) -> "LabelLog":
        return LabelLog(self.events[records], self.known_at[records], self.is_fraud[records])

    def __add__(self, later: "LabelLog") -> "LabelLog":
        pairs = zip(vars(self).values(), vars(later).values(), strict=True)
        return LabelLog(*map(np.concatenate, pairs))

    def renumbered(self, new_numbers: np.ndarray) -> "LabelLog":
        """Return the same records under new event numbers. Those of an event numbered -1 are dropped."""
        events = new_numbers[self.events]
        return LabelLog(events, self.known_at, self.is_fraud)[events >= 0]

    def among(self, numbers: np.ndarray) -> "LabelLog":
        """Return the records of these events, whose numbers must rise, renumbered by their places in `numbers`."""
        places = np.searchsorted(numbers, self.events)
        return LabelLog(places, self.known_at, self.is_fraud)[np.append(numbers, -1)[places] == self.events]

    def about_frauds(self) -> "LabelLog":
        """Return the records of events that were ever called fraud. No other record changes a feature."""
        return self[np.isin(self.events, self.events[self.is_fraud])]

    def without_repeats(self) -> "LabelLog":
        """Of an event's records for one instant, only the last counts."""
        log = self[np.lexsort((self.known_at, self.events))]
        overruled = np.zeros(len(log), bool)
        overruled[:-1] = (log.events[1:] == log.events[:-1]) & (log.known_at[1:] == log.known_at[:-1])
        return log[~overruled]

    def same_as(self, other: "LabelLog") -> bool:
        return all(map(np.array_equal, vars(self).values(), vars(other).values()))

    def changes(self) -> "LabelLog":
        """Return the reports of fraud and their withdrawals, ordered by event and then time."""
        log = self.about_frauds().without_repeats()
        log = log[log.known_at != NO_TIME]
        was_fraud = np.zeros(len(log), bool)
        was_fraud[1:] = log.is_fraud[:-1] & (log.events[1:] == log.events[:-1])
        return log[log.is_fraud != was_fraud]

    def outcomes(self, events: int) -> np.ndarray:
        """Return each event's latest label: 1, 0, or NaN if it has none."""
        outcomes = np.full(events, np.nan, np.float32)
        outcomes[self.events] = 0
        log = self.about_frauds().without_repeats()
        is_last = np.ones(len(log), bool)
        is_last[:-1] = log.events[1:] != log.events[:-1]
        outcomes[log.events[is_last]] = log.is_fraud[is_last]
        return outcomes


NO_LABELS = LabelLog(np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0, bool))
