"""The call tree over all ranks, cut down to its longest paths."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._results import ProfilingResults
from .arrays import Groups, max_by, pair_keys, sum_by
from .findings import SECOND


@dataclass(frozen=True)
class Node:
    """Calls are sums over the ranks. Times are of each rank's total over its threads, among the
    ranks that completed a call, and None if there are none."""

    path: tuple[str, ...]
    calls: int
    open_calls: int
    ranks: int
    mean_seconds: float | None
    max_seconds: float | None
    slowest_rank: int | None


def outline(results: ProfilingResults, most: int) -> tuple[list[Node], int]:
    """Depth first, the longest sibling first; and how many paths were left out."""
    tables = results._load()._tables
    if not tables:
        return [], 0
    stats, count, ranks = tables.stats, len(tables.paths), len(tables.rank_info)
    groups = Groups(pair_keys(stats["path"], stats["rank"], ranks))
    path, rank = np.divmod(groups.keys, max(ranks, 1))
    calls, total = groups.sum(stats["calls"]), groups.sum(stats["total_ns"]) / SECOND
    open_calls = sum_by(stats["path"], stats["open_calls"], count)
    is_used = np.bincount(path, minlength=count) > 0
    weights = np.where(open_calls > 0, np.inf, np.where(is_used, max_by(path, total, count), -1))
    chosen = _choose(tables.paths["parent"].tolist(), weights.tolist(), most)

    def node(id: int) -> Node:
        rows = slice(*np.searchsorted(path, [id, id + 1]))
        timed, timed_ranks = total[rows][calls[rows] > 0], rank[rows][calls[rows] > 0]
        counts = int(calls[rows].sum()), int(open_calls[id]), len(rank[rows])
        if not len(timed):
            return Node(tables.path_names(id), *counts, None, None, None)
        times = float(timed.mean()), float(timed.max()), int(timed_ranks[timed.argmax()])
        return Node(tables.path_names(id), *counts, *times)

    return [node(id) for id in chosen], int(is_used.sum() - is_used[chosen].sum())


def _choose(parents: list[int], weights: list[float], most: int) -> list[int]:
    """A parent weighs as much as its children and wins ties, so it is chosen before them."""
    for path in reversed(range(len(parents))):
        if parents[path] >= 0:
            weights[parents[path]] = max(weights[parents[path]], weights[path])
    used = (path for path, weight in enumerate(weights) if weight >= 0)
    children: dict[int, list[int]] = {}
    for path in sorted(used, key=lambda path: -weights[path])[:most]:
        children.setdefault(parents[path], []).append(path)
    chosen, pending = [], children.get(-1, [])[::-1]
    while pending:
        chosen.append(pending.pop())
        pending += children.get(chosen[-1], [])[::-1]
    return chosen
