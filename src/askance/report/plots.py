"""Plotly figures as plain dictionaries. Plotly renders markup in labels, so all text goes through `_text`."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

Figure = dict[str, Any]  # Plotly's JSON, or a part of it.

BLUE, ORANGE, GREY = "#2166ac", "#d95f02", "#98a4b0"
_COLOURS = [BLUE, ORANGE, "#1b9e77", "#7570b3"]
_SIDES = {"positive": ORANGE, "negative": BLUE, "chance": GREY, "ideal": GREY, "training": GREY}


def _text(value: str) -> str:
    return escape(value, quote=False)


def _axis(title: str = "", **more: Any) -> Figure:
    return {
        "title": {"text": _text(title)},
        "automargin": True,
        "gridcolor": "#edf0f3",
        "zeroline": False,
        "fixedrange": True,
        **more,
    }


def _named(names: Sequence[str], **more: Any) -> Figure:
    """Positions with labels, since two labels may be alike once masked."""
    step = len(names) // 16 + 1
    return _axis(
        tickvals=list(range(len(names)))[::step],
        ticktext=[_text(name) for name in names][::step],
        showgrid=False,
        **more,
    )


def _slant(names: Sequence[str]) -> int:
    """Set here, because Plotly's own choice hides the last label and can flip back and forth on a phone."""
    return -45 if len(names) * max(map(len, names), default=0) > 36 else 0


def _figure(data: list[Figure], height: int = 280, **layout: Any) -> Figure:
    legend = {"orientation": "h", "y": 1.02, "yanchor": "bottom", "x": 0}
    margin = {"l": 10, "r": 10, "t": 10, "b": 10}
    font = {"family": "system-ui, sans-serif", "size": 12, "color": "#55616e"}
    return {
        "data": data,
        "layout": {
            "height": height,
            "margin": margin,
            "legend": legend,
            "font": font,
            "colorway": _COLOURS,
            "showlegend": len(data) > 1,
            **layout,
        },
    }


def lines(series: Mapping[str, tuple[Sequence, Sequence]], x: str, y: str, markers: bool = False) -> Figure:
    def trace(name: str, xs: Sequence, ys: Sequence) -> Figure:
        is_guide = _SIDES.get(name) == GREY
        line = {"color": GREY, "dash": "dot"} if is_guide else {}
        return {
            "x": xs,
            "y": ys,
            "name": _text(name),
            "mode": "lines+markers" if markers and not is_guide else "lines",
            "line": line,
        }

    return _figure([trace(name, *points) for name, points in series.items()], xaxis=_axis(x), yaxis=_axis(y))


def bars(names: Sequence[str], series: Mapping[str, Sequence], y: str, format: str = "") -> Figure:
    data = [
        {"type": "bar", "y": values, "name": _text(name), "marker": {"color": _SIDES.get(name)}, "hoverinfo": "y"}
        for name, values in series.items()
    ]
    return _figure(data, xaxis=_named(names, tickangle=_slant(names)), yaxis=_axis(y, tickformat=format))


def ranking(shares: Mapping[str, float]) -> Figure:
    data = [{"type": "bar", "orientation": "h", "x": list(shares.values()), "hoverinfo": "x"}]
    names = [name if len(name) <= 36 else f"{name[:17]}…{name[-18:]}" for name in shares]
    return _figure(
        data, 60 + 22 * len(shares), xaxis=_axis(tickformat=".0%"), yaxis=_named(names, autorange="reversed")
    )


def intervals(values: Mapping[str, Any], x: str) -> Figure:
    middles, lows, highs = ([each[part] for each in values.values()] for part in ("value", "low", "high"))
    whiskers = {
        "array": [high - middle for high, middle in zip(highs, middles, strict=True)],
        "arrayminus": [middle - low for low, middle in zip(lows, middles, strict=True)],
    }
    data = [{"x": middles, "error_x": whiskers, "mode": "markers", "marker": {"size": 10}, "hoverinfo": "x"}]
    return _figure(data, 70 + 34 * len(values), xaxis=_axis(x), yaxis=_named(list(values), autorange="reversed"))


def heat_map(
    columns: Sequence[str], rows: Sequence[str], values: Sequence[Sequence], low: float, high: float
) -> Figure:
    scale = [[0, BLUE], [0.5, "#f7f7f7"], [1, ORANGE]]
    data = [
        {
            "type": "heatmap",
            "z": values,
            "zmin": low,
            "zmax": high,
            "colorscale": scale,
            "xgap": 1,
            "ygap": 1,
            "hoverinfo": "z",
            "colorbar": {"thickness": 10},
        }
    ]
    return _figure(
        data,
        160 + 24 * len(rows),
        xaxis=_named(columns, tickangle=_slant(columns)),
        yaxis=_named(rows, autorange="reversed"),
    )


def scatter_matrix(sides: Mapping[str, Mapping[str, Sequence]]) -> Figure:
    """The lower triangle. Plain SVG panels, since Plotly's own matrix needs WebGL."""
    names = list(next(iter(sides.values())))
    size, data, axes = len(names) - 1, [], {}
    for row in range(size):
        span = [row / size + 0.015, (row + 1) / size - 0.015]
        axes[f"xaxis{row + 1}"] = _axis(names[row][:22], domain=span, anchor=f"y{size}")
        axes[f"yaxis{row + 1}"] = _axis(names[row + 1][:22], domain=[1 - span[1], 1 - span[0]], anchor="x")
        for column in range(row + 1):
            for side, values in reversed(list(sides.items())):
                marker = {"size": 3, "opacity": 0.5, "color": _SIDES.get(side, BLUE)}
                place = {"xaxis": f"x{column + 1}", "yaxis": f"y{row + 1}", "showlegend": row == 0, "legendgroup": side}
                data.append(
                    {
                        "x": values[names[column]],
                        "y": values[names[row + 1]],
                        "mode": "markers",
                        "name": side,
                        "marker": marker,
                        **place,
                    }
                )
    return _figure(data, 120 + 150 * size, **axes)


def routes(paths: Sequence[Mapping[str, Sequence]], everyone: Sequence[Mapping[str, Sequence]], colour: str) -> Figure:
    """Unseen corner points give the two classes one frame. Drag to zoom."""
    data: list[Figure] = [
        {
            **path,
            "mode": "lines",
            "opacity": 0.6,
            "line": {"color": colour, "width": 1},
            "hoverinfo": "skip",
        }
        for path in paths
    ]
    spans = {axis: [value for path in everyone for value in path[axis] if value is not None] for axis in "xy"}
    data.append(
        {
            **{axis: [min(v), max(v)] if v else [] for axis, v in spans.items()},
            "mode": "markers",
            "opacity": 0,
            "hoverinfo": "skip",
        }
    )
    return _figure(
        data,
        380,
        showlegend=False,
        xaxis=_axis("km east", fixedrange=False),
        yaxis=_axis("km north", scaleanchor="x", fixedrange=False),
    )
