"""The flame graph."""

from __future__ import annotations

from ....analysis.charts.flame import flame_graph
from ....base.words import counted
from ..blocks import Custom, Section, duration, percent
from ..run import Run


def flame(run: Run) -> Section:
    graph, ranks = flame_graph(run.selection.view), len(run.selection.ranks)
    frames = [
        {
            "name": frame.name,
            "region": run.region_id(frame.name),
            "depth": frame.depth,
            "start": frame.start / graph.total,
            "share": frame.total / graph.total,
            "facts": f"{percent(frame.total / graph.total)}, {duration(frame.total / ranks)}"
            f"{' per rank' * (ranks > 1)}, own time {duration(frame.own / ranks)}, "
            f"{counted(frame.calls, 'call')}",
        }
        for frame in graph.frames
    ]
    lead = "A bar is as wide as its time on all ranks and threads, and has its callees under it."
    return Section("flame", "Flame graph", lead, [Custom("flame.html", frames)], graph.notes)
