"""The efficiencies of the POP Centre of Excellence. Useful time is that of main threads' work.

Load balance is mean useful time / longest useful time, and communication is longest useful time /
longest elapsed time. Without MPI calls only the load balance is known.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..format.tables import Rows, split
from ..model.arrays import Groups, pair_keys
from ..model.findings import SECOND
from ..model.main_threads.times import Times
from ..model.tree import Tree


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
    # Without MPI calls, waiting may hide outside the regions, if there are any.
    useful = times.useful if times.has_mpi or not times.named.any() else times.named
    return _efficiency(times, None, times.window[times.compared], useful[times.compared])


def _waiting_inside(times: Times) -> Rows:
    """For each row of `times.paths`, the waiting at and below it. Passes it up level by level."""
    cells, count = times.paths, times.rank_count
    inside = np.zeros(len(cells.id))
    # Without MPI calls, `is_waiting` has guesses, which are no ground for an efficiency.
    is_known = times.is_waiting if times.has_mpi else times.is_wait[times.region_of][cells.id]
    rows = np.flatnonzero(is_known)
    paths, ranks, values = cells.id[rows], cells.rank[rows], cells.own[rows]
    while len(paths):
        rows = cells.find(paths, ranks, count)
        inside[rows[rows >= 0]] += values[rows >= 0]
        parents = times.parent_of[paths]
        groups = Groups(pair_keys(parents, ranks, count)[parents >= 0])
        (paths, ranks), values = np.divmod(groups.keys, count), groups.sum(values[parents >= 0])
    return inside


def by_region(times: Times, tree: Tree) -> list[Efficiency]:
    """The longest first. A region includes those inside it, on the ranks that entered it."""
    cells = times.paths
    waiting = _waiting_inside(times)
    is_counted = tree.is_outermost & ~times.is_wait[times.region_of]
    paths = np.flatnonzero(is_counted & (times.region_of != times.root))
    firsts = np.searchsorted(cells.id, np.arange(len(times.region_of) + 1))
    found = []
    for region, own_paths in split(paths, times.region_of[paths]):
        rows = np.concatenate([np.arange(firsts[path], firsts[path + 1]) for path in own_paths])
        if len(rows := rows[times.compared[cells.rank[rows]]]):
            groups = Groups(cells.rank[rows])
            elapsed = groups.sum(cells.total[rows])
            useful = np.maximum(elapsed - groups.sum(waiting[rows]), 0)
            found.append(_efficiency(times, times.names[region], elapsed, useful))
    return sorted(found, key=lambda efficiency: -efficiency.seconds)
