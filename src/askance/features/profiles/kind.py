"""An entity's profile. Each series is made once, for all the summaries that want it."""

from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np
import polars as pl

from askance.basics.kernels import in_parallel
from askance.basics.matching import grouped, match_rows
from askance.features.kind import Columns, Digest, FeatureKind, Learnt, Proposal, Scope
from askance.features.profiles import context, rhythm, trips, words
from askance.features.profiles.candidates import by_table, profile_from_values, standard_profile
from askance.features.profiles.layout import Layout, Pairs, Series, layout_of, rows_of_table
from askance.features.profiles.running import RunningProfile
from askance.features.profiles.summaries import OF_COUNTS, OF_NUMBERS, summarise, summarise_counts
from askance.features.survey import Survey
from askance.features.wording import Meaning
from askance.spec import Feature, Schema
from askance.spec.schema import MAIN_TABLE
from askance.tasks.per_entity import PerEntity

Maker = Callable[[Layout, Feature], Series]
# What makes each series of numbers, and the parts of a feature that it needs.
SERIES: dict[str, tuple[Maker, tuple[str, ...]]] = {**rhythm.SERIES, **context.SERIES, **trips.SERIES}


class ProfileKind(FeatureKind):
    units = (PerEntity,)
    forms: ClassVar = {
        **{(series, stat): parts for series, (_, parts) in SERIES.items() for stat in OF_NUMBERS},
        **{("values", stat): ("of",) for stat in (*OF_COUNTS, "missing_share")},
        ("values", "share"): ("of", "at"),
    }
    whole_numbers = ("count", "distinct")
    reads_tables = True

    def lacking(self, feature: Feature, schema: Schema) -> str | None:
        if feature.table not in (None, MAIN_TABLE, *schema.tables):
            return f"--events {feature.table}=FILE"
        return "[trips] in the spec" if feature.series in trips.SERIES and not schema.trips else None

    def inputs(self, feature: Feature, schema: Schema) -> Sequence[str]:
        settings = schema.trips
        own = [*settings.readings().values()] if settings and feature.series in trips.SERIES else feature.inputs
        return [*own, rows_of_table(feature.table, schema)] if feature.table else own

    def partition_keys(self, feature: Feature, schema: Schema) -> tuple[str, ...]:
        return str(schema.entity), *feature.by

    def standard(self, schema: Schema) -> list[Feature]:
        return by_table(standard_profile(schema), schema)

    def raw(self, survey: Survey) -> Iterable[Feature]:
        return by_table([*standard_profile(survey.schema), *profile_from_values(survey)], survey.schema)

    def propose(self, survey: Survey, ranked: list[str] | None) -> Iterable[Proposal]:
        return [] if ranked is None else [Proposal("with profiles", self.raw(survey))]

    def unusual(self, survey: Survey) -> Iterable[Feature]:
        return self.standard(survey.schema)

    def tail(self, feature: Feature) -> int:
        return int(feature.series in ("events", "burst") or feature.stat in ("count", "distinct"))

    def compute(self, features: list[Feature], learnt: Learnt, scope: Scope) -> Columns:
        layouts = {table: layout_of(scope.events, scope.schema, table) for table in {f.table for f in features}}
        jobs = _by_series(features)

        def run(source: Feature) -> Columns:
            wanted, layout = jobs[source], layouts[source.table]
            if source.series == "values":
                return {feature: column[scope.rows] for feature, column in _of_values(layout, wanted).items()}
            found = summarise(_series(layout, source), [feature.stat for feature in wanted])
            return {feature: found[feature.stat][scope.rows] for feature in wanted}

        return {
            f: each for part in in_parallel(run, _spread_out(jobs), len(scope.events.times)) for f, each in part.items()
        }

    def digest(self, features: list[Feature], schema: Schema) -> Digest | None:
        """Through a context, another entity's event can change what an old event counts for."""
        return None if any(f.by or f.table for f in features) else RunningProfile(_by_series(features), _series, schema)

    def topic(self, feature: Feature, schema: Schema) -> Hashable:
        return feature.by, feature.of or ("" if feature.by else feature.series), feature.table, "profile"

    def sentence(self, name: str, feature: Feature, value: float) -> str:
        return "too few {nouns} for {name}" if np.isnan(value) else words.sentence(feature)

    def meaning(self, name: str, feature: Feature, schema: Schema) -> Meaning:
        return words.meaning(feature, schema)


def _by_series(features: list[Feature]) -> dict[Feature, list[Feature]]:
    return grouped(features, lambda feature: replace(feature, stat="", at=None))


def _series(layout: Layout, source: Feature) -> Series:
    return SERIES[str(source.series)][0](layout, source)


def _spread_out(sources: Collection[Feature]) -> list[Feature]:
    """Put one series of each context first, so that no thread waits for what another is making."""
    leaders = {source.by: source for source in sources if source.by}
    return list(dict.fromkeys([*leaders.values(), *sorted(sources, key=lambda source: bool(source.by))]))


def _of_values(layout: Layout, features: list[Feature]) -> Columns:
    name = str(features[0].of)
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
        values = text.codes[pairs.first_event]
        codes = match_rows([pl.Series([feature.at for feature in shares])], [text.value_series()])
        for feature, code in zip(shares, codes, strict=True):
            matches = np.flatnonzero(values == code)
            counts = np.zeros(len(events))
            counts[np.searchsorted(pairs.bounds, matches, "right") - 1] = pairs.counts[matches]
            results[feature] = counts / events
    return results
