"""Why a row scored as it did: the groups of related features that raised its score most, each in one sentence."""

import numpy as np

from askance.basics.masking import masked
from askance.expressions.table import Table
from askance.features.feature_set import FeatureSet
from askance.features.wording import phrase

_SHOWN = 3


def reasons_for(
    features: FeatureSet, table: Table, rows: np.ndarray, matrix: np.ndarray, shap: np.ndarray
) -> list[str]:
    named = list(features.named.items())
    topics = features.topics
    firsts = np.cumsum([0, *map(len, topics[:-1])])
    totals = np.add.reduceat(shap[:, np.concatenate(topics)], firsts, axis=1)
    phrases: dict[tuple, str] = {}

    def reason(place: int, column: int) -> str:
        name, feature = named[column]
        kind = features.kinds[feature]
        value = float(matrix[place, column])
        text = kind.quote(feature, features.learnt, table, rows[place])
        if (key := (column, repr(value), text)) not in phrases:
            template = kind.sentence(name, feature, value)
            phrases[key] = masked(phrase(template, name, feature, value, text, features.task.schema))
        return phrases[key]

    def sentence(place: int, order: np.ndarray) -> str:
        least = max(0.1 * totals[place, order[0]], 1e-12)
        shown = (topics[topic] for topic in order if totals[place, topic] >= least)
        parts = dict.fromkeys(reason(place, own.item(shap[place, own].argmax())) for own in shown)
        return "; ".join(parts) or "nothing raises this score"

    orders = np.argsort(-totals, axis=1, kind="stable")[:, :_SHOWN]
    return [sentence(place, order) for place, order in enumerate(orders)]
