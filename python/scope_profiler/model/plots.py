"""The blocks that only a page draws: charts and flame graphs, as raw values with their units."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from .units import Unit


class Axis(NamedTuple):
    """With `labels` it has categories, at 0, 1, ... or at `places`. Only `most_labels` are shown.

    Seconds and bytes are scaled to the unit that suits them, which is added to the title.
    """

    title: str = ""
    unit: Unit = ""
    labels: Sequence[str] | None = None
    places: Sequence[float] | None = None
    most_labels: int | None = None
    is_log: bool = False


@dataclass(frozen=True)
class Heatmap:
    """`values` is an array with a row for each label of `y`. `top` is the scale's end, if fixed.

    `hints` has the lines of each cell's tooltip; by default they are its row and its value.
    """

    values: Any
    unit: Unit
    x: Axis
    y: Axis
    hints: Sequence[Sequence[Sequence[str]]] | None = None
    top: float | None = None
    is_signed: bool = False
    is_square: bool = False


class Series(NamedTuple):
    """A "guide" is a dotted line, and a "limit" a solid one. Bars stack, and `hints` are lines.

    `x` and `y` are lists or arrays. It has the color of the region with its name, if there is one.
    """

    name: str
    x: Any
    y: Any
    style: Literal["line", "marked", "points", "bars", "guide", "limit"] = "line"
    hints: Sequence[Sequence[str]] | None = None


@dataclass(frozen=True)
class Curves:
    series: Sequence[Series]
    x: Axis
    y: Axis


@dataclass(frozen=True)
class Chart:
    """Plots by name, of which the reader chooses one."""

    title: str
    plots: Mapping[str, Heatmap | Curves]
    is_narrow: bool = False


class FlameFrame(NamedTuple):
    """`start`, `total` and `own` are summed over the ranks, and `counted` is as in "3 calls".

    `kind` decides the color: "region", "own" for the user's code, "mpi", or a library's file.
    """

    name: str
    kind: str
    depth: int
    start: float
    total: float
    own: float
    counted: str


class Flame(NamedTuple):
    """Frames are depth first. `whole` is what its width stands for, summed over `ranks` ranks."""

    title: str
    frames: Sequence[FlameFrame]
    whole: float
    unit: Unit
    ranks: int
