"""Why a row scored as it did: the subjects that raised its score most, each in one sentence."""

import numpy as np

from askance.basics.kernels import kernel
from askance.basics.masking import masked
from askance.expressions.table import Table
from askance.features.feature_set import FeatureSet
from askance.learners.protocol import Fitted

_SHOWN = 3
_LEAST = 0.05  # A reason must weigh at least this share of the first.
_CLOSE = 0.85  # Where the second subject weighs this share of the first, an estimate may have them the wrong way round.
_MOST_REMEMBERED = 100_000  # Phrases.


class Reasons:
    """The weights of related features add up. Within a subject the strongest topic speaks, by its strongest feature."""

    def __init__(self, features: FeatureSet) -> None:
        self._features = features
        self._named = list(features.named.items())
        subjects = {subject: number for number, subject in enumerate(dict(list(features.topics)))}
        self._subject_of = np.array([subjects[subject] for subject, _ in features.topics], np.int64)
        self._topic_of = np.full(len(self._named), -1)
        for topic, columns in enumerate(features.topics.values()):
            self._topic_of[columns] = topic
        self._phrases: dict[tuple, str] = {}

    def weights(self, learner: Fitted, matrix: np.ndarray, are_flagged: bool) -> np.ndarray:
        """Return how much each feature raised each score. Flagged rows must be quick, so clear ones get an estimate."""
        if not are_flagged:
            return learner.contributions(matrix)
        weights = learner.attributions(matrix)
        if len(close := np.flatnonzero(_speakers(weights, self._topic_of, self._subject_of, _CLOSE)[:, 1] >= 0)):
            weights[close] = learner.contributions(matrix[close])[:, :-1]
        return weights

    def speakers(self, weights: np.ndarray) -> np.ndarray:
        """Return the columns that give each row's reasons, the strongest first, and -1 where there are fewer."""
        return _speakers(weights, self._topic_of, self._subject_of, _LEAST)

    def texts(
        self, table: Table, rows: np.ndarray, matrix: np.ndarray, weights: np.ndarray, lowering: bool = False
    ) -> list[str]:
        """Explain some rows of a table, given their features and how much each raised the score."""
        speakers = self.speakers(-weights if lowering else weights)
        values = matrix[np.arange(len(rows))[:, None], speakers].tolist()
        return [
            "; ".join(
                [self._phrase(table, row, column, value) for column, value in zip(*own, strict=True) if column >= 0]
            )
            or f"nothing {'lowers' if lowering else 'raises'} this score"
            for row, *own in zip(rows.tolist(), speakers.tolist(), values, strict=True)
        ]

    def _phrase(self, table: Table, row: int, column: int, value: float) -> str:
        features = self._features
        name, feature = self._named[column]
        kind = features.kinds[feature]
        text = kind.quote(feature, features.learnt, table, row)
        if (found := self._phrases.get(key := (column, value if value == value else None, text))) is None:
            if len(self._phrases) > _MOST_REMEMBERED:
                self._phrases.clear()
            phrase = features.wordings[name].phrase(kind.sentence(name, feature, value), value, text)
            found = self._phrases[key] = masked(phrase)
        return found


@kernel
def _speakers(weights: np.ndarray, topic_of: np.ndarray, subject_of: np.ndarray, share: float) -> np.ndarray:
    found = np.full((len(weights), _SHOWN), -1)
    topics, subjects = np.empty(len(subject_of)), np.empty(len(subject_of) + 1)
    for row in range(len(weights)):
        topics[:], subjects[:] = 0, 0
        for column, topic in enumerate(topic_of):
            if topic >= 0:
                topics[topic] += weights[row, column]
        for topic, subject in enumerate(subject_of):
            subjects[subject] += max(topics[topic], 0)
        least = max(share * subjects.max(), 1e-12)
        for place in range(_SHOWN):
            subject = subjects.argmax()
            if subjects[subject] < least:
                break
            subjects[subject] = 0
            best, strongest = -1, -1
            for topic in range(len(topics)):
                if subject_of[topic] == subject and (best < 0 or topics[topic] > topics[best]):
                    best = topic
            for column in range(len(topic_of)):
                if topic_of[column] == best and (strongest < 0 or weights[row, column] > weights[row, strongest]):
                    strongest = column
            found[row, place] = strongest
    return found
