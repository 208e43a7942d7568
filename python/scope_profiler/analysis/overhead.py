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
_MOST_EACH_NS = 50e3  # a tiny message that takes longer waits for a rank or a CPU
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
        self.cost = 0.0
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
            values = rows[name] if name in (rows.dtype.names or ()) else np.zeros(len(rows))
            return sum_by(np.minimum(at, len(keys) - 1), values, len(keys))

        collectives = column("collective_messages")
        sent = column("sent_messages") + collectives
        sent_bytes = column("sent_bytes") + column("collective_bytes")
        messages = sent + column("received_messages")
        is_tiny = sent_bytes + column("received_bytes") <= _TINY_BYTES * messages
        serves = times.is_mpi & times.regions_matching(_SERVES_MESSAGES)
        is_tiny &= (messages > 0) | serves[times.region_of[cells.id]]
        self._sent, self._bytes, self._messages, self._collectives, self._time = (
            times.sum_children(cells, values * is_tiny)
            for values in (sent, sent_bytes, messages, collectives, cells.own)
        )

    def _work_in_children(self) -> Rows:
        """For each row, the time of the regions that it calls too often to leave bursts between."""
        times, cells = self._times, self._times.paths
        is_between = _BURST * cells.calls > self._messages[times.caller_rows()]
        return times.sum_children(cells, cells.total * is_between * ~times.is_waiting)

    def _judge(self) -> None:
        times, cells = self._times, self._times.paths
        region = times.region_of[cells.id]
        outside = times.spread(times.work, times.root, times.work.own)[cells.rank]
        own = np.where(region == times.root, outside, cells.own)
        allowance = _WORK_BETWEEN_NS * self._messages
        is_dense = (self._messages >= _MANY_MESSAGES) & (own + self._work_in_children() < allowance)
        is_dense &= (self._messages >= _BURST * cells.calls) | (
            times.useful[cells.rank] < allowance
        )
        sent, messages = (times.by_rank(n * is_dense) for n in (self._sent, self._messages))
        if not sent.any():
            return
        # The quickest rank's time per message has the least waiting in it. That may be a partner
        # that works between its messages.
        rows = np.where(messages[cells.rank] > 0, is_dense, self._messages >= _MANY_MESSAGES)
        spent, passed = (
            times.by_rank(values * rows) for values in (self._time + own * is_dense, self._messages)
        )
        is_busy = passed >= messages.max() / 10
        each = min(float((spent[is_busy] / passed[is_busy]).min()), _MOST_EACH_NS)
        cost = float(min(each * messages.max(), spent.max()))
        if cost >= max(NOTABLE_SHARE * times.run_ns, _LEAST_NS):
            self.regions = set(region[is_dense].tolist())
            sent_in = sum_by(region, self._sent * is_dense, len(times.names))
            size = (self._bytes * is_dense).sum() / sent.sum()
            self.cost = cost
            are_collective = 2 * (self._collectives * is_dense).sum() > sent.sum()
            self.finding = self._describe(sent, sent_in, size, each, are_collective)

    def _describe(
        self, sent: Rows, sent_in: Rows, size: float, each: float, are_collective: bool
    ) -> Finding:
        times, main = self._times, int(sent_in.argmax())
        ranks = np.flatnonzero(sent >= sent.max() / 10).tolist()
        evidence = [
            f"Each takes {duration_ns(each)}, nearly all of it the fixed cost of a message."
            if each < _MOST_EACH_NS
            else f"Each is charged {duration_ns(each)}, and the rest of its time is waiting."
        ]
        what = f"{name_ranks(ranks, 'send')} {counted(sent.sum(), 'message')}"
        step = "Pack the values for one destination into one message."
        if are_collective:
            what = f"{name_ranks(ranks, 'take')} part in {counted(sent.max(), 'collective')}"
            step = "Pack the values of several collectives into one."
        if others := [times.names[region] for region in sorted(self.regions - {main})]:
            evidence.append(f"Tiny messages also pass through {listed(others)}.")
        return Finding(
            "tiny_messages",
            times.names[main],
            ranks,
            self.cost / SECOND,
            f"{what} of {counted(round(size), 'byte')} on average {times.place(main)}",
            evidence,
            step,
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
