"""Finds the regions in which some ranks spend longer than the rest, and what each costs the run.

Each region's own time is compared across the ranks. That needs no timeline. The culprits are the
ranks nearer to the maximum than to the mean, and the cost is at most maximum - mean. A single
delay, such as uneven imports or one slow call, is left out unless it costs ONE_OFF_NS.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..format.tables import Rows
from ..model.arrays import Groups, max_by, sum_by
from ..model.main_threads.times import NEXT_TO_NONE, ONE_OFF_NS, Times

SLOWER = 1.15  # culprits take at least this many times as long as the others
# Caches and clock rates make equal work uneven for a while, so they must also pass one of these.
_DISTINCT_RATIO, _DISTINCT_NS = 1.4, 250e6
_MOST_REGIONS = 200


def is_distinct(slow: float, typical: float) -> bool:
    return slow >= _DISTINCT_RATIO * typical or slow - typical >= _DISTINCT_NS


@dataclass
class Excess:
    """`by_rank` is the region's own time. `cost` is the part of max - mean that delays the run.

    `others` are the rest of the ranks that enter the region or, if all of those are culprits, the
    ranks that do not.
    """

    region: int
    by_rank: Rows
    slowest: int
    culprits: Rows
    others: Rows
    is_shared: bool  # every rank enters the region
    above_mean: float
    one_off: float  # the part of `above_mean` that a single delay explains
    cost: float = 0.0

    @property
    def slow(self) -> float:
        return float(self.by_rank[self.culprits].mean())

    @property
    def typical(self) -> float:
        return float(self.by_rank[self.others].mean())

    @property
    def is_clear(self) -> bool:
        return self.slow >= SLOWER * self.typical


def _split(times: Times, by_rank: Rows, entrants: Rows) -> tuple[Rows, Rows]:
    """The culprits and the others."""
    own = by_rank[entrants]
    is_slow = own > (own.max() + own.mean()) / 2
    if len(entrants) == times.compared_count:
        return entrants[is_slow], entrants[~is_slow]
    if is_slow.any() and not is_slow.all():
        slow, typical = own[is_slow].mean(), own[~is_slow].mean()
        if slow >= SLOWER * typical and is_distinct(slow, typical):
            return entrants[is_slow], entrants[~is_slow]
    return entrants, np.setdiff1d(np.flatnonzero(times.compared), entrants)


def _measure(times: Times, region: int) -> Excess | None:
    """None if the ranks take equally long."""
    work = times.work
    by_rank = times.spread(work, region, work.own)
    slowest, mean = int(by_rank.argmax()), times.mean(by_rank)
    entrants = work.rank[work.span(region)]
    culprits, others = _split(times, by_rank, entrants)
    if not len(culprits) or not len(others):
        return None
    is_shared = len(entrants) == times.compared_count
    one_off = _one_off(times, region, slowest, by_rank[slowest])
    above_mean = by_rank[slowest] - mean
    return Excess(region, by_rank, slowest, culprits, others, is_shared, above_mean, one_off)


def _one_off(times: Times, region: int, rank: int, own: float) -> float:
    if region == times.root:  # it has no calls, but the others' longest wait tells
        return times.mean(times.longest_wait) + times.end_skew
    calls, total, longest = (
        times.spread(times.work, region, column)[rank]
        for column in (times.work.calls, times.work.total, times.work.longest)
    )
    if calls > 1:
        spike = min(longest - (total - longest) / (calls - 1), own)
        return max(float(spike), 0) * (1 - 1 / times.compared_count)
    # Unrecorded MPI calls in it may have waited for ranks that started later.
    return 0.0 if times.has_mpi else times.mean(times.start) - float(times.start[rank])


def _candidates(times: Times) -> list[Excess]:
    """Hold-ups first, then the most uneven. Of work and the waiting that mirrors it, work has
    the higher floor."""
    work, count = times.work, len(times.names)
    longest = max_by(work.id, work.own, count)
    above_mean = longest - sum_by(work.id, work.own, count) / times.compared_count
    if not times.has_mpi:
        groups = Groups(work.id)
        above_mean[groups.keys] *= 1 + groups.min(work.own) / np.maximum(longest[groups.keys], 1)
        above_mean[times.root] *= work.id[-1] == times.root  # else waiting may hide in it
    order = np.lexsort((-above_mean, ~times.is_holdup))[:_MOST_REGIONS]
    found = (_measure(times, int(region)) for region in order if above_mean[region] > 0)
    return [excess for excess in found if excess and _is_lasting(excess)]


def _is_lasting(excess: Excess) -> bool:
    return excess.above_mean > min(2 * excess.one_off, ONE_OFF_NS)


def find_excesses(times: Times) -> list[Excess]:
    """The costs add up to no more than the ranks lost by waiting."""
    if times.compared_count < 2:
        return []
    candidates = _candidates(times)
    if not times.has_mpi:
        _charge_unmirrored(times, candidates)
    else:
        candidates = [excess for excess in candidates if excess.is_clear]
        _charge_net_excess(times, candidates)
        _charge_phases(times, candidates)
    return sorted((excess for excess in candidates if excess.cost > 0), key=lambda e: -e.cost)


def _net_excess(times: Times) -> tuple[Rows, Rows]:
    """Each rank's useful time above the mean: all of it, and that in named regions."""
    return times.useful - times.mean(times.useful), times.named - times.mean(times.named)


def _charge_net_excess(times: Times, candidates: list[Excess]) -> None:
    """A rank that is slow in one region and as much faster in another delays nobody."""
    overall, named = _net_excess(times)
    lost = times.mean(times.waiting) + times.end_skew
    for excess in candidates:
        net = named if excess.is_shared and excess.region != times.root else overall
        excess.cost = max(min(excess.above_mean, net[excess.slowest], lost), 0)
        lost -= excess.cost
        for rest in (overall, named):
            rest[excess.culprits] -= excess.cost


def _charge_phases(times: Times, candidates: list[Excess]) -> None:
    """Excesses that cancel out do cost time if the ranks synchronise between them.

    That shows as uneven time at the call sites where they wait.
    """
    cells = times.paths.select(times.is_waiting & times.compared[times.paths.rank])
    groups = Groups(cells.id)
    is_common = groups.sum(np.ones(len(cells.id))) == times.compared_count
    uneven = groups.sum(cells.own) / times.compared_count - groups.min(cells.own)
    lost = uneven[is_common].sum() - sum(excess.cost for excess in candidates)
    for excess in candidates:
        if excess.is_shared and excess.region != times.root:
            more = max(min(excess.above_mean - excess.cost, lost), 0)
            excess.cost += more
            lost -= more


def _charge_unmirrored(times: Times, candidates: list[Excess]) -> None:
    """Without MPI calls, waiting may hide in any region. It is where an earlier culprit is quick,
    and it is next to none on the rank that is waited for."""
    net = np.maximum(*_net_excess(times))
    culprits: list[int] = []
    for excess in candidates:
        by_rank = excess.by_rank[times.compared]
        if (excess.by_rank[culprits] < by_rank.mean()).any():
            continue
        cost = excess.above_mean
        may_be_waiting = not excess.is_shared or by_rank.min() < NEXT_TO_NONE * by_rank.max()
        if may_be_waiting and not times.is_holdup[excess.region]:
            cost = min(cost, net[excess.slowest])
        if cost >= times.notable_ns / 2:
            culprits.append(excess.slowest)
        excess.cost = cost if excess.is_clear else 0
