"""Tells from the ranks' times who is waited for, who naps between polls, and who only manages."""

from __future__ import annotations

from typing import Protocol

import numpy as np

from ...format.tables import Rows
from ..arrays import Groups, max_by, sum_by
from .cells import Cells

NEXT_TO_NONE = 0.05  # of another rank's time in the same place
_MINORITY = 0.45  # of the ranks
_MANAGERS_SHARE = 1 / 3  # of the work of any other rank
_WAKING = 4  # how much longer than its sleep a nap may last on a busy node


class Times(Protocol):
    """What the rules need of a run's times, which in turn depend on the rules."""

    names: list[str]
    root: int
    rank_count: int
    compared: Rows
    compared_count: int
    notable_ns: float
    window: Rows
    useful: Rows
    has_mpi: bool
    is_holdup: Rows

    def rank_column(self, name: str) -> Rows: ...


def find_holdups(times: Times, cells: Cells) -> Rows:
    """By region: whether the other ranks seem to wait for it. For runs without MPI calls.

    If a few ranks are slow in A and the others in B, we assume that the others wait in B, and
    blame A. `cells` are the compared ranks' own times by region, whether work or waiting.
    """
    count, groups = len(times.names), Groups(cells.id)
    is_shared = np.bincount(cells.id, minlength=count) == times.compared_count
    most, least = max_by(cells.id, cells.own, count), np.zeros(count)
    least[groups.keys] = groups.min(cells.own) * is_shared[groups.keys]
    mean = sum_by(cells.id, cells.own, count) / max(times.compared_count, 1)
    gap, has_floor = most - least, least >= NEXT_TO_NONE * most
    is_root = np.arange(count) == times.root
    is_mirror = is_shared & (mean - least > (1 - _MINORITY) * gap)
    is_quickest = cells.own == least[cells.id]

    def widest_gap(among: Rows) -> Rows:
        """For each row, of the regions in which its rank is the quickest."""
        rows = among[cells.id] & is_quickest
        widest: Rows = max_by(cells.rank[rows], gap[cells.id[rows]], times.rank_count)[cells.rank]
        return widest

    # A region in which some rank spends no time looks more like waiting than one with a floor.
    mirrored = np.where(
        has_floor[cells.id], widest_gap(is_mirror), widest_gap(is_mirror & ~has_floor & ~is_root)
    )
    rows = (cells.own > (most + mean)[cells.id] / 2) & (mirrored >= gap[cells.id] / 2)
    is_holdup: Rows = np.isin(np.arange(count), cells.id[rows]) & ~is_root
    is_holdup &= (mean - least < _MINORITY * gap) & (most - mean >= times.notable_ns)
    return is_holdup


def find_naps(times: Times, polling: Rows) -> Rows:
    """By rank, the part of `polling`, its useful time in regions that poll, that is waiting.

    That is what it has more of than the rank with the least, as far as it has less other work
    than the rank with the most, and slept.
    """
    rest = times.useful - polling
    naps = np.minimum(polling - polling[times.compared].min(), rest[times.compared].max() - rest)
    cpu, cpu_wait = times.rank_column("main_cpu_ns"), times.rank_column("cpu_wait_ns")
    off_cpu = np.where(cpu >= 0, times.window - cpu, times.window)
    # A rank that wakes up may wait for a CPU, so that counts if the rank slept at all.
    slept = np.minimum(off_cpu, _WAKING * (off_cpu - np.maximum(cpu_wait, 0)))
    waiting: Rows = np.maximum(np.minimum(naps, slept), 0) * times.compared
    return waiting


def find_manager(times: Times, named: Rows) -> int | None:
    """The one rank, of three or more, that has little of the work that each of the others has.

    `named` is each rank's useful time inside the program's own regions.
    """
    ranks = np.flatnonzero(times.compared)
    if len(ranks) < 3 or times.is_holdup.any():
        return None
    cpu = times.rank_column("main_cpu_ns")
    is_asleep = (cpu >= 0) & (cpu < _MANAGERS_SHARE * times.useful)
    tests = [(times.useful if times.has_mpi else named, _MANAGERS_SHARE, times.compared)]
    tests.append((named, NEXT_TO_NONE, is_asleep))  # as when a thread of its own hands out work
    for work, share, is_eligible in tests:
        least, second = ranks[np.argsort(work[ranks], kind="stable")[:2]]
        is_light = work[least] < share * work[second] and work[second] >= times.notable_ns
        if is_light and is_eligible[least]:
            return int(least)
    return None
