"""What a page is made of. Text is the user's, unescaped: the templates escape it.

A block names its template, which sees it as `block`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ClassVar

from ...base import words

Format = Callable[[float], str]


def duration(seconds: float) -> str:
    if seconds < 0:
        return "\N{MINUS SIGN}" + duration(-seconds)
    return words.duration(seconds).replace(" us", " µs") if seconds >= 5e-10 else "0"


def count(number: float) -> str:
    return f"{number:,.0f}"


def quantity(number: float) -> str:
    return count(number) if 99.95 <= abs(number) < 1e15 else f"{number:.3g}"


def percent(fraction: float) -> str:
    return f"{fraction:,.{int(0 < abs(fraction) < 0.0995)}%}"


@dataclass(frozen=True)
class Cell:
    """`value` is what it sorts by, `bar` a fraction drawn behind it, and `tone` good, fair or bad.

    `region` adds that region's color, and a link to it in the call tree. `spread` are fractions,
    drawn as small bars.
    """

    text: str
    value: float | None = None
    bar: float | None = None
    tone: str = ""
    region: int | None = None
    link: str = ""
    hint: str = ""
    spread: tuple[float, ...] = ()


def number(value: float | None, format: Format, **looks: Any) -> Cell:
    """None and NaN are what was not measured."""
    if value is None or not math.isfinite(value):
        return Cell("\N{EN DASH}")
    return Cell(format(value), float(value), **looks)


@dataclass(frozen=True)
class Heading:
    """`covers` says whether the column is a sum, a mean or a maximum, and of what."""

    text: str
    covers: str = ""
    is_text: bool = False


@dataclass(frozen=True)
class Table:
    """Sortable. With `depths` it is a tree, depth first, that can be searched and folded."""

    template: ClassVar[str] = "table.html"
    title: str
    headings: list[Heading]
    rows: list[list[Cell]]
    depths: list[int] | None = None
    shows_title: bool = True


@dataclass(frozen=True)
class Chart:
    """Plotly figures by name, of which the reader chooses one. See figures.py."""

    template: ClassVar[str] = "chart.html"
    title: str
    views: dict[str, dict[str, Any]]
    is_narrow: bool = False


@dataclass(frozen=True)
class Custom:
    template: str
    data: Any


@dataclass(frozen=True)
class Section:
    """`notes` say what was binned, estimated or lost."""

    id: str
    title: str
    lead: str
    blocks: list[Table | Chart | Custom]
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Page:
    """`facts` are pairs of a value and what it is. `colors` are by region.

    Each of `shares` has a `region` or None, a `name` and a `share` of the time.
    """

    title: str
    subtitle: str
    facts: list[tuple[str, str]]
    sections: list[Section]
    colors: list[str] = field(default_factory=list)
    shares: list[dict[str, Any]] = field(default_factory=list)
