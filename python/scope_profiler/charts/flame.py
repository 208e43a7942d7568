"""The call tree with its times, laid out as a flame graph."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._reader.tables import Rows
from .selection import NoDataError, Selection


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


def shown_tree(selection: Selection) -> tuple[Rows, list[tuple[int, int]]]:
    """The tree without the regions that are filtered out.

    Gives each path's node, which for such a region is that of its nearest shown caller or -1,
    and each node's parent and region.
    """
    nodes: dict[tuple[int, int], int] = {}
    node_of = [-1] * (len(selection.tables.paths) + 1)
    for path, (parent, region) in enumerate(selection.tables.paths[["parent", "region"]].tolist()):
        node_of[path] = node_of[parent]
        if selection.is_shown[region]:
            node_of[path] = nodes.setdefault((node_of[parent], region), len(nodes))
    return np.array(node_of[:-1], int), list(nodes)


def flame_graph(selection: Selection, max_frames: int = 2000) -> FlameGraph:
    """A frame is as wide as the own times in and above it, so threads and tasks always fit."""
    regions = selection.regions
    node_of, nodes = shown_tree(selection)
    places = node_of[selection.path] + 1
    own = np.bincount(places, selection.own, len(nodes) + 1)[1:].tolist()
    shown_calls = selection.calls * selection.is_shown[selection.region]
    calls = np.bincount(places, shown_calls, len(nodes) + 1)[1:].tolist()
    total = [*own, 0.0]  # the last is that of the roots' parent, -1
    for node in reversed(range(len(nodes))):
        total[nodes[node][0]] += total[node]
    if not (regions and total[-1] > 0):
        raise NoDataError(f"{selection.label} has no time in its regions")
    widest = sorted((n for n in range(len(nodes)) if total[n] > 0), key=lambda n: -total[n])
    children: dict[int, list[int]] = {}
    for node in widest[:max_frames]:
        children.setdefault(nodes[node][0], []).append(node)

    frames: list[Frame] = []
    free = {-1: 0.0}  # by frame, where its next child starts
    pending = [(node, -1, 0) for node in reversed(children[-1])]
    while pending:
        node, parent, depth = pending.pop()
        start = free[len(frames)] = free[parent]
        free[parent] += total[node]
        pending += [(child, len(frames), depth + 1) for child in reversed(children.get(node, ()))]
        name = selection.names[nodes[node][1]]
        frames.append(Frame(name, parent, depth, start, total[node], own[node], int(calls[node])))
    notes = [f"The {max_frames:,} widest of {len(widest):,} call paths."] * (
        len(widest) > max_frames
    )
    return FlameGraph(frames, total[-1], notes + selection.notes)
