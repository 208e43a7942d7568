"""Costs that come with sheer numbers: tiny messages, and regions too short to measure."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from .._reader.lanes import AWAITING
from .._reader.tables import Rows
from .arrays import max_by, pair_keys, sum_by
from .findings import SECOND, Finding, counted, duration_ns, listed, name_ranks
from .times import NOTABLE_SHARE, Times

_TINY_BYTES = 256
_MANY_MESSAGES = 1000
_BURST = 16
_WORK_BETWEEN_NS = 20e3
_LEAST_NS = 1e6
_SERVES_MESSAGES = re.compile("MPI_(Wait|Test|Start|I?[Mm]recv|I?[Pp]robe)")

_SHORT_IN_COSTS = 10
_MANY_CALLS = 10_000
_NOTABLE_OVERHEAD = 0.01


class TinyMessages:
    """`regions` are those that do little but pass tiny messages, if that is a finding."""

    def __init__(self, times: Times, mpi_stats: Rows) -> None:
        self._times = times
        self.regions: set[int] = set()
        self.finding: Finding | None = None
        rows = mpi_stats[times.tables.lanes["kind"][mpi_stats["lane"]] == b"main"]
        if len(rows) and len(times.paths.id):
            self._count(rows)
            self._judge()

    def _count(self, rows: Rows) -> None:
        """For each row of `times.paths`, what its own MPI calls passed, and their time."""
        times, cells = self._times, self._times.paths
        keys = pair_keys(cells.id, cells.rank, times.rank_count)
        at = np.searchsorted(keys, pair_keys(rows["path"], rows["rank"], times.rank_count))

        def column(name: str) -> Rows:
            return sum_by(np.minimum(at, len(keys) - 1), rows[name], len(keys))

        sent, sent_bytes = column("sent_messages"), column("sent_bytes")
        messages = sent + column("received_messages")
        is_tiny = sent_bytes + column("received_bytes") <= _TINY_BYTES * messages
        serves = times.is_mpi & times.regions_matching(_SERVES_MESSAGES)
        is_tiny &= (messages > 0) | serves[times.region_of[cells.id]]
        self._sent, self._bytes, self._messages, self._time = (
            times.sum_children(cells, values * is_tiny)
            for values in (sent, sent_bytes, messages, cells.own)
        )

    def _judge(self) -> None:
        times, cells = self._times, self._times.paths
        region = times.region_of[cells.id]
        outside = times.spread(times.work, times.root, times.work.own)[cells.rank]
        own = np.where(region == times.root, outside, cells.own)
        allowance = _WORK_BETWEEN_NS * self._messages
        is_dense = (self._messages >= _MANY_MESSAGES) & (own < allowance)
        is_dense &= (self._messages >= _BURST * cells.calls) | (
            times.useful[cells.rank] < allowance
        )
        sent, messages = (times.by_rank(n * is_dense) for n in (self._sent, self._messages))
        if not sent.any():
            return
        # The quickest rank's time per message is free of waiting for late ranks.
        is_busy = messages >= messages.max() / 10
        spent = times.by_rank((self._time + own) * is_dense)
        each = float((spent[is_busy] / messages[is_busy]).min())
        cost = float(min(each * messages.max(), spent.max()))
        if cost >= max(NOTABLE_SHARE * times.run_ns, _LEAST_NS):
            self.regions = set(region[is_dense].tolist())
            sent_in = sum_by(region, self._sent * is_dense, len(times.names))
            size = (self._bytes * is_dense).sum() / sent.sum()
            self.finding = self._describe(sent, sent_in, size, each, cost)

    def _describe(
        self, sent: Rows, sent_in: Rows, size: float, each: float, cost: float
    ) -> Finding:
        times, main = self._times, int(sent_in.argmax())
        ranks = np.flatnonzero(sent >= sent.max() / 10).tolist()
        evidence = [
            f"Each takes {duration_ns(each)}, nearly all of it the fixed cost of a message."
        ]
        if others := [times.names[region] for region in sorted(self.regions - {main})]:
            evidence.append(f"Tiny messages also pass through {listed(others)}.")
        return Finding(
            "tiny_messages",
            times.names[main],
            ranks,
            cost / SECOND,
            f"{name_ranks(ranks, 'send')} {counted(sent.sum(), 'message')} of "
            f"{counted(round(size), 'byte')} on average {times.place(main)}",
            evidence,
            "Pack the values for one destination into one message.",
            {"messages": int(sent.sum()), "mean_bytes": float(size)},
        )


def short_regions(times: Times) -> Iterator[Finding]:
    """Threads run side by side, so the cost is that of the lane with the most calls."""
    cost_ns = times.tables.metadata.get("event_cost_ns", 0)
    stats, count = times.tables.stats, len(times.names)
    if not isinstance(cost_ns, int | float) or not cost_ns > 0:
        return
    region = times.region_of[stats["path"]]
    calls, total = (sum_by(region, stats[name], count) for name in ("calls", "total_ns"))
    is_short = (calls >= _MANY_CALLS) & (total < _SHORT_IN_COSTS * cost_ns * calls) & ~times.is_mpi
    is_short &= np.array(times.names) != AWAITING
    if not is_short.any():
        return
    stats = stats[is_short[region]]
    by_lane = sum_by(stats["lane"], stats["calls"], len(times.tables.lanes))
    by_rank = max_by(times.tables.lanes["rank"], by_lane, times.rank_count)
    if (cost := by_rank.max() * cost_ns) < max(_NOTABLE_OVERHEAD * times.run_ns, _LEAST_NS):
        return
    main, *others = np.argsort(-calls * is_short, kind="stable")[: is_short.sum()].tolist()
    evidence = [
        f"Recording one call costs {duration_ns(cost_ns)}, which its callers' times include."
    ]
    if others:
        evidence.append(f"Also too short: {listed([times.names[other] for other in others])}.")
    yield Finding(
        "short_regions",
        times.names[main],
        np.flatnonzero(by_rank >= by_rank.max() / 10).tolist(),
        float(cost) / SECOND,
        f"{times.names[main]} is too short to measure: {counted(calls[main], 'call')} of "
        f"{duration_ns(total[main] / calls[main])} on average",
        evidence,
        "Put the region around the loop that calls it.",
        {"calls": int(calls[main]), "event_cost_seconds": cost_ns / SECOND},
    )
