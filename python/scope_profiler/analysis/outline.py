"""The call tree over the chosen ranks, cut down to its longest paths."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..format.tables import Rows
from ..model.arrays import max_by
from ..model.findings import SECOND
from ..model.tree import depth_first
from ..results.profile import ProfilingResults
from .selection import Selection
from .totals import RankTotals


@dataclass(frozen=True)
class Node:
    """Calls are sums over the ranks. Times are of each rank's total over its threads, among the
    ranks that completed a call, and None if there are none. `open_seconds` is the longest call
    that had not ended when its rank was last heard from."""

    path: tuple[str, ...]
    calls: int
    open_calls: int
    ranks: int
    mean_seconds: float | None
    max_seconds: float | None
    slowest_rank: int | None
    open_seconds: float | None = None


def outline(run: ProfilingResults | Selection, most: int) -> tuple[list[Node], int]:
    """Depth first, the longest sibling first; and how many paths were left out.

    What is inside a region that the selection hides moves to the nearest caller that it shows.
    """
    selection = run if isinstance(run, Selection) else Selection(run)
    stats = selection.view.with_awaits().stats
    node_of, places = selection.shown_tree()
    node_of[~selection.is_kept] = -1
    totals = RankTotals(stats, node_of, len(places))
    is_used = totals.ranks > 0
    weights = np.where(totals.open_calls > 0, np.inf, totals.rank_max)
    weights[is_used] = np.maximum(weights[is_used], 0)
    chosen = _choose([parent for parent, _ in places], weights.tolist(), most)
    open_rows = stats[stats["open_calls"] > 0] if totals.open_calls.any() else stats[:0]
    open_ns = _longest_open(selection, open_rows, node_of, len(places))
    nodes: dict[int, Node] = {}
    for id in chosen:
        parent, region = places[id]
        path = (*(nodes[parent].path if parent >= 0 else ()), selection.names[region])
        nodes[id] = _node(path, totals, id, float(open_ns[id]))
    return list(nodes.values()), int(is_used.sum() - is_used[chosen].sum())


def _longest_open(selection: Selection, rows: Rows, node_of: Rows, count: int) -> Rows:
    rows = rows[node_of[rows["path"]] >= 0]
    if not len(rows):
        return np.zeros(count)
    return max_by(node_of[rows["path"]], selection.tables.open_ns(rows), count)


def _node(path: tuple[str, ...], totals: RankTotals, id: int, open_ns: float) -> Node:
    counts = int(totals.calls[id]), int(totals.open_calls[id]), int(totals.ranks[id])
    open_seconds = open_ns / SECOND if totals.open_calls[id] else None
    if not totals.timed_ranks[id]:
        return Node(path, *counts, None, None, None, open_seconds)
    mean, most = float(totals.total[id] / totals.timed_ranks[id]), float(totals.rank_max[id])
    return Node(path, *counts, mean / SECOND, most / SECOND, int(totals.slowest[id]), open_seconds)


def _choose(parents: list[int], weights: list[float], most: int) -> list[int]:
    """A parent weighs as much as its children and wins ties, so it is chosen before them."""
    for path in reversed(range(len(parents))):
        if parents[path] >= 0:
            weights[parents[path]] = max(weights[parents[path]], weights[path])
    used = (path for path, weight in enumerate(weights) if weight >= 0)
    longest = sorted(used, key=lambda path: -weights[path])[:most]
    return [path for path, _ in depth_first(longest, parents)]
