"""Parts of plotly figures, as the plain JSON that all versions of plotly.js take.

charts.js adds the fonts and the axes' colors, and fills in those from `css()`.
"""

from __future__ import annotations

import html
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...base.terminal import printable
from ...format.tables import Rows
from ...model.bins import RankBins

Figure = dict[str, Any]

_LONGEST_LABEL = 36


def css(name: str) -> dict[str, str]:
    """A color of report.css, which follows the theme."""
    return {"css": f"--{name}"}


SEQUENTIAL = [[0, css("heat-low")], [0.5, css("heat-middle")], [1, css("heat-high")]]
DIVERGING = [[0, css("heat-under")], [0.5, css("heat-even")], [1, css("heat-over")]]


def plain_text(text: str) -> str:
    """Plotly reads tags and entities in every label, and `%{` in some."""
    return html.escape(printable(text), quote=False).replace("%{", "%&#123;")


def label(text: str) -> str:
    """Keeps both ends of a long name."""
    half = _LONGEST_LABEL // 2
    return plain_text(text if len(text) <= _LONGEST_LABEL else f"{text[: half - 1]}…{text[-half:]}")


def values(array: Rows) -> list[Any]:
    """JSON has no NaN."""
    listed: list[Any] = np.where(np.isfinite(array), array.astype(object), np.array(None)).tolist()
    return listed


def time_unit(seconds: Rows) -> tuple[float, str]:
    """The factor and the name of the unit that suits the largest of these."""
    most = np.abs(np.nan_to_num(seconds)).max(initial=0)
    return (1.0, "s") if most >= 1 else (1e3, "ms") if most >= 1e-3 else (1e6, "µs")


def axis(title: str = "", **settings: Any) -> dict[str, Any]:
    return {"title": {"text": plain_text(title), "standoff": 10}, **settings}


def named_axis(names: Sequence[str], title: str = "", **settings: Any) -> dict[str, Any]:
    """At positions 0, 1, ..., since plotly would take a category such as 7 for a number."""
    ticks = {"tickvals": list(range(len(names))), "ticktext": [label(name) for name in names]}
    return axis(title, **{"showgrid": False, **ticks, **settings})


def rank_axis(bins: RankBins, title: str, most_ticks: int, **settings: Any) -> dict[str, Any]:
    places = list(range(0, len(bins.first), -(-len(bins.first) // most_ticks)))
    ticks = {"tickvals": places, "ticktext": [str(rank) for rank in bins.first[places]]}
    return axis(title, showgrid=False, **ticks, **settings)


def rank_names(bins: RankBins) -> list[str]:
    return [f"rank{'s' * ('-' in ranks)} {ranks}" for ranks in bins.labels]


def heatmap(z: Rows, hints: list[list[str]], unit: str, **settings: Any) -> dict[str, Any]:
    gap = 2 if z.shape[1] <= 32 else 0
    colorbar = {"title": {"text": unit}, "thickness": 12, "outlinewidth": 0}
    return {
        **{"type": "heatmap", "z": values(z), "colorscale": SEQUENTIAL, "zmin": 0},
        **{"zmax": float(np.nan_to_num(z).max()) or 1, "colorbar": colorbar},
        **{"text": hints, "hoverinfo": "text", "hoverongaps": False, "xgap": gap, "ygap": gap},
        **settings,
    }


def cell_labels(texts: list[list[str]], strengths: Rows) -> list[dict[str, Any]]:
    """Annotations for a small heatmap. `strengths` run from 0 to 1, and NaN has no label."""
    return [
        {"x": x, "y": y, "text": texts[y][x], "showarrow": False}
        | {"font": {"size": 11, "color": css("on-heat" if strengths[y, x] > 0.6 else "text")}}
        for y, x in np.argwhere(np.isfinite(strengths)).tolist()
    ]


def figure(traces: list[dict[str, Any]], height: int = 380, **layout: Any) -> Figure:
    return {"data": traces, "layout": {"height": height, "showlegend": False, **layout}}
