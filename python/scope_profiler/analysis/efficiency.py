"""The POP efficiencies. Useful time is what the main thread spends outside MPI calls."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._reader.tables import Rows
from .._reader.tree import Tree
from .arrays import Groups, pair_keys
from .findings import SECOND
from .times import Times


@dataclass(frozen=True)
class Efficiency:
    """Fractions, where parallel = load_balance * communication; None if they cannot be known.

    `region` is None for the run after start-up. `seconds` is the longest time of a rank, and
    `ranks` how many took part.
    """

    region: str | None
    ranks: int
    seconds: float
    parallel: float | None
    load_balance: float | None
    communication: float | None


def _efficiency(times: Times, region: str | None, elapsed: Rows, useful: Rows) -> Efficiency:
    longest, mean, most = float(elapsed.max()), float(useful.mean()), float(useful.max())
    is_known = times.has_mpi and longest > 0
    return Efficiency(
        region,
        len(elapsed),
        longest / SECOND,
        mean / longest if is_known else None,
        mean / most if most > 0 else None,
        most / longest if is_known else None,
    )


def of_run(times: Times) -> Efficiency | None:
    if not times.compared_count:
        return None
    useful = times.useful if times.has_mpi else _named_time(times)
    return _efficiency(times, None, times.window[times.compared], useful[times.compared])


def _named_time(times: Times) -> Rows:
    """Without MPI calls, waiting may hide outside the regions, if there are any."""
    named: Rows = times.useful - times.spread(times.work, times.root, times.work.own)
    return named if named.any() else times.useful


def _waiting_inside(times: Times) -> Rows:
    """For each row of `times.paths`, the waiting at and below it. Passes it up level by level."""
    cells, count = times.paths, times.rank_count
    keys = pair_keys(cells.id, cells.rank, count)
    inside = np.zeros(len(keys))
    rows = np.flatnonzero(times.is_waiting)
    level, values = keys[rows], cells.own[rows]
    while len(level):
        rows = np.minimum(np.searchsorted(keys, level), len(keys) - 1)
        is_there = keys[rows] == level
        inside[rows[is_there]] += values[is_there]
        parents = times.parent_of[level // count]
        groups = Groups(pair_keys(parents, level % count, count)[parents >= 0])
        level, values = groups.keys, groups.sum(values[parents >= 0])
    return inside


def by_region(times: Times, tree: Tree) -> list[Efficiency]:
    """The longest first. A region includes those inside it, on the ranks that entered it."""
    cells = times.paths
    waiting = _waiting_inside(times) if times.has_mpi else np.zeros(len(cells.id))
    region = times.region_of[cells.id]
    rows = tree.is_outermost[cells.id] & times.compared[cells.rank]
    rows &= ~times.is_mpi[region] & (region != times.root)
    groups = Groups(pair_keys(region[rows], cells.rank[rows], times.rank_count))
    elapsed = groups.sum(cells.total[rows])
    useful = np.maximum(elapsed - groups.sum(waiting[rows]), 0)
    bounds = np.searchsorted(groups.keys // times.rank_count, np.arange(len(times.names) + 1))
    found = [
        _efficiency(times, name, elapsed[first:last], useful[first:last])
        for name, first, last in zip(times.names, bounds[:-1], bounds[1:], strict=True)
        if last > first
    ]
    return sorted(found, key=lambda efficiency: -efficiency.seconds)
