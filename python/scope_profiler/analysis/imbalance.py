"""Turns each notable excess into a finding, by its cause.

- `descheduled`: the time that the kernel kept the culprits ready to run, but without a CPU,
  explains the excess. With --group OS, a leaf region is judged by its own CPU time and switches.
- `slow_node`: all ranks of a node had their CPUs, and are slower by one factor in all main regions.
- `late_sender`: the others spend next to no time in the region, and one waits in a receive.
- `imbalance`: the rest. A rank's excesses that are notable only together are one finding.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

import numpy as np

from ..base.words import duration_ns, listed, name_ranks
from ..format.tables import Rows
from ..measurements.counters.cpu_use import cpu_use
from ..model.arrays import pair_keys, sum_by
from ..model.findings import SECOND, Finding
from ..model.main_threads.times import NEXT_TO_NONE, Times
from .excess import SLOWER, Excess, is_distinct
from .placement import CONTENDED, Placement

_RECEIVES = re.compile("MPI_(Recv|Mrecv|Sendrecv|(|I|M|Im)[Pp]robe)")
_COMPLETES = re.compile("MPI_(Wait|Test)")
_STARTS_RECEIVE = re.compile("MPI_(Irecv|Imrecv|Isendrecv|Start)")
_STARTS_COLLECTIVE = re.compile("MPI_I(all|barrier|bcast|exscan|gather|neighbor|reduce|sca)")
_MOST_NOISE = 2.0  # the ratio up to which CPUs that all ranks contend for make equal work uneven
_TIME_SLICE_NS = 4e6
_MAJOR_SHARE = 0.1  # of all work, for a main region
_ONE_FACTOR = 1.25  # the most by which a slow node's factors differ
_HAD_CPU_SHARE = 0.8  # of a rank's time


@dataclass(frozen=True)
class _Wait:
    path: int
    ranks: list[int]
    longest: float


class Imbalance:
    def __init__(self, times: Times, placement: Placement) -> None:
        self._times = times
        self._placement = placement

    def findings(self, excesses: list[Excess]) -> Iterator[Finding]:
        descheduled: list[Excess] = []
        on_slow_nodes: list[Excess] = []
        small: dict[int, list[Excess]] = defaultdict(list)
        slow_nodes = self._slow_nodes()
        slow_ranks = [rank for host in slow_nodes for rank in self._placement.ranks_on[host]]
        slow_ranks = [rank for rank in slow_ranks if self._times.compared[rank]]
        for excess in excesses:
            if self._is_descheduled(excess):
                if self._is_singled_out(excess):
                    descheduled.append(excess)
            elif excess.slowest in slow_ranks:
                on_slow_nodes.append(excess)
            elif self._is_notable([excess]):
                yield self.in_region(excess)
            elif excess.region != self._times.root:
                small[excess.slowest].append(excess)
        if self._is_notable(descheduled):
            yield self._descheduled(descheduled)
        if self._is_notable(on_slow_nodes):
            yield self._slow_node(on_slow_nodes, slow_nodes, sorted(slow_ranks))
        yield from (self._scattered(group) for group in small.values() if self._is_notable(group))

    def _is_notable(self, excesses: list[Excess]) -> bool:
        slow, typical = sum(e.slow for e in excesses), sum(e.typical for e in excesses)
        cost = sum(excess.cost for excess in excesses)
        return is_distinct(slow, typical) and cost >= self._times.notable_ns

    def _is_descheduled(self, excess: Excess) -> bool:
        """Whether waiting for a CPU explains the extra time."""
        if (verdict := self._counted_as_descheduled(excess)) is not None:
            return verdict
        running = 1 - self._placement.starved
        own, others = running[excess.culprits].mean(), running[excess.others].mean()
        if own >= 1 - CONTENDED or self._computes_more(excess, own):
            return False
        # Displacement falls unevenly on the regions, so their sum is looked at first.
        useful = self._times.useful
        in_all = useful[excess.culprits].mean() * own / (useful[excess.others].mean() * others + 1)
        if own < others / SLOWER and in_all < SLOWER:
            return True
        explained = max(min(SLOWER / own, _MOST_NOISE), SLOWER * others / own)
        if own >= others + CONTENDED:  # contention would have made the others the slow ones
            explained = SLOWER
        chance = 2 * np.sqrt((1 - own) * excess.slow * _TIME_SLICE_NS)
        return bool(excess.slow < explained * excess.typical + chance)

    def _is_singled_out(self, excess: Excess) -> bool:
        """Crowded ranks are reported as that, and contention among all ranks is a note."""
        placement = self._placement
        if placement.is_crowded[excess.slowest]:
            return False
        own, others = (
            placement.starved[ranks].mean() for ranks in (excess.culprits, excess.others)
        )
        return bool(others < CONTENDED or 1 - others >= _MOST_NOISE * (1 - own))

    def _counted_as_descheduled(self, excess: Excess) -> bool | None:
        """By the region's own counters; None if there are none, or they leave it open."""
        use = cpu_use(self._times, excess.region) if self._is_notable([excess]) else None
        rank = excess.slowest
        if not use or np.isnan(use.cpu_ns[excess.others]).all():
            return None
        usual = np.nanmean(use.cpu_ns[excess.others])
        if use.cpu_ns[rank] < SLOWER * usual:
            return True if use.involuntary_switches[rank] > use.voluntary_switches[rank] else None
        return False if use.cpu_ns[rank] > SLOWER**2 * usual else None

    def _computes_more(self, excess: Excess, running: float) -> bool:
        """A rank that spins less in MPI calls than the others, and yet has more CPU time."""
        cpu, waiting = (
            values[excess.culprits].mean() - values[excess.others].mean()
            for values in (self._times.rank_column("main_cpu_ns"), self._times.waiting)
        )
        return bool(waiting < 0 and cpu >= (excess.slow - excess.typical) * running / 2)

    def _slow_nodes(self) -> list[str]:
        """Hosts whose ranks all compute longer than the rest, by one factor in all main regions."""
        times = self._times
        hosts = {
            host: [rank for rank in ranks if times.compared[rank]]
            for host, ranks in self._placement.ranks_on.items()
        }
        hosts = {host: ranks for host, ranks in hosts.items() if ranks}
        if len(hosts) < 2:
            return []
        work = times.work
        own = sum_by(work.id, work.own, len(times.names))
        major = np.flatnonzero(own >= max(_MAJOR_SHARE * own.sum(), 1))
        columns = np.array([times.spread(work, region, work.own) for region in major])
        if not len(major):
            return []
        by_host = np.array([columns[:, ranks].mean(axis=1) for ranks in hosts.values()])
        factors = columns.T / np.maximum(np.quantile(by_host, 0.25, axis=0, method="lower"), 1)
        elapsed = times.useful + times.waiting
        computed = times.rank_column("cpu_time_ns") >= _HAD_CPU_SHARE * elapsed
        return [
            host
            for host, ranks in hosts.items()
            if len(ranks) > 1
            and factors[ranks].size >= 4
            and factors[ranks].min() >= max(SLOWER, factors[ranks].max() / _ONE_FACTOR)
            and computed[ranks].all()
        ]

    def _main_wait(self, excess: Excess, among: Rows) -> _Wait | None:
        """Of the call sites in the rows `among`, where the others wait most beyond the culprit."""
        times, cells = self._times, self._times.paths.select(np.flatnonzero(among))
        own, count = cells.own, len(times.parent_of)
        of_culprit = sum_by(cells.id, own * (cells.rank == excess.slowest), count)
        is_other = times.compared.copy()
        is_other[excess.culprits] = False
        beyond = np.maximum(own - of_culprit[cells.id], 0) * is_other[cells.rank]
        if not beyond.any():
            return None
        path = int(sum_by(cells.id, beyond, count).argmax())
        by_rank = times.spread(cells, path, beyond)
        if by_rank.max() < 0.1 * excess.cost:
            return None
        return _Wait(path, np.flatnonzero(by_rank >= by_rank.max() / 2).tolist(), by_rank.max())

    @cached_property
    def _is_receive(self) -> Rows:
        """For each row of `paths`. What MPI_Wait waits for shows in what its caller started."""
        times, cells = self._times, self._times.paths

        def calls(pattern: re.Pattern[str]) -> Rows:
            rows: Rows = (times.is_mpi & times.regions_matching(pattern))[times.region_of][cells.id]
            return rows

        def callers(rows: Rows) -> Rows:
            parents = times.parent_of[cells.id[rows]]
            return pair_keys(parents + 1, cells.rank[rows], times.rank_count)

        completes = calls(_COMPLETES)
        waits = callers(completes)
        is_collective = np.isin(waits, callers(calls(_STARTS_COLLECTIVE)))
        is_collective &= ~np.isin(waits, callers(calls(_STARTS_RECEIVE)))
        stats = times.tables.mpi_stats
        receives = np.isin(cells.rank[completes], stats["rank"][stats["received_messages"] > 0])
        is_receive = calls(_RECEIVES)
        is_receive[completes] |= receives & ~is_collective
        return is_receive

    def _late_receive(self, excess: Excess) -> _Wait | None:
        wait = self._main_wait(excess, self._is_receive)
        return wait if wait and wait.longest >= excess.cost / 2 else None

    def _waiting_evidence(self, excess: Excess) -> list[str]:
        times = self._times
        if not times.has_mpi:
            return []
        main, receive = self._main_wait(excess, times.is_waiting), self._late_receive(excess)
        waits = {wait.path: wait for wait in (main, receive) if wait}
        return [
            f"{name_ranks(wait.ranks, 'wait').capitalize()} up to {duration_ns(wait.longest)} "
            f"longer{' for a late sender' if wait is receive else ''} "
            f"in {times.call_site(wait.path)}."
            for wait in waits.values()
        ]

    def _cause_evidence(self, excess: Excess) -> list[str]:
        times, rank = self._times, excess.slowest
        calls = times.spread(times.work, excess.region, times.work.calls)
        usual, evidence = calls[excess.others].mean(), []
        if usual and calls[rank] >= SLOWER * usual:
            evidence.append(f"Rank {rank} calls it {calls[rank]:,.0f} times, others {usual:,.0f}.")
        use = cpu_use(times, excess.region)
        if use and not np.isnan(cpu_ns := use.cpu_ns[rank]):
            is_asleep = cpu_ns < excess.by_rank[rank] * (1 - self._placement.starved[rank]) / 2
            meaning = "it mostly sleeps or waits for I/O" if is_asleep else "it computes"
            evidence.append(f"Rank {rank} uses {duration_ns(cpu_ns)} of CPU time there: {meaning}.")
        return evidence

    @staticmethod
    def _comparison(excess: Excess, place: str) -> str:
        spends = f"{name_ranks(excess.culprits.tolist(), 'spend')} {duration_ns(excess.slow)}"
        typical = duration_ns(excess.typical) if excess.typical else "none"
        if excess.typical < NEXT_TO_NONE * excess.slow:
            return f"{spends} {place}, the others {typical}"
        return f"{spends} {place}, {excess.slow / excess.typical:.1f} times the others' {typical}"

    def _finding(self, kind: str, excesses: list[Excess], message: str, next_step: str) -> Finding:
        first = excesses[0]
        return Finding(
            kind,
            self._times.names[first.region],
            sorted({rank for excess in excesses for rank in excess.culprits.tolist()}),
            float(sum(excess.cost for excess in excesses)) / SECOND,
            message,
            self._waiting_evidence(first),
            next_step,
            {"culprit_seconds": first.slow / SECOND, "others_seconds": first.typical / SECOND},
        )

    def in_region(self, excess: Excess) -> Finding:
        times = self._times
        place = times.place(excess.region)
        comparison = self._comparison(excess, place)
        is_alone = excess.typical < NEXT_TO_NONE * excess.slow
        if is_alone and self._late_receive(excess):
            sends = "sends" if len(excess.culprits) == 1 else "send"
            kind, message = "late_sender", f"{comparison}, and {sends} late"
            step = f"Send before the work {place}, shorten it, or let the receivers work meanwhile."
        else:
            kind, message = "imbalance", comparison
            step = f"Spread the work {place} evenly over the ranks."
        if excess.region == times.root:
            step += " Add regions to see which code that is."
        finding = self._finding(kind, [excess], message, step)
        finding.evidence.extend(self._cause_evidence(excess))
        return finding

    def _descheduled(self, excesses: list[Excess]) -> Finding:
        first = excesses[0]
        finding = self._finding(
            "descheduled",
            excesses,
            f"{name_ranks(first.culprits.tolist(), 'were')} kept off the CPU, and so slow "
            + self._times.place(first.region),
            "Look for other processes on those CPUs, or run with srun --exclusive.",
        )
        comparison = self._comparison(first, self._times.place(first.region))
        evidence = [f"{comparison[0].upper()}{comparison[1:]}, but computes no longer than they."]
        if (waited := self._placement.cpu_wait[first.slowest]) >= 0:
            evidence.append(f"Rank {first.slowest} waited {duration_ns(waited)} for a CPU.")
        return replace(finding, evidence=evidence + finding.evidence)

    def _slow_node(self, excesses: list[Excess], hosts: list[str], ranks: list[int]) -> Finding:
        first = excesses[0]
        finding = self._finding(
            "slow_node",
            excesses,
            f"{name_ranks(ranks)}, which are all on {listed(hosts)}, take "
            f"{first.slow / max(first.typical, 1):.1f} times as long as the others",
            "Run again with srun --exclude on that node. If the same ranks stay slow, they have "
            "more work; if not, check the node's clock rate and memory.",
        )
        alike = "They are slower by one factor in all main regions, and had their CPUs throughout."
        values = finding.values | {"hosts": hosts}
        return replace(finding, ranks=ranks, evidence=[alike, *finding.evidence], values=values)

    def _scattered(self, excesses: list[Excess]) -> Finding:
        """Small excesses of one rank, charged to the innermost region around most of them."""
        times = self._times
        costs = np.cumsum([excess.cost for excess in excesses])
        main = excesses[: int(np.searchsorted(costs, 0.8 * costs[-1])) + 1]
        paths = np.flatnonzero(np.isin(times.region_of, [excess.region for excess in main]))
        levels = zip(*(times.tables.path_names(path) for path in paths), strict=False)
        around = list(takewhile(lambda names: len(set(names)) == 1, levels))
        region = times.names.index(around[-1][0]) if around else times.root
        total = replace(excesses[0], by_rank=np.sum([excess.by_rank for excess in excesses], 0))
        place = f"in {len(excesses)} regions"
        place += "" if region == times.root else f" of {times.names[region]}"
        step = "Spread the work evenly over the ranks."
        finding = self._finding(
            "imbalance", [total, *excesses[1:]], self._comparison(total, place), step
        )
        largest = f"The largest are {listed([times.names[excess.region] for excess in excesses])}."
        return replace(
            finding,
            region=times.names[region],
            ranks=total.culprits.tolist(),
            evidence=[largest, *finding.evidence],
        )
