"""A region's calls by thread and chain of callers."""

from __future__ import annotations

from dataclasses import dataclass

from ..format.tables import Rows
from ..measurements.counters.data import Counters
from ..model.tree import Tree


@dataclass(frozen=True)
class CallPath:
    """A region's calls on one lane under one chain of callers. `names` ends with the region."""

    names: tuple[str, ...]
    lane: int
    num_calls: int
    total_duration: float | None
    exclusive_duration: float | None
    counters: dict[str, float]
    metrics: dict[str, float]


def call_paths(tree: Tree, stats: Rows) -> list[CallPath]:
    counters, paths = tree.measured(Counters), []
    columns = stats[["path", "lane", "calls", "total_ns", "self_ns"]].tolist()
    for at, (path, lane, calls, total_ns, own_ns) in enumerate(columns):
        total, own = (total_ns / 1e9, own_ns / 1e9) if calls or total_ns else (None, None)
        counted = counters.counts(row := stats[at : at + 1]), counters.metrics(row)
        paths.append(CallPath(tree.tables.path_names(path), lane, calls, total, own, *counted))
    return paths
