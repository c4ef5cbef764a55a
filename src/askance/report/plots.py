"""Plotly figures as plain dictionaries. Plotly renders markup in labels, so all text goes through `_text`."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from askance.basics.masking import masked

Figure = dict[str, Any]  # Plotly's JSON, or a part of it.

BLUE, ORANGE, GREY = "#2166ac", "#d95f02", "#98a4b0"
_SIDES = {"positive": ORANGE, "negative": BLUE, "chance": GREY, "ideal": GREY, "training": GREY}
_AXIS = {"automargin": True, "gridcolor": "#edf0f3", "zeroline": False, "fixedrange": True, "exponentformat": "none"}
_LAYOUT = {
    "margin": {"l": 10, "r": 10, "t": 10, "b": 10},
    "legend": {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0},
    "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#55616e"},
    "colorway": [BLUE, ORANGE, "#1b9e77", "#7570b3"],
}


def _text(value: str) -> str:
    return escape(value, quote=False)


def _axis(title: str = "", **more: Any) -> Figure:
    return {"title": {"text": _text(title)}, **_AXIS, **more}


def _value_axis(title: str, **more: Any) -> Figure:
    """It sets only the left margin. Room for its top label would change its ticks, and so that room, for ever."""
    return _axis(title, automargin="left", **more)


def _named_axis(title: str, names: Sequence[str], **more: Any) -> Figure:
    """Return an axis of labelled positions rather than of categories, since two labels may be alike once masked."""
    short = [name if len(name) <= 30 else f"{name[:14]}…{name[-15:]}" for name in map(masked, names)]
    return _axis(title, tickvals=list(range(len(names))), ticktext=list(map(_text, short)), showgrid=False, **more)


def _column_axis(title: str, names: Sequence[str]) -> Figure:
    """Slant long labels here, since Plotly's own choice hides the last one and can flip back and forth on a phone."""
    return _named_axis(title, names, tickangle=-45 if len(names) * max(map(len, names), default=0) > 36 else 0)


def _row_axis(title: str, names: Sequence[str]) -> Figure:
    return _named_axis(title, names, autorange="reversed")


def _figure(data: list[Figure], height: int = 280, least_width: int = 0, **layout: Any) -> Figure:
    layout = {"height": height, **_LAYOUT, "showlegend": len(data) > 1, **layout}
    return {"data": data, "layout": layout, "least_width": least_width}


def lines(series: Mapping[str, tuple[Sequence, Sequence]], x: str, y: str, markers: bool = False) -> Figure:
    data = []
    for name, (xs, ys) in series.items():
        is_guide = _SIDES.get(name) == GREY
        line = {"color": GREY, "dash": "dot"} if is_guide else {}
        mode = "lines+markers" if (markers or len(xs) == 1) and not is_guide else "lines"
        data.append({"x": xs, "y": ys, "name": _text(name), "mode": mode, "line": line})
    return _figure(data, xaxis=_axis(x), yaxis=_value_axis(y))


def loss_curves(curves: Mapping[str, Mapping[str, Sequence]]) -> Figure:
    return lines({name: (curve["rounds"], curve["losses"]) for name, curve in curves.items()}, "rounds", "loss")


def bars(names: Sequence[str], series: Mapping[str, Sequence], x: str, y: str, format: str = "") -> Figure:
    data = [
        {"type": "bar", "y": values, "name": _text(name), "marker": {"color": _SIDES.get(name)}, "hoverinfo": "y"}
        for name, values in series.items()
    ]
    return _figure(
        data, 310, 70 + 21 * len(names), xaxis=_column_axis(x, names), yaxis=_value_axis(y, tickformat=format)
    )


def ranking(shares: Mapping[str, float]) -> Figure:
    data = [{"type": "bar", "orientation": "h", "x": list(shares.values()), "hoverinfo": "x"}]
    axes = {"xaxis": _axis("share of importance", tickformat=".0%"), "yaxis": _row_axis("feature", list(shares))}
    return _figure(data, 80 + 22 * len(shares), 0, **axes)


def intervals(values: Mapping[str, Any], x: str) -> Figure:
    middles = [each["value"] for each in values.values()]
    above = [each["high"] - each["value"] for each in values.values()]
    below = [each["value"] - each["low"] for each in values.values()]
    whiskers = {"array": above, "arrayminus": below}
    data = [{"x": middles, "error_x": whiskers, "mode": "markers", "marker": {"size": 10}, "hoverinfo": "x"}]
    return _figure(data, 70 + 34 * len(values), xaxis=_axis(x), yaxis=_row_axis("method", list(values)))


def heat_map(
    columns: Sequence[str], rows: Sequence[str], values: Sequence[list], low: float, high: float, x: str, y: str
) -> Figure:
    scale = {"zmin": low, "zmax": high, "colorscale": [[0, BLUE], [0.5, "#f7f7f7"], [1, ORANGE]]}
    cells = {"type": "heatmap", "z": values, "xgap": 1, "ygap": 1, "hoverinfo": "z", "colorbar": {"thickness": 10}}
    return _figure(
        [cells | scale],
        200 + 24 * len(rows),
        300 + 26 * len(columns),
        xaxis=_column_axis(x, columns),
        yaxis=_row_axis(y, rows),
    )


def scatter_matrix(sides: Mapping[str, Mapping[str, Sequence]]) -> Figure:
    """Draw the lower triangle as plain SVG panels, since Plotly's own matrix needs WebGL."""
    names = list(next(iter(sides.values())))
    size = len(names) - 1
    data = []
    axes = {}
    for row in range(size):
        span = [row / size + 0.015, (row + 1) / size - 0.015]
        axes[f"xaxis{row + 1}"] = _axis(names[row][:22], domain=span, anchor=f"y{size}")
        axes[f"yaxis{row + 1}"] = _axis(names[row + 1][:22], domain=[1 - span[1], 1 - span[0]], anchor="x")
        for column in range(row + 1):
            for side, values in reversed(list(sides.items())):
                points = {"x": values[names[column]], "y": values[names[row + 1]]}
                marker = {"size": 3, "opacity": 0.5, "color": _SIDES.get(side, BLUE)}
                place = {"xaxis": f"x{column + 1}", "yaxis": f"y{row + 1}", "showlegend": row == 0, "legendgroup": side}
                data.append({**points, "mode": "markers", "name": side, "marker": marker, **place})
    return _figure(data, 120 + 150 * size, 60 + 150 * size, **axes)


def routes(paths: Sequence[Mapping[str, Sequence]], everyone: Sequence[Mapping[str, Sequence]], colour: str) -> Figure:
    """Draw paths on a map that zooms. Invisible points at the corners of `everyone` give both classes one frame."""
    style = {"mode": "lines", "opacity": 0.6, "line": {"color": colour, "width": 1}, "hoverinfo": "skip"}
    spans = {axis: [value for path in everyone for value in path[axis] if value is not None] for axis in "xy"}
    corners = {axis: [min(values), max(values)] if values else [] for axis, values in spans.items()}
    data: list[Figure] = [{**path, **style} for path in paths]
    data.append({**corners, "mode": "markers", "opacity": 0, "hoverinfo": "skip"})
    east, north = _axis("km east", fixedrange=False), _axis("km north", scaleanchor="x", fixedrange=False)
    return _figure(data, 380, showlegend=False, xaxis=east, yaxis=north)
