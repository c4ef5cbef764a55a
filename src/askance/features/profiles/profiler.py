"""Computes profile features, each series once for all the summaries that want it."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import polars as pl

from askance.basics.errors import AskanceError, suggestion
from askance.basics.kernels import in_parallel
from askance.basics.matching import match_rows
from askance.events.entities import Activity
from askance.features.profiles import context, links, rhythm, trips
from askance.features.profiles.layout import Layout, Pairs, Series
from askance.features.profiles.links import Links
from askance.features.profiles.summaries import OF_COUNTS, OF_NUMBERS, summarise, summarise_counts
from askance.spec.feature import Feature
from askance.spec.spec import Spec

# Each series of numbers, and the parts of a feature that it needs.
SERIES: dict[str, tuple[Callable[[Layout, Feature], Series], tuple[str, ...]]] = {
    **rhythm.SERIES,
    **context.SERIES,
    **trips.SERIES,
}
_OTHER_STATS = {"values": (*OF_COUNTS, "share", "missing_share"), "links": links.STATS}


def is_profile(feature: Feature) -> bool:
    return feature.series is not None


def reads_labels(feature: Feature) -> bool:
    return feature.series == "links" and feature.stat in links.WITH_LABELS


def profile_needs(feature: Feature, spec: Spec) -> tuple[str, ...]:
    """The parts that the feature must have."""
    series, choices = str(feature.series), [*SERIES, *_OTHER_STATS]
    if series not in choices:
        raise AskanceError(f"'{series}' is not a series. {suggestion(series, choices)}")
    if feature.stat not in (stats := _OTHER_STATS.get(series, OF_NUMBERS)):
        raise AskanceError(f"'{feature.stat}' is not a summary of '{series}'. {suggestion(feature.stat, stats)}")
    if not spec.entity or (series in trips.SERIES and not spec.trips):
        raise AskanceError(f"The series '{series}' needs {'[trips]' if spec.entity else 'an entity'} in the spec.")
    return SERIES[series][1] if series in SERIES else ("of", "at") if feature.stat == "share" else ("of",)


def _spread_out(sources: Iterable[Feature]) -> list[Feature]:
    """One series of each context comes first, so that no thread waits for what another is making."""
    sources = list(sources)
    leaders = {source.by: source for source in sources if source.by}
    return list(dict.fromkeys([*leaders.values(), *sorted(sources, key=lambda source: bool(source.by))]))


class Profiler:
    def __init__(self, activity: Activity, spec: Spec) -> None:
        self.layout = Layout(activity, spec)

    def columns(
        self,
        features: Iterable[Feature],
        rows: np.ndarray,
        labels: np.ndarray | None = None,
        folds: np.ndarray | None = None,
    ) -> dict[Feature, np.ndarray]:
        """For some rows of the roster. `labels` and `folds` cover all of it, and serve links."""
        layout, everyone = self.layout, len(self.layout.bounds) - 1
        labels = np.full(everyone, np.nan, np.float32) if labels is None else labels
        jobs: dict[Feature, list[Feature]] = defaultdict(list)
        for feature in filter(is_profile, features):
            jobs[replace(feature, stat="", at=None)].append(feature)

        def run(source: Feature) -> dict[Feature, np.ndarray]:
            wanted = jobs[source]
            if source.series == "links":
                found = layout.shared(Links.of, source.of).summarise(
                    layout, rows, labels, np.full(everyone, -1) if folds is None else folds
                )
                return {feature: found[feature.stat] for feature in wanted}
            if source.series == "values":
                return {feature: column[rows] for feature, column in self._of_values(wanted).items()}
            found = summarise(SERIES[str(source.series)][0](layout, source), [feature.stat for feature in wanted])
            return {feature: found[feature.stat][rows] for feature in wanted}

        return {
            feature: column
            for part in in_parallel(run, _spread_out(jobs), len(layout.rows))
            for feature, column in part.items()
        }

    def _of_values(self, features: list[Feature]) -> dict[Feature, np.ndarray]:
        layout, name = self.layout, str(features[0].of)
        text = layout.text(name)
        pairs = Pairs.of(text.codes, layout.bounds)
        found = summarise_counts(Series(pairs.counts, pairs.bounds))
        events = np.diff(layout.bounds)
        events = np.where(events > 0, events, np.nan)
        if any(feature.stat == "missing_share" for feature in features):
            blanks = np.flatnonzero(layout.text(name, fill=False).codes < 0)
            found["missing_share"] = np.diff(np.searchsorted(blanks, layout.bounds)) / events
        results = {feature: found[feature.stat] for feature in features if feature.stat != "share"}
        if shares := [feature for feature in features if feature.stat == "share"]:
            values, codes = (
                text.codes[pairs.first_event],
                match_rows([pl.Series([f.at for f in shares])], [text.value_series()]),
            )
            for feature, code in zip(shares, codes, strict=True):
                matches, counts = np.flatnonzero(values == code), np.zeros(len(events))
                counts[np.searchsorted(pairs.bounds, matches, "right") - 1] = pairs.counts[matches]
                results[feature] = counts / events
        return results
