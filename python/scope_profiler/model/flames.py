"""Where the boxes of a flame graph lie, for the report, the plot and the export alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from .tree import depth_first


class Box(NamedTuple):
    node: int
    depth: int
    start: float
    width: float


class Layout(NamedTuple):
    """Boxes are depth first, and the widest sibling first. `wanted` counts also those left out."""

    boxes: list[Box]
    whole: float
    wanted: int


def flame_layout(
    parents: Sequence[int], own: Sequence[float], least_share: float = 0, most: int | None = None
) -> Layout:
    """Of a tree in which each node comes after its parent.

    A box is as wide as the own weights in and above it, so threads and tasks always fit.
    """
    widths = [*own, 0]  # the last is that of the roots' parent, -1
    for node in reversed(range(len(own))):
        widths[parents[node]] += widths[node]
    widest = sorted((n for n in range(len(own)) if widths[n] > 0), key=lambda n: -widths[n])
    shown = [node for node in widest[:most] if widths[node] >= least_share * widths[-1]]
    boxes, free = [], [0.0]  # by depth, where the next box starts
    for node, depth in depth_first(shown, parents):
        boxes.append(Box(node, depth, free[depth], widths[node]))
        free[depth:] = free[depth] + widths[node], free[depth]
    return Layout(boxes, widths[-1], len(widest))
