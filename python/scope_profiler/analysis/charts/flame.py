"""The call tree with its times, laid out as a flame graph."""

from __future__ import annotations

import numpy as np

from ...base.errors import NoDataError
from ...base.words import counted
from ...model.flames import flame_layout
from ...model.plots import Flame, FlameFrame
from ...model.view import View
from .regions import caveats, regions_of

_MOST_FRAMES = 2000


def flame_graph(view: View) -> tuple[Flame, list[str]]:
    """With its notes. The time of a hidden region is its caller's own."""
    regions_of(view)
    node_of, nodes = view.shown_tree()
    calls = view.call_tree().calls
    times = view.call_tree() if view.is_kept.all() else view.totals(node_of, len(nodes))
    own = np.nan_to_num(times.exclusive).tolist()
    boxes, whole, wanted = flame_layout([parent for parent, _ in nodes], own, most=_MOST_FRAMES)
    if not boxes:
        raise NoDataError(f"{view.label} has no time in its regions")
    frames = []
    for node, depth, start, width in boxes:
        name, count = view.names[nodes[node][1]], counted(calls[node], "call")
        frames.append(FlameFrame(name, "region", depth, start, width, own[node], count))
    notes = [f"The {len(boxes):,} widest of {wanted:,} call paths."] if len(boxes) < wanted else []
    return Flame("", frames, whole, "s", len(view.ranks)), notes + caveats(view)
