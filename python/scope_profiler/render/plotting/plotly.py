"""Draws a scene with plotly, as a page that needs no network."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
from plotly import graph_objects

from ...base.output_files import replacing
from ...base.terminal import printable
from ...base.words import text_width
from ..figures import plotly_text
from .colours import Palette
from .scene import INK, Axis, Boxes, Cells, Label, Line, Panel, Scene, quantity, shortened

SUFFIX = ".html"

_MARKERS = ("circle", "square", "diamond", "triangle-up", "triangle-down", "x", "cross", "star")
_PIXELS_PER_INCH = 100
_ROW_GAP, _TOP, _LINE = 105, 90, 16  # pixels

Properties = dict[str, Any]


def _literal(text: str) -> str:
    return plotly_text(text.split("\n"))


def _place(value: float, axis: Axis) -> float:
    return math.log10(value) if axis.is_log else float(value)


def _numbers(values: Any) -> list[Any]:
    """A list stays readable in the page, where an array may be packed."""
    return np.asarray(values, float).tolist()  # type: ignore[no-any-return]


def _title(axis: Axis) -> str:
    return f"{_literal(axis.label)} [{axis.unit}]" if axis.unit else _literal(axis.label)


def _axis(axis: Axis, anchor: str, domain: tuple[float, float]) -> Properties:
    result: Properties = {
        "title": {"text": _title(axis), "standoff": 6},
        "anchor": anchor,
        "domain": domain,
        "type": "log" if axis.is_log else "linear",
        "exponentformat": "SI",
        "zeroline": False,
    }
    if axis.limits:
        result["range"] = [_place(limit, axis) for limit in axis.limits]
    if axis.ticks is not None:
        texts = list(map(_literal, axis.ticks.values()))
        result |= {
            "tickmode": "array",
            "tickvals": [*axis.ticks],
            "ticktext": texts,
            "showgrid": False,
        }
        result["showticklabels"] = bool(texts)
    elif axis.is_whole and axis.limits and axis.limits[1] - axis.limits[0] < 8:
        result["dtick"] = 1
    return result


class _Painter:
    """Marks of one name share a group, so that a click in the legend hides them all."""

    def __init__(self, palette: Palette) -> None:
        self._palette = palette

    def traces(self, mark: Boxes | Line | Cells, panel: Panel) -> Iterator[Properties]:
        if isinstance(mark, Cells):
            yield self._cells(mark)
            return
        common = {"name": _literal(shortened(mark.name)), "legendgroup": _literal(mark.name)}
        traces = (
            [self._boxes(mark, panel)] if isinstance(mark, Boxes) else self._line(mark, panel.y)
        )
        yield from (trace | common | {"showlegend": False} for trace in traces)

    def legend_entry(self, entry: Boxes | Line, panel: Panel) -> Properties:
        blank = {"x": [None], "y": [None], "base": None, "width": None}
        trace = list(self.traces(entry, panel))[-1]
        return trace | {key: blank[key] for key in blank.keys() & trace} | {"showlegend": True}

    def _boxes(self, boxes: Boxes, panel: Panel) -> Properties:
        left, right, bottom, top = boxes.sides()
        colour, wide = self._palette.of(boxes.colour), boxes.are_wide(panel.x)
        edge: Properties = {"color": colour if boxes.is_always_visible else "white"}
        edge["width"] = 0.5 if boxes.is_always_visible else _numbers(0.5 * wide)
        marker: Properties = {"color": colour, "line": edge}
        if boxes.is_hatched:
            pattern = {
                "shape": "/",
                "fgcolor": "#555",
                "bgcolor": "rgba(0,0,0,0)",
                "solidity": 0.08,
            }
            marker |= {"color": "rgba(0,0,0,0)", "pattern": pattern}
        if boxes.is_upright:
            along, across, axis, values = "y", "x", panel.y, top
            left, right, bottom, top = bottom, top, left, right
        else:
            along, across, axis = "x", "y", panel.x
            values = right if axis.is_log else right - left
        sizes = {
            along: right - left,
            "base": left,
            across: (bottom + top) / 2,
            "width": top - bottom,
        }
        name = plotly_text([boxes.name])
        return {key: _numbers(column) for key, column in sizes.items()} | {
            "type": "bar",
            "orientation": "v" if boxes.is_upright else "h",
            "marker": marker,
            "hovertext": [f"{name}: {quantity(value, axis.unit)}" for value in values.tolist()],
            "hoverinfo": "skip" if boxes.is_hatched else "text",
        }

    def _line(self, line: Line, y: Axis) -> list[Properties]:
        colour, x = self._palette.of(line.colour), _numbers(line.x)
        symbol = _MARKERS[(line.marker or 0) % len(_MARKERS)]
        mode = "lines" if line.marker is None else "lines+markers"
        if line.style == "none":
            mode, symbol = "markers", f"{symbol}-open"
        trace: Properties = {"type": "scatter", "x": x, "y": _numbers(line.y), "mode": mode}
        trace["line"] = {"color": colour, "dash": "dash" if line.style == "dashed" else "solid"}
        trace["marker"] = {
            "color": colour,
            "symbol": symbol,
            "size": 11 if line.style == "none" else 6,
            "line": {"width": 2 * (line.style == "none")},
        }
        trace |= {"hoverinfo": "x+y+text", "hovertext": plotly_text([line.name])}
        if not line.band:
            return [trace]
        edge = {"type": "scatter", "x": x, "mode": "lines", "line": {"width": 0}, "hoverinfo": "y"}
        fill = {
            "fill": "tonexty",
            "fillcolor": "rgba({},{},{},0.3)".format(*bytes.fromhex(colour[1:])),
        }
        return [
            edge | {"y": _numbers(np.maximum(line.band[0], (y.limits or (0, 1))[0]))},
            edge | fill | {"y": _numbers(line.band[1])},
            trace,
        ]

    def _cells(self, cells: Cells) -> Properties:
        rows, columns = cells.values.shape
        dx, dy = (cells.x[1] - cells.x[0]) / columns, (cells.y[1] - cells.y[0]) / rows
        trace: Properties = {"type": "heatmap", "dx": dx, "dy": dy, "hoverongaps": False}
        trace |= {"x0": cells.x[0] + dx / 2, "y0": cells.y[0] + dy / 2}
        if cells.scale is None:
            shades = range(INK, int(np.nan_to_num(cells.values).max()) + 1)
            steps = [((at - INK) / (len(shades) - 1), self._palette.of(at)) for at in shades]
            trace |= {"z": cells.values, "zmin": INK, "zmax": shades[-1], "colorscale": steps}
            return trace | {"showscale": False, "hoverinfo": "skip"}
        scale = cells.scale
        low, high = (_place(limit, scale) for limit in scale.limits or (0, 1))
        z = np.log10(np.maximum(cells.values, 10**low)) if scale.is_log else cells.values
        title = {"text": _title(scale), "side": "right"}
        bar: Properties = {"title": title, "thickness": 14, "exponentformat": "SI"}
        if scale.is_log:
            powers = np.arange(math.ceil(low), math.floor(high) + 1.0).tolist() or [low, high]
            bar |= {"tickvals": powers, "ticktext": [quantity(10.0**p, scale.unit) for p in powers]}
        steps = [(share, self._palette.at(share)) for share in np.linspace(0, 1, 33).tolist()]
        trace |= {"z": _numbers(z), "zmin": low, "zmax": high, "colorscale": steps, "colorbar": bar}
        return trace | {"hovertext": cells.texts(), "hoverinfo": "y+text"}

    def annotation(self, label: Label, panel: Panel) -> Properties:
        place = {"x": _place(label.x, panel.x), "y": label.y, "xanchor": "left", "showarrow": False}
        font = {"size": 11, "color": self._palette.text_on(label.on)}
        return place | {"text": _literal(label.text), "font": font}


def _caption(text: str, x: float, y: float, **more: Any) -> Properties:
    place = {"xref": "paper", "yref": "paper", "x": x, "y": y, "xanchor": "left", "align": "left"}
    return place | {"text": _literal(text), "showarrow": False} | more


def _domains(scene: Scene) -> tuple[list[tuple[tuple[float, float], tuple[float, float]]], float]:
    """Each panel's span in x and y, and the height of them all in pixels."""
    heights = [max(panel.inches for panel in row) * _PIXELS_PER_INCH for row in scene.grid()]
    whole, gap = sum(heights) + _ROW_GAP * (len(heights) - 1), 0.075
    width = (1 - gap * (scene.columns - 1)) / scene.columns
    domains = []
    for at in range(len(scene.panels)):
        row, column = divmod(at, scene.columns)
        left, top = column * (width + gap), 1 - (sum(heights[:row]) + _ROW_GAP * row) / whole
        domains.append(((left, min(left + width, 1)), (max(top - heights[row] / whole, 0), top)))
    return domains, whole


def _frame(scene: Scene, height: float) -> Properties:
    """The title, and room for the ticks on the left and for the notes and the legend below."""
    notes = textwrap.wrap(printable(" ".join(scene.notes)), int(scene.inches * 13))
    ticks = [text for panel in scene.panels for text in (panel.y.ticks or {}).values()]
    left = 70 + 6.5 * max(map(text_width, ticks), default=0)
    entries = sum(60 + 7 * text_width(shortened(entry.name)) for entry in scene.legend)
    legend_rows = math.ceil(1.2 * entries / (scene.inches * _PIXELS_PER_INCH - left))
    below = 55 + _LINE * len(notes)
    bottom = below + 20 + 24 * legend_rows
    footnote = {"yanchor": "top", "yshift": -50, "font": {"size": 11, "color": "#555"}}
    return {
        "title": {
            "text": _literal(scene.title),
            "x": 0.01,
            "y": 1,
            "yanchor": "top",
            "pad": {"t": 20},
        },
        "template": "plotly_white",
        "barmode": "overlay",
        "width": scene.inches * _PIXELS_PER_INCH + 100,
        "height": _TOP + height + bottom,
        "margin": {"l": left, "r": 100, "t": _TOP, "b": bottom},
        "legend": {
            "orientation": "h",
            "x": 0,
            "y": -below / height,
            "yanchor": "top",
            "tracegroupgap": 0,
        },
        "annotations": [_caption("\n".join(notes), 0, 0, **footnote)] if notes else [],
    }


def draw(scene: Scene, palette: Palette, is_managed: bool) -> Any:
    painter, (domains, height) = _Painter(palette), _domains(scene)
    layout, traces = _frame(scene, height), []
    for at, (panel, (across, up)) in enumerate(zip(scene.panels, domains, strict=True)):
        x, y = (f"{name}{at + 1 if at else ''}" for name in "xy")
        layout[f"xaxis{x[1:]}"] = _axis(panel.x, y, across)
        layout[f"yaxis{y[1:]}"] = _axis(panel.y, x, up)
        if panel.title:
            layout["annotations"].append(_caption(panel.title, across[0], up[1], yanchor="bottom"))
        for mark in panel.marks:
            if isinstance(mark, Label):
                layout["annotations"].append(
                    painter.annotation(mark, panel) | {"xref": x, "yref": y}
                )
                continue
            for trace in painter.traces(mark, panel):
                trace.get("colorbar", {}).update(y=sum(up) / 2, len=up[1] - up[0])
                traces.append(trace | {"xaxis": x, "yaxis": y})
    traces += [painter.legend_entry(entry, scene.panels[0]) for entry in scene.legend]
    return graph_objects.Figure(traces, layout)


def save(drawing: Any, path: str) -> None:
    if not path.lower().endswith((".html", ".htm")):
        raise ValueError(f"plotly writes .html, not {path}; for a picture use matplotlib")
    with replacing(path) as file:
        file.write(drawing.to_html(include_plotlyjs=True, config={"displaylogo": False}).encode())


def show(drawing: Any) -> None:
    drawing.show()


def can_show() -> bool:
    return True
