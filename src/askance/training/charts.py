"""What the report shows of single features, entities and routes."""

import numpy as np

from askance.basics.masking import excerpt
from askance.features.profiles.layout import Layout
from askance.features.profiles.trips import FASTEST, Track
from askance.learners.protocol import Fitted
from askance.metrics.curves import decile_edges
from askance.metrics.outcomes import Cases
from askance.metrics.results import Effect, Ranks
from askance.schema.cells import cell_of
from askance.scoring.cases import Namer
from askance.scoring.predictions import FeaturedRows
from askance.tasks.data import TrainingData

_EFFECTS, _ROUTES = 6, 12
_KM_PER_DEGREE = 111.195


def effects(rows: FeaturedRows, learner: Fitted, outcomes: np.ndarray, strongest: list[str]) -> list[Effect]:
    """Return each strong feature's mean SHAP value by its bins. Frauds are over-sampled, so that rare values show."""
    frauds, good = np.flatnonzero(outcomes > 0), np.flatnonzero(outcomes == 0)
    sample = np.sort(np.concatenate([frauds[:: len(frauds) // 200 + 1], good[:: len(good) // 400 + 1]]))
    matrix = np.concatenate([part for _, part in rows.matrices(sample, "Explaining")])
    shap = learner.contributions(matrix)
    result = []
    for name in strongest[:_EFFECTS]:
        feature = rows.features.named[name]
        column = list(rows.features.named).index(name)
        values = matrix[:, column]
        if feature.is_code:
            edges = np.unique(values[values <= 8])
            text = rows.table.text(feature.by)
            shown = (cell_of(text, sample[values == code][0]) if code else "(rare)" for code in edges)
            names = [*(excerpt(value, 20) for value in shown), "(other)"]
            values = np.where(values > 8, np.nan, values)
        else:
            edges = decile_edges(values)
            names = [*(f"≤ {rows.features.wordings[name].amount(edge)}" for edge in edges.tolist()), "(missing)"]
        bins = np.searchsorted(edges, values)
        used = np.unique(bins)
        means = [round(float(shap[bins == place, column].mean()), 3) for place in used]
        result.append(Effect(feature=name, bins=[names[place] for place in used], push=means))
    return result


def percentile_ranks(rows: FeaturedRows, cases: Cases, names: Namer, strongest: list[str]) -> Ranks:
    """Show where six entities of each class, from high to low scores, stand among all."""
    order = np.argsort(-cases.table.numbers("score"), kind="stable")
    sides = cases.is_fraud, ~cases.is_fraud
    chosen = np.concatenate([order[side[order]][:: max(side.sum() // 6, 1)][:6] for side in sides])

    def ranks(name: str) -> list[int | None]:
        values = rows.columns[rows.features.named[name]]
        known = np.sort(values[~np.isnan(values)])
        own = values[chosen]
        middle = (np.searchsorted(known, own) + np.searchsorted(known, own, "right")) / 2
        return [None if np.isnan(v) else round(100 * rank / len(known)) for v, rank in zip(own, middle, strict=True)]

    features = [name for name in strongest if not rows.features.named[name].is_code][:10]
    entities = [excerpt(name, 14) for name in names(chosen)]
    positive = cases.is_fraud[chosen].tolist()
    return Ranks(entities=entities, features=features, ranks=[*map(ranks, features)], positive=positive)


def route_paths(data: TrainingData, layout: Layout) -> dict[str, list[dict[str, list]]]:
    """Trace the first trips of some drivers of each class, in km from each trip's start, so that no home is shown."""
    track = layout.shared(Track.of)

    def route(driver: int) -> dict[str, list]:
        own = slice(track.bounds[driver], min(track.bounds[driver + 1], track.bounds[driver] + 500))
        part = Track(layout, track.rows[own], track.bounds[:0], track.seconds[own])
        latitude = part.reading("latitude", -90, 90)
        steps = part.step(part.reading("longitude", -180, 360)) * np.cos(np.radians(latitude)), part.step(latitude)
        is_sound = np.hypot(*steps) * _KM_PER_DEGREE < FASTEST * part.seconds / 3600
        starts = np.flatnonzero(np.isnan(part.seconds))

        def path(step: np.ndarray) -> list[float | None]:
            trips = np.split(np.where(is_sound, step * _KM_PER_DEGREE, 0), starts[1:])
            return [point for trip in trips for point in (*trip.cumsum().round(1).tolist(), None)]

        return {"x": path(steps[0]), "y": path(steps[1])}

    sides = {"positive": data.outcomes > 0, "negative": data.outcomes == 0}
    return {name: [route(driver) for driver in np.flatnonzero(side)[:_ROUTES]] for name, side in sides.items()}
