"""What the report shows of single features, cases, entities and routes."""

from typing import Any

import numpy as np

from askance.basics.errors import masked
from askance.features.profiles.layout import Layout
from askance.features.profiles.track import Track
from askance.learners.protocol import Fitted
from askance.model.scoring import Rows
from askance.model.wording import number
from askance.tables.training_data import TrainingData

_CASES, _EFFECTS, _ROUTES = 12, 6, 12


def effects(rows: Rows, learner: Fitted, outcomes: np.ndarray, strongest: list[str]) -> list[dict[str, Any]]:
    """The mean push of each strong feature, by its value. Frauds are over-sampled, so that rare values show."""
    sides = np.flatnonzero(outcomes > 0), np.flatnonzero(outcomes == 0)
    sample = np.sort(
        np.concatenate([side[:: len(side) // most + 1] for side, most in zip(sides, (200, 400), strict=True)])
    )
    matrix = np.concatenate([part for _, part in rows.matrices(sample, "Explaining")])
    pushes, result = learner.contributions(matrix), []
    for name in strongest[:_EFFECTS]:
        feature, column = rows.spec.features[name], list(rows.spec.features).index(name)
        values = matrix[:, column]
        filled = np.sort(values[~np.isnan(values)])
        if feature.stat == "category":
            edges, text = np.unique(filled[filled <= 8]), rows.table.text(feature.by)
            names = [
                masked(text.values[text.codes[sample[values == code][0]]], 20) if code else "(rare)" for code in edges
            ]
            values = np.where(values > 8, np.nan, values)
        else:
            edges = np.unique(np.r_[filled[len(filled) // 10 :: len(filled) // 10 + 1], filled[-1:]])
            names = [f"≤ {number(edge)}" for edge in edges]
        bins = np.searchsorted(edges, values)
        used, last = np.unique(bins), "(other)" if feature.stat == "category" else "(missing)"
        means = [round(float(pushes[bins == place, column].mean()), 3) for place in used]
        result.append({"feature": masked(name), "bins": [[*names, last][place] for place in used], "push": means})
    return result


def top_cases(
    rows: Rows, learner: Fitted, scores: np.ndarray, outcomes: np.ndarray, names: list[str]
) -> list[dict[str, Any]]:
    """`names` go with `highest(scores)`."""
    top = highest(scores)
    reasons = dict(zip(np.sort(top).tolist(), rows.reasons(learner, np.sort(top)), strict=True))
    return [
        {"id": masked(name), "score": float(scores[row]), "outcome": float(outcomes[row]), "reasons": reasons[row]}
        for name, row in zip(names, top.tolist(), strict=True)
    ]


def highest(scores: np.ndarray) -> np.ndarray:
    return np.argsort(-scores, kind="stable")[:_CASES]


def percentile_ranks(rows: Rows, chosen: np.ndarray, names: list[str], strongest: list[str]) -> dict[str, Any]:
    def ranks(name: str) -> list[float | None]:
        values = rows.columns[rows.spec.features[name]]
        known = np.sort(values[~np.isnan(values)])
        own = values[chosen]
        middle = (np.searchsorted(known, own) + np.searchsorted(known, own, "right")) / 2
        return [None if np.isnan(v) else round(100 * rank / len(known)) for v, rank in zip(own, middle, strict=True)]

    features = [name for name in strongest if rows.spec.features[name].stat != "category"][:10]
    return {
        "entities": [masked(name, 14) for name in names],
        "features": [*map(masked, features)],
        "ranks": [*map(ranks, features)],
    }


def routes(data: TrainingData, layout: Layout) -> dict[str, list[dict[str, list]]]:
    """Some drivers of each class, rounded to about a kilometre so that no home can be found."""
    track, table, trips = layout.shared(Track.of), layout.activity.table, layout.spec.trips

    def route(driver: int) -> dict[str, list]:
        own = slice(track.bounds[driver], min(track.bounds[driver + 1], track.bounds[driver] + 600))
        north, east = (table.numbers(name, track.rows[own]) for name in (trips.latitude, trips.longitude))  # type: ignore[union-attr, arg-type]
        is_break = ~(np.hypot(np.diff(north, prepend=np.nan), np.diff(east, prepend=np.nan)) < 0.1) | (
            np.abs(north) > 90
        )
        return {
            axis: [None if gap else round(v, 2) for v, gap in zip(part.tolist(), is_break, strict=True)]
            for axis, part in (("x", east), ("y", north))
        }

    sides = {"positive": data.outcomes > 0, "negative": data.outcomes == 0}
    return {name: [route(driver) for driver in np.flatnonzero(side)[:_ROUTES]] for name, side in sides.items()}
