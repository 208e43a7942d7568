"""Charts as plotly figures, in the plain JSON that all versions of plotly.js take.

charts.js adds the fonts and the axes' colors, and fills in those from `_css()`.
"""

from __future__ import annotations

import html
from collections.abc import Iterable
from itertools import cycle
from typing import Any

import numpy as np

from ..base.terminal import printable
from ..base.words import size
from ..format.tables import ROOT_REGION, Rows
from ..model.plots import Axis, Chart, Curves, Heatmap, Series
from ..model.units import Unit, formatted, is_absent
from ..views.page import Page
from .plotting.scene import shortened

Json = dict[str, Any]

_MOST_LABELLED_COLUMNS, _MOST_LABELLED_OF_A_SQUARE = 12, 6
_ROW_PIXELS = 26
_LOG_TICKS = [digit * 10.0**power for power in range(-9, 10) for digit in (1, 3)]
_COLORS = ("#5b9bd5", "#6cbf84", "#e08a3c", "#a98fd8", "#4cc3c7", "#d95f86", "#b0b93f", "#8a94a3")


def page_text(value: Any, unit: Unit) -> str:
    """As in text, with the signs that a page has."""
    if is_absent(value):
        return "\N{EN DASH}"
    text = formatted(value, unit)
    if unit in ("s", "+%"):
        return "0" if text == "0 ns" else text.replace(" us", " µs").replace("-", "\N{MINUS SIGN}")
    return text


def _css(name: str) -> dict[str, str]:
    """A color of page.css, which follows the theme."""
    return {"css": f"--{name}"}


def plotly_text(lines: Iterable[str]) -> str:
    """Plotly reads tags and entities in any text, TeX between dollar signs, and `%{` in some."""
    text = "<br>".join(html.escape(printable(line), quote=False) for line in lines)
    return text.replace("$", "&#36;").replace("%{", "%&#123;")


def _label(name: str) -> str:
    return plotly_text([shortened(name)])


def _values(values: Any, factor: float = 1) -> list[Any]:
    """JSON has no NaN. What is scaled to its unit needs few decimals."""
    array = np.asarray(values, float)
    array = array if factor == 1 else (array * factor).round(6)
    listed: list[Any] = np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
    return listed


def _scale(unit: Unit, values: Any) -> tuple[float, str]:
    """The factor and the name of the unit that suits the largest of these."""
    most = np.abs(np.nan_to_num(values)).max(initial=0)
    if unit == "s":
        return (1.0, "s") if most >= 1 else (1e3, "ms") if most >= 1e-3 else (1e6, "µs")
    if unit == "B":
        name = size(most).split()[1]
        return 1024.0 ** -"BKMGT".index(name[0]), name
    return 1.0, "%" if unit == "%" else ""


def _axis(axis: Axis, unit: str = "", **settings: Any) -> Json:
    """Categories are at numbers, since plotly would take one such as 7 for a number."""
    title = f"{axis.title} [{unit}]" if unit else axis.title
    made: Json = {"title": {"text": plotly_text([title]), "standoff": 10}, **settings}
    if axis.is_log:
        made |= {"type": "log", "tickvals": _LOG_TICKS}
        made["ticktext"] = [formatted(tick, "") for tick in _LOG_TICKS]
    if axis.labels is not None:
        step = -(-len(axis.labels) // (axis.most_labels or len(axis.labels)))
        made["tickvals"] = list(axis.places or range(len(axis.labels)))[::step]
        made["ticktext"] = list(map(_label, axis.labels[::step]))
        made["showgrid"] = axis.places is not None
    if axis.unit == "share":
        made["tickformat"] = ".0%"
    return made


def _cell_labels(plot: Heatmap, strengths: Rows) -> list[Json]:
    """Of a small heatmap. `strengths` run from 0 to 1, and NaN has no label."""
    most = _MOST_LABELLED_OF_A_SQUARE if plot.is_square else _MOST_LABELLED_COLUMNS
    labels = []
    for y, x in np.argwhere(np.isfinite(strengths)).tolist() if strengths.shape[1] <= most else ():
        sign = "+" if plot.is_signed and plot.values[y, x] > 0 else ""
        font = {"size": 11, "color": _css("on-heat" if strengths[y, x] > 0.6 else "text")}
        text = sign + page_text(plot.values[y, x], plot.unit)
        labels.append({"x": x, "y": y, "text": text, "showarrow": False, "font": font})
    return labels


def _heat_trace(plot: Heatmap, limit: float) -> Json:
    factor, unit = _scale(plot.unit, plot.values)
    hints = plot.hints or [
        [[f"{name}: {page_text(value, plot.unit)}"] for value in row]
        for name, row in zip(plot.y.labels or (), plot.values.tolist(), strict=True)
    ]
    shades = ("under", "even", "over") if plot.is_signed else ("low", "middle", "high")
    gap = 2 if plot.values.shape[1] <= 32 else 0
    return {
        "type": "heatmap",
        "z": _values(plot.values, factor),
        "zmin": -limit * factor if plot.is_signed else 0,
        "zmax": limit * factor,
        "colorscale": [[at / 2, _css(f"heat-{shade}")] for at, shade in enumerate(shades)],
        "colorbar": {"title": {"text": unit}, "thickness": 12, "outlinewidth": 0},
        "text": [list(map(plotly_text, row)) for row in hints],
        **{"hoverinfo": "text", "hoverongaps": False, "xgap": gap, "ygap": gap},
    }


def _heatmap(plot: Heatmap, page: Page) -> Json:
    strengths = np.abs(plot.values)
    limit = plot.top or float(np.nan_to_num(strengths).max()) or 1
    trace, (factor, unit) = _heat_trace(plot, limit), _scale(plot.x.unit, plot.x.places or [])
    if plot.x.places:
        trace["x"] = _values(plot.x.places, factor)
    frame: Json = (
        {"showline": True, "mirror": True, "constrain": "domain"} if plot.is_square else {}
    )
    of_rows: Json = (
        {"scaleanchor": "x"} if plot.is_square else {"fixedrange": not plot.y.most_labels}
    )
    height = min(max(90 + _ROW_PIXELS * len(plot.values), 200), 900)
    layout = {
        "height": 380 if plot.y.most_labels else height,
        "xaxis": _axis(plot.x, unit, **frame),
        "yaxis": _axis(plot.y, autorange="reversed", **frame, **of_rows),
        "annotations": _cell_labels(plot, strengths / limit),
    }
    figure: Json = {"data": [trace], "layout": layout}
    if plot.y.unit == "region":
        figure["regions"] = list(map(page.region_ids.get, plot.y.labels or ()))
    return figure


def _looks(series: Series, color: Any) -> Json:
    if series.style in ("guide", "limit"):
        line: Json = {"color": _css("muted"), "dash": "dot" if series.style == "guide" else "solid"}
        return {"mode": "lines", "line": line, "hoverinfo": "skip"}
    if series.style == "bars":
        return {"type": "bar", "marker": {"color": color}}
    if series.style == "points":
        edge = {"width": 1, "color": _css("text")}
        return {"mode": "markers", "marker": {"size": 14, "color": color, "line": edge}}
    line = {"color": _css("text"), "width": 3} if series.name == ROOT_REGION else {"color": color}
    return {"mode": "lines+markers" if series.style == "marked" else "lines", "line": line}


def _curves(plot: Curves, page: Page) -> Json:
    (x_factor, x_unit), (y_factor, y_unit) = (
        _scale(axis.unit, np.concatenate([getattr(series, name) for series in plot.series]))
        for axis, name in ((plot.x, "x"), (plot.y, "y"))
    )
    is_sideways = plot.y.labels is not None and plot.y.places is None
    traces = []
    for series, color in zip(plot.series, cycle(_COLORS)):
        trace: Json = {"type": "scatter", "name": _label(series.name)}
        trace |= {"x": _values(series.x, x_factor), "y": _values(series.y, y_factor)}
        if series.hints:
            trace |= {"hovertext": list(map(plotly_text, series.hints)), "hoverinfo": "text"}
        elif series.style == "line":
            trace["hovertemplate"] = f"%{{y:.4g}} {y_unit}"
        if is_sideways:
            trace["orientation"] = "h"
        traces.append(trace | _looks(series, page.colors.get(series.name, color)))
    of_y = {"autorange": "reversed"} if is_sideways else {"rangemode": "tozero"}
    height = max(100 + 36 * len(plot.y.labels or ()), 90 + 20 * len(traces))
    layout = {
        "height": height if is_sideways else 380,
        "xaxis": _axis(plot.x, x_unit),
        "yaxis": _axis(plot.y, y_unit, **of_y),
        "barmode": "stack",
        "hovermode": "x" if plot.series[0].style == "line" else "closest",
        "showlegend": len(traces) > 1 or is_sideways,
        "legend": {"traceorder": "normal", "bgcolor": _css("card")},
    }
    return {"data": traces, "layout": layout}


def figures(chart: Chart, page: Page) -> list[Json]:
    """One for each plot. Narrow charts stand side by side, so they have one height."""
    plots = chart.plots.values()
    made = [_heatmap(it, page) if isinstance(it, Heatmap) else _curves(it, page) for it in plots]
    for figure in made if chart.is_narrow else ():
        figure["layout"]["height"] = 440
    return made
