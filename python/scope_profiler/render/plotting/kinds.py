"""The kinds of plot, and their names."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import bars, calls, curves, ranks, timelines
from .runs import Runs
from .scene import Scene


@dataclass(frozen=True)
class Kind:
    """Its files are `<stem>_plot.*` and `<stem>_data.*`. JSON has the rows under `key`."""

    build: Callable[..., Scene]
    summary: str
    stem: str
    key: str = "points"
    cmap: str = "tab20"

    def scene(self, runs: Runs, options: Mapping[str, Any]) -> Scene:
        """An option that is None, or that this kind does not have, is passed over."""
        known = inspect.signature(self.build).parameters
        given = {key: value for key, value in options.items() if key in known and value is not None}
        for key in given.keys() & {"top_n", "bins", "aggregate_calls"}:
            if given[key] < 1:
                raise ValueError(f"{key} must be at least 1, not {given[key]}")
        return self.build(runs, **given)


KINDS = {
    "gantt": Kind(timelines.gantt, "the timeline of each rank and thread", "gantt", "intervals"),
    "flame_chart": Kind(
        timelines.flame_chart, "one rank's nested calls over time", "flame_chart", "calls"
    ),
    "flame_graph": Kind(timelines.flame_graph, "the call tree, by time", "flame_graph", "calls"),
    "density": Kind(
        timelines.density, "each region's share over time", "timeline_density", cmap="magma"
    ),
    "durations": Kind(bars.durations, "a bar per region", "durations", "bars"),
    "timeseries": Kind(calls.timeseries, "each call's duration over time", "duration_timeseries"),
    "histogram": Kind(calls.histogram, "the distribution of call durations", "histogram", "bins"),
    "imbalance": Kind(ranks.imbalance, "each region's time on each rank", "imbalance"),
    "rank_heatmap": Kind(
        ranks.rank_heatmap, "the time by region and rank", "rank_heatmap", cmap="viridis"
    ),
    "communication_matrix": Kind(
        ranks.communication_matrix, "who sends to whom", "communication_matrix", cmap="viridis"
    ),
    "counters": Kind(bars.counters, "the metrics of any counter group", "counters", "bars"),
    "likwid": Kind(bars.counters, "the same as counters", "likwid", "bars"),
    "perf_events": Kind(bars.counters, "the same as counters", "perf_events", "bars"),
    "roofline": Kind(curves.roofline, "FLOP/s against FLOP per byte", "roofline"),
    "speedup": Kind(curves.speedup, "strong scaling over several runs", "speedup"),
    "scaling_efficiency": Kind(
        curves.scaling_efficiency, "the speedup over the ideal one", "scaling_efficiency"
    ),
    "weak_scaling": Kind(curves.weak_scaling, "the time over the first run's", "weak_scaling"),
    "weak_scaling_efficiency": Kind(
        curves.weak_scaling_efficiency, "the rate of work per rank", "weak_scaling_efficiency"
    ),
}
SCALING_KINDS = ("speedup", "scaling_efficiency", "weak_scaling", "weak_scaling_efficiency")
PRESETS = {
    "default": ("gantt", "durations"),
    "quick": ("durations", "rank_heatmap", "speedup", "scaling_efficiency", "weak_scaling"),
    "all": tuple(name for name in KINDS if name not in ("likwid", "perf_events")),
}


def kinds_of(words: Sequence[str], run_count: int) -> list[str]:
    """Of kinds and presets. A preset leaves out the plots of scaling for a single run."""
    kinds: list[str] = []
    for word in words:
        preset = [k for k in PRESETS.get(word, ()) if run_count > 1 or k not in SCALING_KINDS]
        kinds += preset or [word]
    return list(dict.fromkeys(kinds))
