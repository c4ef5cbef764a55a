"""The segments of the data in which a policy catches the smallest share of fraud."""

from collections.abc import Iterator, Mapping

import numpy as np

from askance.basics.columns import Column, Text, kind_of
from askance.metrics.by_group import groups_of
from askance.metrics.outcomes import Cases
from askance.metrics.results import Segment

_SHOWN, _FEWEST_FRAUDS = 5, 5
_MOST_VALUES = 100  # A column with more names individuals.


def weakest_segments(columns: Mapping[str, Column], cases: Cases, flags: np.ndarray) -> list[Segment]:
    """Return each column's worst value or band, where its recall is below the overall one by more than chance.

    They are ordered by how many more frauds they would catch at the overall recall.
    """
    frauds = np.flatnonzero(cases.is_fraud & (cases.known > 0))
    own, flags = cases.take(frauds), flags[frauds]
    if not (overall := own.share(flags, np.ones(len(frauds), bool))):
        return []

    def weak_in(name: str, column: Column) -> Iterator[Segment]:
        for value, rows in groups_of(column[frauds]):
            is_inside = np.isin(np.arange(len(frauds)), rows)
            count, recall = float(own.known[rows].sum()), own.share(flags, is_inside)
            if recall and count >= _FEWEST_FRAUDS and recall["high"] < overall["value"]:
                yield Segment(column=name, value=value, frauds=count, recall=recall)

    def shortfall(segment: Segment) -> float:
        return segment["frauds"] * (overall["value"] - segment["recall"]["value"])

    usable = {
        name: each
        for name, each in columns.items()
        if kind_of(each) == "number" or (isinstance(each, Text) and len(each.values) <= _MOST_VALUES)
    }
    worst = (max(weak_in(name, column), key=shortfall, default=None) for name, column in usable.items())
    return sorted(filter(None, worst), key=shortfall, reverse=True)[:_SHOWN]
