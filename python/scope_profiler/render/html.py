"""A page as one HTML text that needs no network.

Each kind of block has the template of its name, which escapes all text. The scripts and style
sheets in assets/ are copied into the page.
"""

from __future__ import annotations

import base64
import gzip
import json
import zlib
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._core import VERSION
from ..base.optional import require
from ..base.terminal import printable
from ..model.bins import RankBins
from ..model.blocks import Block, Cell, Column, Drawing, Note, Place, Section, Spread, Table
from ..model.findings import kind_title
from ..model.plots import Chart, FlameFrame
from ..model.text import cell_text
from ..model.units import is_absent
from ..views.page import Page
from .figures import figures, page_text

_HERE = Path(__file__).parent
_PURPOSE = "the HTML report"
_MOST_BARS = 32
_CODE_COLORS = {"own": "#f0d58c", "mpi": "#f2c4b8"}
_LIBRARY_COLORS = ("#d5dae2", "#c3d3e6", "#c6dad9", "#d2cfe3", "#bec6d2")


class Shown(NamedTuple):
    """A cell as the templates take it. `value` is what it sorts by, and `bar` a fraction."""

    text: str
    value: float | None = None
    bar: float | None = None
    tone: str = ""
    hint: str = ""
    link: str = ""
    region: str | None = None
    spread: tuple[float, ...] = ()


def _hash(file: str) -> int:
    return zlib.crc32(file.encode(errors="backslashreplace"))


def _anchor(file: str, line: int) -> str:
    return f"line-{_hash(file):x}-{line}"


def _spread(spread: Spread) -> Shown:
    """A bar for each rank, or for the highest of some neighbours. It sorts by maximum / mean."""
    ranks, values = np.array(list(spread.by_rank)), np.array(list(spread.by_rank.values()), float)
    if not (most := values.max()):
        return Shown("")
    bars = RankBins.of(ranks, _MOST_BARS).reduce(values)[2] / most
    least, mean, highest = (page_text(x, spread.unit) for x in (values.min(), values.mean(), most))
    hint = f"least {least} on rank {ranks[values.argmin()]}, mean {mean}, "
    hint += f"most {highest} on rank {ranks[values.argmax()]}"
    return Shown("", most / values.mean(), hint=hint, spread=tuple(bars.tolist()))


class _Helpers:
    """What the templates call, as `show`."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._places = page.places

    def link(self, link: str | Place | None) -> str:
        """Empty for a line that the page does not list."""
        if isinstance(link, str):
            return link
        return f"#{_anchor(*link)}" if link and link in self._places else ""

    def cell(self, cell: Cell, column: Column, top: float = 1) -> Shown:
        """`top` is what a full bar stands for, but of shares."""
        unit, value = column.unit, cell.value
        if isinstance(value, Spread):
            return _spread(value)
        is_number = isinstance(value, int | float | np.number) and not is_absent(value)
        whole = {"%": 100, "share": 1}.get(unit, top)
        return Shown(
            page_text(value, unit) + cell.after if cell.text is None else cell_text(cell, unit),
            float(value) if is_number else None,
            value / whole if is_number and column.has_bar else None,
            cell.tone or ("code" if unit == "code" else ""),
            cell.hint,
            self.link(cell.link),
            value if unit == "region" and value in self._page.region_ids else None,
        )

    def rows(self, table: Table) -> list[tuple[Shown, ...]]:
        strips = []
        for column in table.columns:
            cells = list(map(column.cell, table.rows))
            values = (cell.value for cell in cells if column.has_bar and not is_absent(cell.value))
            top = max(values, default=0) or 1
            strips.append([self.cell(cell, column, top) for cell in cells])
        return list(zip(*strips, strict=True))

    def figures(self, chart: Chart) -> list[dict[str, Any]]:
        return figures(chart, self._page)

    def color(self, frame: FlameFrame) -> str | None:
        if frame.kind == "region":
            return self._page.colors.get(frame.name)
        library = _LIBRARY_COLORS[_hash(frame.kind) % len(_LIBRARY_COLORS)]
        return _CODE_COLORS.get(frame.kind, library)


def _heading(column: Column) -> str:
    text = column.heading
    return text if column.is_quoted else text[:1].upper() + text[1:]


def _template_of(block: Block) -> str | None:
    """None for what has no place among a section's blocks."""
    is_footnote = isinstance(block, Note) and block.tone == "dim"
    if is_footnote or (isinstance(block, Table) and not block.rows):
        return None
    return f"{block.template if isinstance(block, Drawing) else type(block).__name__.lower()}.html"


def _notes(section: Section) -> list[str]:
    notes = [it.text for it in section.blocks if isinstance(it, Note) and it.tone == "dim"]
    tables = (block for block in section.blocks if isinstance(block, Table))
    spreads = (
        it.cell(t.rows[0]) for t in tables for it in t.columns if t.rows and it.unit == "spread"
    )
    ranks = max((len(cell.value.by_rank) for cell in spreads), default=0)
    if ranks > _MOST_BARS:
        size = -(-ranks // _MOST_BARS)
        notes.append(f"A bar under By rank is the highest of {size:,} neighbouring ranks.")
    return notes


def _packed(text: str) -> str:
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _packed_json(data: Any) -> str:
    return _packed(json.dumps(data, separators=(",", ":"), allow_nan=False))


def _plotly() -> Any:
    require("plotly", _PURPOSE)
    return import_module("plotly.offline")


@cache
def _packed_plotly() -> str:
    return _packed(_plotly().get_plotlyjs())


def _spelled_out(value: Any) -> Any:
    """Control characters would be invisible, or turn the text around them."""
    return printable(value) if type(value) is str else value


@cache
def environment() -> Any:
    """Jinja2's. Raises ImportError without it."""
    jinja2 = require("jinja2", _PURPOSE)
    made = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_HERE / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_spelled_out,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters.update(packed=_packed_json, formatted=page_text, kind_title=kind_title)
    made.filters.update(heading=_heading, template=_template_of, notes=_notes)
    made.globals["anchor"] = _anchor
    made.globals["asset"] = lambda name: (_HERE / "assets" / name).read_text("utf-8")
    return made


def require_packages(*, charts: bool) -> None:
    """Before the long work."""
    environment()
    if charts:
        require("plotly", _PURPOSE)


def as_html(page: Page, *, charts_cdn: bool) -> str:
    plotly = plotly_url = None
    if any(isinstance(block, Chart) for section in page.sections for block in section.blocks):
        if charts_cdn:
            plotly_url = f"https://cdn.plot.ly/plotly-{_plotly().get_plotlyjs_version()}.min.js"
        else:
            plotly = _packed_plotly()
    values = {"version": VERSION, "plotly": plotly, "plotly_url": plotly_url}
    html: str = (
        environment().get_template("page.html").render(values, page=page, show=_Helpers(page))
    )
    return html
