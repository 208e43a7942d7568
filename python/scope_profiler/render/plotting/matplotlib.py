"""Draws a scene with matplotlib."""

from __future__ import annotations

import math
import os
import textwrap
from collections.abc import Iterator
from typing import Any

import matplotlib
import numpy as np
from matplotlib import colors, ticker
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from ...base.output_files import replacing
from ...base.words import text_width
from .colours import Palette, contrasting
from .fonts import Lettering
from .scene import INK, Axis, Boxes, Cells, Label, Line, Panel, Scene, shortened

SUFFIX = ".png"

_STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#ececec",
    "hatch.linewidth": 0.4,
}
_MARKERS = "osD^vx+<>*"
_DASHES = {"solid": "-", "dashed": "--", "none": "none"}
_LINE_INCHES = 0.19
_LETTER_INCHES = 0.072
_MOST_PIXELS = 30_000


def _texts(scene: Scene) -> Iterator[str]:
    yield from (scene.title, *scene.notes, *(entry.name for entry in scene.legend), "µ…")
    for panel in scene.panels:
        yield panel.title
        for axis in (panel.x, panel.y):
            yield from (axis.label, *(axis.ticks or {}).values())
        yield from (mark.text for mark in panel.marks if isinstance(mark, Label))


def _tick_text(value: float, unit: str) -> str:
    if not value:
        return "0"
    power = 3 * math.floor(math.log10(abs(value)) / 3 + 1e-9)
    power = min(max(power, -9), 0) if unit == "s" else min(max(power, 0), 15)
    power *= bool(unit) or power > 3
    prefix = "nµm kMGTP"[power // 3 + 3].strip()
    return f"{value / 10.0**power:,.9g} {prefix}{unit}".rstrip()


def _set_ticks(target: Any, axis: Axis, most: int) -> None:
    if axis.is_log:
        low, high = axis.limits or (1, 1e9)
        steps = (1.0,) if high / low > 10 ** (most / 3) else (1.0, 2.0, 5.0)
        target.set_major_locator(ticker.LogLocator(subs=steps, numticks=most + 1))
        target.set_minor_formatter(ticker.NullFormatter())
    else:
        whole = {"integer": axis.is_whole, "min_n_ticks": 1 if axis.is_whole else 2}
        target.set_major_locator(ticker.MaxNLocator(most, steps=[1, 2, 5, 10], **whole))
    target.set_major_formatter(ticker.FuncFormatter(lambda value, _: _tick_text(value, axis.unit)))


class _Painter:
    def __init__(self, palette: Palette, letters: Lettering) -> None:
        self._palette, self._letters = palette, letters

    def panel(self, axes: Any, panel: Panel, columns: int) -> None:
        for name, axis in (("x", panel.x), ("y", panel.y)):
            axes.set(**{f"{name}scale": "log" if axis.is_log else "linear"})
        for mark in panel.marks:
            if isinstance(mark, Boxes):
                self._boxes(axes, mark, panel.x)
            elif isinstance(mark, Line):
                self._line(axes, mark)
            elif isinstance(mark, Cells):
                self._cells(axes, mark)
            else:
                self._label(axes, mark)
        axes.set_title(self._letters(panel.title))
        for name, axis, most in (
            ("x", panel.x, 12 // columns),
            ("y", panel.y, 2 + 2 * panel.inches),
        ):
            target = getattr(axes, f"{name}axis")
            target.set_label_text(self._letters(axis.label))
            if axis.ticks is None:
                _set_ticks(target, axis, int(most))
            else:
                texts = list(map(self._letters, axis.ticks.values()))
                target.set_ticks(list(axis.ticks), texts, parse_math=False)
                target.set_minor_locator(ticker.NullLocator())
            target.grid(axis.ticks is None and not any(isinstance(m, Cells) for m in panel.marks))
            if axis.limits:
                axes.set(**{f"{name}lim": axis.limits})

    def _box_look(self, boxes: Boxes) -> dict[str, Any]:
        colour = self._palette.of(boxes.colour)
        if boxes.is_hatched:
            return {"facecolor": "none", "edgecolor": "#00000070", "hatch": "//", "linewidth": 0.5}
        return {"facecolor": colour, "edgecolor": colour, "linewidth": 0.0}

    def _boxes(self, axes: Any, boxes: Boxes, x: Axis) -> None:
        left, right, bottom, top = boxes.sides()
        corners = np.array([[left, bottom], [left, top], [right, top], [right, bottom]])
        look = self._box_look(boxes) | {"label": boxes.name, "snap": False}
        if not boxes.is_hatched and len(left):
            wide = boxes.are_wide(x)
            edges = colors.to_rgba_array([look["facecolor"], "white"])[wide.astype(int)]
            look |= {"edgecolor": edges, "linewidth": 0.4 * (wide | boxes.is_always_visible)}
        axes.add_collection(PolyCollection(corners.transpose(2, 0, 1), **look))

    def _line_look(self, line: Line) -> dict[str, Any]:
        return {
            "color": self._palette.of(line.colour),
            "linestyle": _DASHES[line.style],
            "linewidth": 1.0 if line.style == "dashed" else 1.5,
            "marker": "" if line.marker is None else _MARKERS[line.marker % len(_MARKERS)],
            "markersize": 9 if line.style == "none" else 4,
            "markeredgewidth": 1.6 if line.style == "none" else 1,
            "fillstyle": "none" if line.style == "none" else "full",  # they may coincide
        }

    def _line(self, axes: Any, line: Line) -> None:
        look = self._line_look(line)
        if line.band and len(line.band[0]) == 1:
            axes.vlines(line.x, *line.band, color=look["color"], alpha=0.3, linewidth=4)
        elif line.band:
            axes.fill_between(line.x, *line.band, color=look["color"], alpha=0.3, linewidth=0.8)
        axes.plot(line.x, line.y, label=line.name, clip_on=line.style != "none", **look)

    def _label(self, axes: Any, label: Label) -> None:
        look = {"va": "center", "fontsize": 8, "color": self._palette.text_on(label.on)}
        place = {"xy": (label.x, label.y), "xytext": (2.5, -0.5), "textcoords": "offset points"}
        axes.annotate(self._letters(label.text), **place, **look).set_in_layout(False)

    def _cells(self, axes: Any, cells: Cells) -> None:
        look = {"extent": (*cells.x, *cells.y), "origin": "lower", "aspect": "auto"}
        if cells.scale is None:
            shades = range(INK, int(np.nan_to_num(cells.values).max()) + 1)
            table = colors.to_rgba_array([*map(self._palette.of, shades), "white"])
            pixels = np.nan_to_num(cells.values - INK, nan=-1).astype(int)
            axes.imshow((255 * table).astype(np.uint8)[pixels], interpolation="nearest", **look)
            return
        norm = (colors.LogNorm if cells.scale.is_log else colors.Normalize)(
            *cells.scale.limits or ()
        )
        values = np.maximum(cells.values, norm.vmin or 0)
        image = axes.imshow(values, self._palette.map, norm, interpolation="nearest", **look)
        bar = axes.figure.colorbar(image, ax=axes, label=cells.scale.label, pad=0.015, aspect=25)
        _set_ticks(bar.ax.yaxis, cells.scale, 6)
        for (row, column), text in np.ndenumerate(cells.texts()) if cells.shows_texts else ():
            if text:
                colour = contrasting(self._palette.at(norm(values[row, column])))
                axes.text(column, row, text, ha="center", va="center", fontsize=8, color=colour)

    def legend(self, figure: Any, scene: Scene, columns: int, bottom: float) -> None:
        handles = [
            Patch(**self._box_look(entry))
            if isinstance(entry, Boxes)
            else Line2D([], [], **self._line_look(entry))
            for entry in scene.legend
        ]
        place = {"loc": "lower left", "bbox_to_anchor": (0.005, bottom), "borderaxespad": 0}
        legend = figure.legend(handles, ["-"] * len(handles), ncol=columns, frameon=False, **place)
        # Named afterwards, since matplotlib drops an entry whose name begins with an underscore.
        for text, entry in zip(legend.get_texts(), scene.legend, strict=True):
            text.set_text(self._letters(shortened(entry.name)))


def _legend_columns(scene: Scene, letters: Lettering) -> int:
    """The most that fit. matplotlib fills them one after the other."""
    widths = [text_width(letters(shortened(entry.name))) for entry in scene.legend]
    for columns in range(min(len(widths), 6), 1, -1):
        widest = sum(part.max() for part in np.array_split(widths, columns))
        if widest * _LETTER_INCHES + 0.62 * columns < scene.inches:
            return columns
    return 1


def _new_figure(size: tuple[float, float], is_managed: bool) -> Any:
    if not is_managed:
        return Figure(size, layout="constrained")
    from matplotlib import pyplot

    return pyplot.figure(figsize=size, layout="constrained")


def draw(scene: Scene, palette: Palette, is_managed: bool) -> tuple[Any, Any]:
    """The figure, and its axes by row and column. pyplot knows only of a managed one."""
    letters, grid = Lettering(_texts(scene)), scene.grid()
    text = letters(" ".join(scene.notes + letters.notes).replace("\n", "\\n"))
    notes = textwrap.wrap(text, int(scene.inches / 0.066), break_on_hyphens=False)
    columns = _legend_columns(scene, letters)
    below = 0.06 + 0.16 * len(notes)
    footer = below + (_LINE_INCHES * -(-len(scene.legend) // columns) + 0.08) * bool(scene.legend)
    heights = [max(panel.inches for panel in row) for row in grid]
    titles = sum(max(len(panel.title.splitlines()) for panel in row) for row in grid)
    height = 0.4 + sum(heights) + 0.65 * len(grid) + _LINE_INCHES * titles + footer
    with matplotlib.rc_context(_STYLE | {"font.family": letters.families}):
        figure = _new_figure((scene.inches, height), is_managed)
        figure.get_layout_engine().set(
            rect=(0, footer / height, 0.995, 1 - (footer + 0.4) / height)
        )
        figure.get_layout_engine().set(h_pad=0.08, w_pad=0.08)
        axes = figure.subplots(len(grid), scene.columns, squeeze=False, height_ratios=heights)
        painter = _Painter(palette, letters)
        for target, panel in zip(axes.flat, scene.panels, strict=False):
            painter.panel(target, panel, scene.columns)
        for unused in axes.flat[len(scene.panels) :]:
            unused.set_axis_off()
        figure.text(0.01, 1 - 0.1 / height, letters(scene.title), va="top", fontsize=12)
        figure.text(0.01, 0.06 / height, "\n".join(notes), va="bottom", fontsize=8, color="#555555")
        if scene.legend:
            painter.legend(figure, scene, columns, below / height)
    return figure, axes


def save(drawing: tuple[Any, Any], path: str) -> None:
    figure, kind = drawing[0], os.path.splitext(path)[1][1:].lower() or "png"
    if kind not in figure.canvas.get_supported_filetypes():
        raise ValueError(f"matplotlib writes .png, .pdf and .svg, not .{kind}; plotly writes .html")
    with replacing(path) as file:
        figure.savefig(file, format=kind, dpi=min(130, _MOST_PIXELS / figure.get_figheight()))


def show(drawing: tuple[Any, Any]) -> None:
    from matplotlib import pyplot

    pyplot.show()


def can_show() -> bool:
    from matplotlib import pyplot

    return pyplot.get_backend().lower() not in ("agg", "cairo", "pdf", "pgf", "ps", "svg")
