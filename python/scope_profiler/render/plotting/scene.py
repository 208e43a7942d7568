"""What a plot shows, for any back end. Text is the user's, and each back end keeps it literal."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...base.terminal import printable
from ...base.words import duration, text_width
from ...format.tables import Rows

# A colour is an index into the user's colour map, or one of these.
PALE, GREY, INK = -1, -2, -3
COLOUR_COUNT = 18
NAME_WIDTH = 36  # in letters
ROW_INCHES = 0.24

Numbers = Rows | Sequence[float] | float


@dataclass
class Axis:
    """`limits` may fall, to turn the axis round. `unit` is "s", "B" or empty."""

    label: str = ""
    unit: str = ""
    limits: tuple[float, float] | None = None
    is_log: bool = False
    ticks: dict[float, str] | None = None
    is_whole: bool = False


@dataclass
class Boxes:
    """Later ones cover earlier ones. Hatched boxes have no fill."""

    name: str
    colour: int
    left: Numbers
    right: Numbers
    bottom: Numbers
    top: Numbers
    is_hatched: bool = False
    is_upright: bool = False  # the value is the height
    is_always_visible: bool = False  # also if it is thinner than a pixel

    def sides(self) -> list[Rows]:
        sides = (np.atleast_1d(side) for side in (self.left, self.right, self.bottom, self.top))
        return [side.astype(float) for side in np.broadcast_arrays(*sides)]

    def are_wide(self, x: Axis) -> Rows:
        """Which have room for a white edge, which tells neighbours apart."""
        left, right, _, _ = self.sides()
        wide: Rows = (right - left > np.ptp(x.limits or (0, np.inf)) / 200) | x.is_log
        return wide


@dataclass
class Line:
    """`style` is "solid", "dashed" or "none". `marker` numbers a shape. `band` is (low, high)."""

    name: str
    colour: int
    x: Numbers
    y: Numbers
    style: str = "solid"
    marker: int | None = None
    band: tuple[Rows, Rows] | None = None


@dataclass
class Cells:
    """Row i lies between y[0] + i * step and the next. NaN is left blank.

    With a `scale` the values go through the colour map. Without, they are colours themselves.
    """

    values: Rows
    x: tuple[float, float]
    y: tuple[float, float]
    scale: Axis | None = None
    shows_texts: bool = False

    def texts(self) -> list[list[str]]:
        unit, rows = self.scale.unit if self.scale else "", self.values.tolist()
        return [[quantity(value, unit) if value == value else "" for value in row] for row in rows]


@dataclass
class Label:
    """Starts at x, and contrasts with the colour that it lies on."""

    text: str
    x: float
    y: float
    on: int | None = None


@dataclass
class Panel:
    """`inches` is the height of the area inside the axes."""

    title: str
    x: Axis
    y: Axis
    marks: list[Boxes | Line | Cells | Label]
    inches: float = 3.6


@dataclass
class Scene:
    """`legend` holds marks for their name and look. `rows` are the plotted values."""

    title: str
    panels: list[Panel]
    rows: list[dict[str, Any]]
    notes: list[str] = field(default_factory=list)
    legend: list[Boxes | Line] = field(default_factory=list)
    columns: int = 1
    inches: float = 11.0

    def grid(self) -> list[list[Panel]]:
        starts = range(0, len(self.panels), self.columns)
        return [self.panels[start : start + self.columns] for start in starts]


def shortened(name: str, width: int = NAME_WIDTH, keeps_end: bool = True) -> str:
    """Long names tend to differ at their end."""
    text = name = printable(name)
    keep = min(width, len(name))
    while text_width(text) > width:
        keep -= 1
        tail = keep // 2 * keeps_end
        text = name[: keep - tail] + "…" + name[len(name) - tail :]
    return text


def swatch(name: str, colour: int, is_hatched: bool = False) -> Boxes:
    return Boxes(name, colour, [], [], [], [], is_hatched)


def row_axis(names: Sequence[str], label: str = "", most_ticks: int = 1000) -> Axis:
    """Row i is centred on i, and the first is on top."""
    step = -(-len(names) // most_ticks)
    ticks = {float(row): shortened(names[row]) for row in range(0, len(names), step)}
    return Axis(label, limits=(len(names) - 0.5, -0.5), ticks=ticks)


def value_axis(
    label: str, unit: str, values: Iterable[Any], is_log: bool, room: float = 0.06
) -> Axis:
    """From 0, or on a log scale from below the least, with a share of `room` beyond the most."""
    known = np.concatenate([np.zeros(0), *(np.ravel(part) for part in values)])
    known = known[np.isfinite(known)]
    if is_log and (known > 0).any():
        low, high = known[known > 0].min() / 2, known.max()
        return Axis(label, unit, (low, high * (high / low) ** room), is_log=True)
    low, high = known.min(initial=0), known.max(initial=0)
    return Axis(label, unit, (low, high + room * (high - low) if high > low else 1))


def quantity(value: float, unit: str = "") -> str:
    """Three digits."""
    if unit == "s":
        return duration(value).replace("us", "µs") if value else "0"
    prefix, scale = next(
        ((name, 10.0**power) for name, power in _PREFIXES if abs(value) >= 0.9995 * 10.0**power),
        ("", 1.0),
    )
    if not unit and scale <= 1e3:
        return f"{value:,.0f}" if scale > 1 else f"{value:.3g}"
    return f"{value / scale:.3g} {prefix}{unit}".rstrip()


_PREFIXES = (("P", 15), ("T", 12), ("G", 9), ("M", 6), ("k", 3))


def records(**columns: Any) -> list[dict[str, Any]]:
    """A dict per row. A column is an array, a list, or one value for all rows. NaN becomes None."""
    lists = {
        name: column.tolist() if isinstance(column, np.ndarray | np.generic) else column
        for name, column in columns.items()
    }
    count = max(len(column) for column in lists.values() if isinstance(column, list))
    full = (column if isinstance(column, list) else [column] * count for column in lists.values())
    return [
        {name: value if value == value else None for name, value in zip(lists, row, strict=True)}
        for row in zip(*full, strict=True)
    ]
