"""Ranks that share CPUs or span NUMA nodes, and more threads than CPUs.

- `shared_cpus`: more ranks are bound to some CPUs than there are CPUs, and the node has room for
  them or the cost is notable.
- `too_many_threads`: OMP_NUM_THREADS exceeds the CPUs, or many threads in regions saturate them.
- `numa_span`: a rank's CPUs span NUMA nodes, in a run of a second or more.
"""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from ..base.words import counted, duration_ns, listed, name_ranks, number_list
from ..format.tables import Rows, plain
from ..model.arrays import sum_by
from ..model.findings import SECOND, Finding
from ..model.main_threads.times import Times

CONTENDED = 0.13  # the share of time without a CPU that makes equal work look uneven
_MOST_STARVED = 0.999  # rules divide by the share that is left
_MOST_CPUS = 1 << 16
_BUSY_THREADS_PER_CPU = 1.5
_SATURATED = 0.8  # of the CPUs' time


@cache
def parse_cpus(text: bytes) -> int:
    """A list such as `0-3,8` as a bit mask; 0 if it is not known."""
    mask = 0
    for first, last in re.findall(rb"(\d+)(?:-(\d+))?", text):
        if int(first) <= int(last or first) < _MOST_CPUS:
            mask |= (2 << int(last or first)) - (1 << int(first))
    return mask


def cpu_list(mask: int) -> str:
    return number_list(cpu for cpu in range(mask.bit_length()) if mask >> cpu & 1)


class _Pool(NamedTuple):
    """Some CPUs of a host, and the ranks that can run nowhere else."""

    host: str
    cpus: int
    ranks: list[int]
    is_whole_node: bool  # and no rank is bound to a part of it
    node_has_room: bool

    @property
    def cpu_count(self) -> int:
        return self.cpus.bit_count()

    def describe(self) -> str:
        return f"CPU{'s' if self.cpu_count > 1 else ''} {cpu_list(self.cpus)} of {self.host}"


def _find_pools(host: str, ranks_by_cpus: dict[int, list[int]], node_cpus: int) -> Iterator[_Pool]:
    """The smallest first. Leaves out a pool that holds an overfull one."""
    rank_count = sum(map(len, ranks_by_cpus.values()))
    node_cpus = max(node_cpus, *(cpus.bit_count() for cpus in ranks_by_cpus))
    overfull: list[int] = []
    for cpus in sorted(ranks_by_cpus, key=int.bit_count):
        if overfull and any(inner & cpus == inner for inner in overfull):
            continue
        ranks = ranks_by_cpus[cpus]
        if cpus.bit_count() > 1:
            inside = [other for other in ranks_by_cpus if other & cpus == other]
            ranks = sorted(rank for other in inside for rank in ranks_by_cpus[other])
        is_whole = len(ranks_by_cpus) == 1 and cpus.bit_count() == node_cpus
        if len(ranks) > cpus.bit_count():
            overfull.append(cpus)
        yield _Pool(host, cpus, ranks, is_whole, rank_count <= node_cpus)


class Placement:
    """`starved` is the share of each rank's useful time in which it waited for a CPU."""

    def __init__(self, times: Times) -> None:
        self._times = times
        info = times.tables.rank_info
        self.ranks_on: dict[str, list[int]] = defaultdict(list)
        names = {host: plain(host) for host in set(info["host"])}
        by_host: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
        for rank, (host, cpus) in enumerate(zip(info["host"], info["cpus"], strict=True)):
            if host and (mask := parse_cpus(cpus)):
                self.ranks_on[names[host]].append(rank)
                by_host[names[host]][mask].append(rank)
        node_cpus = times.rank_column("node_cpus")
        self._pools = [
            pool
            for host, ranks_by_cpus in by_host.items()
            for pool in _find_pools(host, ranks_by_cpus, int(node_cpus[self.ranks_on[host]].max()))
        ]
        self._overfull = [pool for pool in self._pools if len(pool.ranks) > pool.cpu_count]
        self.cpu_wait = times.rank_column("cpu_wait_ns")
        self.is_crowded = np.zeros(times.rank_count, bool)
        self._threads = self._count_threads()
        threaded = self._pools if (self._threads > 1).any() else []
        self._overthreaded = [pool for pool in threaded if self._has_too_many_threads(pool)]
        for pool in self._overfull + self._overthreaded:
            self.is_crowded[pool.ranks] = True
        self.starved = self._estimate_starvation()

    def _estimate_starvation(self) -> Rows:
        """The kernel's figure covers MPI calls too. They never sleep, whereas useful time may."""
        times = self._times
        runnable = times.rank_column("main_cpu_ns") + self.cpu_wait
        runnable_useful = np.maximum(runnable - times.in_mpi, 0)
        share = runnable_useful * self.cpu_wait / np.maximum(runnable * times.useful, 1)
        assumed = np.zeros(times.rank_count)
        for pool in self._overfull:
            assumed[pool.ranks] = 1 - pool.cpu_count / len(pool.ranks)
        starved: Rows = np.clip(np.where(self.cpu_wait >= 0, share, assumed), 0, _MOST_STARVED)
        return starved

    def _count_threads(self) -> Rows:
        """What OMP_NUM_THREADS asks for or, if more, the threads in regions at an average time."""
        times = self._times
        asked = str(times.tables.metadata.get("omp_num_threads", ""))
        is_list = re.fullmatch(r" *\d{1,6}( *, *\d{1,6}){0,7} *", asked)
        self._asked = max(math.prod(map(int, asked.split(","))), 1) if is_list else 1
        is_worker = np.isin(times.tables.lanes["kind"], (b"thread", b"process"))
        stats = times.stats
        stats = stats[is_worker[stats["lane"]]] if is_worker.any() else stats[:0]
        stats = stats[~times.is_wait[times.region_of[stats["path"]]]]
        busy = sum_by(stats["rank"], stats["self_ns"], times.rank_count)
        threads: Rows = np.maximum(busy / np.maximum(times.window, 1), float(self._asked))
        return threads

    def _utilisation(self, pool: _Pool) -> float | None:
        times = self._times
        cpu_time = times.rank_column("cpu_time_ns")[pool.ranks]
        capacity = pool.cpu_count * max(times.window[pool.ranks].max(), 1)
        return min(float(cpu_time.sum() / capacity), 1) if cpu_time.min() >= 0 else None

    def _has_too_many_threads(self, pool: _Pool) -> bool:
        if self._asked > 1 and self._asked * len(pool.ranks) > pool.cpu_count:
            return True
        threads = sum(self._threads[rank] for rank in pool.ranks)
        is_many = threads > len(pool.ranks) and threads >= _BUSY_THREADS_PER_CPU * pool.cpu_count
        # Threads that sleep in their regions need no CPU.
        return is_many and (self._utilisation(pool) or 0) >= _SATURATED

    def _cost(self, pool: _Pool, contenders: float) -> float:
        """Time without a CPU, but for that in which the rank had to wait for others anyway."""
        times = self._times
        share = 1 - pool.cpu_count / contenders
        window = np.maximum(times.window[pool.ranks], 1)
        if self.cpu_wait[pool.ranks].min() >= 0:
            shares = np.minimum(self.cpu_wait[pool.ranks] / window, share)
        else:
            utilisation = self._utilisation(pool)
            shares = np.full(len(window), share * (1 if utilisation is None else utilisation))
        least_waiting = times.waiting[times.compared].min() if times.compared_count else 0
        return float((shares * np.minimum(times.useful[pool.ranks] + least_waiting, window)).mean())

    def _waited(self, ranks: list[int]) -> list[str]:
        if self.cpu_wait[ranks].min() < 0:
            return []
        waited, window = self.cpu_wait[ranks].mean(), self._times.window[ranks].mean()
        who = "It" if len(ranks) == 1 else "On average they"
        return [f"{who} waited {duration_ns(waited)} of {duration_ns(window)} for a CPU."]

    def findings(self) -> Iterator[Finding]:
        yield from self._shared_cpus()
        yield from self._too_many_threads()
        yield from self._numa_span()

    def _shared_cpus(self) -> Iterator[Finding]:
        costs = [(self._cost(p, len(p.ranks)), p) for p in self._overfull if not p.is_whole_node]
        costs = [(c, p) for c, p in costs if p.node_has_room or c >= self._times.notable_ns]
        if not costs:
            return
        cost, worst = max(costs, key=lambda pair: pair[0])
        ranks = sorted({rank for _, pool in costs for rank in pool.ranks})
        others = f", and so do {len(ranks) - len(worst.ranks)} more ranks elsewhere"
        yield Finding(
            "shared_cpus",
            self._times.busiest_region(np.array(ranks)),
            ranks,
            cost / SECOND,
            f"{name_ranks(worst.ranks, 'share')} {worst.describe()}{others if costs[1:] else ''}",
            self._waited(ranks),
            "Give each rank a core of its own: check the binding with scope-launch --show-pinning, "
            "and set it with srun --cpu-bind=cores or mpirun --bind-to core.",
            {"host": worst.host, "cpus": worst.cpu_count, "ranks": len(worst.ranks)},
        )

    def _too_many_threads(self) -> Iterator[Finding]:
        pools = [(float(self._threads[pool.ranks].sum()), pool) for pool in self._overthreaded]
        if not pools:
            return
        threads, worst = max(pools, key=lambda pair: self._cost(pair[1], pair[0]))
        ranks = sorted({rank for _, pool in pools for rank in pool.ranks})
        who = f"{name_ranks(worst.ranks, 'are')} set up for"
        source = (
            f"OMP_NUM_THREADS asks for {self._asked} threads in each rank. That does no harm if "
            "neither the program nor its libraries use OpenMP."
        )
        if threads > self._asked * len(worst.ranks):
            who = name_ranks(worst.ranks, "run")
            source = "That many threads were inside regions at an average moment."
        more = len(ranks) - len(worst.ranks)
        others = f", and {counted(more, 'more rank')} {'is' if more == 1 else 'are'} as crowded"
        yield Finding(
            "too_many_threads",
            self._times.busiest_region(np.array(ranks)),
            ranks,
            self._cost(worst, threads) / SECOND,
            f"{who} {threads:.0f} threads on {worst.describe()}{others if more else ''}",
            [source, *self._waited(ranks)],
            "Use fewer threads, or give each rank more CPUs with srun -c or "
            "mpirun --map-by slot:PE=N.",
            {"host": worst.host, "cpus": worst.cpu_count, "threads": round(threads)},
        )

    def _numa_span(self) -> Iterator[Finding]:
        """Reported only where a host has ranks enough to fill the NUMA nodes one by one."""
        spanned = self._times.rank_column("numa_nodes")
        ranks = sorted(
            rank
            for neighbours in self.ranks_on.values()
            for rank in neighbours
            if 1 < spanned[rank] <= len(neighbours)
        )
        if ranks and self._times.run_ns >= SECOND:
            most = int(spanned[ranks].max())
            cpus = plain(self._times.tables.rank_info["cpus"][ranks[0]])
            yield Finding(
                "numa_span",
                None,
                ranks,
                None,
                f"{name_ranks(ranks, 'span')} up to {most} NUMA nodes, so memory may be remote",
                [f"Rank {ranks[0]} may run on CPUs {cpus}.", "Only a second run shows the cost."],
                "Run again with scope-launch --pin numa or --pin cores, and compare.",
                {"numa_nodes": most},
            )

    def notes(self) -> Iterator[str]:
        """No other placement would help a node that has too few CPUs, so this is no finding."""
        pools = [pool for pool in self._overfull if not pool.node_has_room]
        if hosts := sorted({pool.host for pool in pools}):
            ranks = self.ranks_on[hosts[0]]
            cpus = max(int(self._times.rank_column("node_cpus")[ranks].max()), pools[0].cpu_count)
            waited = "".join(f" {sentence}" for sentence in self._waited(ranks))
            yield (
                f"Oversubscribed: {listed(hosts)}, where {len(ranks)} ranks share "
                f"{counted(cpus, 'CPU')}.{waited} Time the job with a core for each rank."
            )
        contended = np.flatnonzero((self.starved >= CONTENDED) & ~self.is_crowded).tolist()
        if contended and self.cpu_wait[contended].max() >= self._times.notable_ns:
            yield " ".join(
                [
                    f"Something else used the CPUs of {name_ranks(contended)}.",
                    *self._waited(contended),
                ]
            )
