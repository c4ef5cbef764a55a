"""Why a row scored as it did: the groups of related features that pushed it up most, each in one sentence."""

from functools import lru_cache

import numpy as np

from askance.basics.masking import masked
from askance.expressions.table import Table, sources
from askance.features.encodings import STATS as FROZEN
from askance.features.history.engine import reads
from askance.features.matrix import is_history
from askance.features.wording import phrase
from askance.spec.feature import Feature
from askance.spec.spec import Spec

_SHOWN = 3


def _topic(feature: Feature, columns: set[str]) -> tuple:
    """Features of one topic tell one story, such as a key's pace over several windows, and their pushes add up."""
    if feature.series:
        return feature.by, feature.of or ("" if feature.by else feature.series), feature.series == "links"
    if is_history(feature):
        return feature.by[0], reads(feature), feature.of
    if feature.stat == "norm_ratio":
        return feature.by[0], "numbers", feature.of
    return tuple(sources(feature.inputs, columns, {}))


@lru_cache(maxsize=8)
def _topics(features: tuple[Feature, ...], *columns: str) -> list[np.ndarray]:
    """The places of each topic's features."""
    topics: dict[tuple, list[int]] = {}
    for place, feature in enumerate(features):
        topics.setdefault(_topic(feature, set(columns)), []).append(place)
    return [np.array(places) for places in topics.values()]


def reasons_for(spec: Spec, table: Table, rows: np.ndarray, matrix: np.ndarray, contributions: np.ndarray) -> list[str]:
    names, features = list(spec.features), tuple(spec.features.values())
    topics = _topics(features, *spec.types, *spec.derived)
    firsts = np.cumsum([0, *map(len, topics[:-1])])
    pushes = np.add.reduceat(contributions[:, np.concatenate(topics)], firsts, axis=1)
    said: dict[tuple, str] = {}

    def reason(place: int, column: int) -> str:
        feature, value, text = features[column], float(matrix[place, column]), ""
        if feature.stat in FROZEN:
            parts = [table.text((name,)) for name in feature.by]
            text = ", ".join(
                part.values[code] if (code := part.codes[rows[place]]) >= 0 else "(missing)" for part in parts
            )
        if (key := (column, repr(value), text)) not in said:
            said[key] = masked(phrase(names[column], feature, value, text, spec))
        return said[key]

    def sentence(place: int, order: np.ndarray) -> str:
        least = max(0.1 * pushes[place, order[0]], 1e-12)
        told = (topics[topic] for topic in order if pushes[place, topic] >= least)
        parts = dict.fromkeys(reason(place, own.item(contributions[place, own].argmax())) for own in told)
        return "; ".join(parts) or "nothing raises this score"

    return [
        sentence(place, order) for place, order in enumerate(np.argsort(-pushes, axis=1, kind="stable")[:, :_SHOWN])
    ]
