"""Why a row scored high: the features that pushed it up most, with their values."""

import numpy as np

from askance.basics.errors import masked
from askance.expressions.table import Table
from askance.spec.spec import Spec

_SHOWN = 3


def reasons_for(spec: Spec, table: Table, rows: np.ndarray, matrix: np.ndarray, contributions: np.ndarray) -> list[str]:
    names = list(spec.features)

    def reason(place: int, column: int) -> str:
        feature, value = spec.features[names[column]], matrix[place, column]
        shown = "missing" if np.isnan(value) else f"{value:,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:.4g}"
        if feature.stat == "category" and not np.isnan(value):
            text = table.text(feature.by)
            shown = text.values[text.codes[rows[place]]]
        return f"{masked(names[column])}: {masked(shown)}"

    strongest = np.argsort(-contributions[:, :-1], axis=1, kind="stable")[:, :_SHOWN]
    return [
        "; ".join(reason(place, column) for column in columns if contributions[place, column] > 0)
        for place, columns in enumerate(strongest)
    ]
