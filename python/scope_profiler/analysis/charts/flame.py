"""The call tree with its times, laid out as a flame graph."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.errors import NoDataError
from ...model.tree import depth_first
from ...model.view import View
from .regions import caveats, regions_of


@dataclass(frozen=True)
class Frame:
    """Seconds, summed over ranks and threads. `parent` is the index of an earlier frame, or -1."""

    name: str
    parent: int
    depth: int
    start: float
    total: float
    own: float
    calls: int


@dataclass(frozen=True)
class FlameGraph:
    """Frames are depth first, and the widest sibling first."""

    frames: list[Frame]
    total: float
    notes: list[str]


def flame_graph(view: View, max_frames: int = 2000) -> FlameGraph:
    """A frame is as wide as the own times in and above it, so threads and tasks always fit.

    The time of a hidden region is its caller's own.
    """
    regions_of(view)
    node_of, nodes = view.shown_tree()
    calls = view.call_tree().calls
    times = view.call_tree() if view.is_kept.all() else view.totals(node_of, len(nodes))
    own = np.nan_to_num(times.exclusive).tolist()
    total = [*own, 0.0]  # the last is that of the roots' parent, -1
    for node in reversed(range(len(nodes))):
        total[nodes[node][0]] += total[node]
    if not total[-1] > 0:
        raise NoDataError(f"{view.label} has no time in its regions")
    widest = sorted((n for n in range(len(nodes)) if total[n] > 0), key=lambda n: -total[n])
    frames: list[Frame] = []
    frame_of, free = {-1: -1}, {-1: 0.0}  # by frame, where its next child starts
    for node, depth in depth_first(widest[:max_frames], [parent for parent, _ in nodes]):
        parent, frame_of[node] = frame_of[nodes[node][0]], len(frames)
        start = free[len(frames)] = free[parent]
        free[parent] += total[node]
        name = view.names[nodes[node][1]]
        frames.append(Frame(name, parent, depth, start, total[node], own[node], int(calls[node])))
    notes = []
    if len(widest) > max_frames:
        notes.append(f"The {max_frames:,} widest of {len(widest):,} call paths.")
    return FlameGraph(frames, total[-1], notes + caveats(view))
