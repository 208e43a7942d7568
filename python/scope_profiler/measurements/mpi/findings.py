"""Regions that pass so many tiny messages that their fixed costs take a notable time."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np

from ...base.words import counted, duration_ns, listed, name_ranks
from ...format.tables import Rows
from ...model.arrays import Groups, optional_column, sum_by
from ...model.findings import SECOND, Finding
from ...model.main_threads.times import NOTABLE_SHARE, Times
from ...model.tree import Tree
from ...model.view import View

# A region passes this many messages or collectives of up to this size, with less work between.
_MANY_MESSAGES, _TINY_BYTES, _WORK_BETWEEN_NS = 1000, 256, 20e3
_BURST = 16  # messages in one call of a region
_MOST_EACH_NS = 50e3  # a tiny message that takes longer waits for a rank or a CPU
_LEAST_NS = 1e6
_SERVES_MESSAGES = re.compile("MPI_(Wait|Test|Start|I?[Mm]recv|I?[Pp]robe)")


class TinyMessages:
    """`regions` are those that do little but pass tiny messages, if that is a finding."""

    def __init__(self, tree: Tree) -> None:
        self._times = times = tree.measured(Times)
        mpi_stats = tree.tables.mpi_stats
        self.regions: set[int] = set()
        self.finding: Finding | None = None
        self.cost = 0.0
        is_main = times.tables.lanes["kind"] == b"main"
        rows = mpi_stats if is_main.all() else mpi_stats[is_main[mpi_stats["lane"]]]
        if len(rows) and len(times.paths.id):
            self._count(rows)
            self._judge()

    def _count(self, rows: Rows) -> None:
        """Finds `_callers`: the rows of `times.paths` whose own MPI calls passed many tiny
        messages. The other arrays have, for each, what those calls passed and their time."""
        times, cells = self._times, self._times.paths
        serves = times.is_mpi & times.regions_matching(_SERVES_MESSAGES)
        at = cells.find(rows["path"], rows["rank"], times.rank_count)
        is_call = serves[times.region_of][cells.id]
        is_call[at[at >= 0]] = True
        calls = np.flatnonzero(is_call)
        places = np.where(at >= 0, np.searchsorted(calls, at), len(calls))

        def column(name: str) -> Rows:
            return sum_by(places, optional_column(rows, name, 0), len(calls) + 1)[:-1]

        collectives = column("collective_messages")
        sent = column("sent_messages") + collectives
        sent_bytes = column("sent_bytes") + column("collective_bytes")
        messages = sent + column("received_messages")
        is_tiny = sent_bytes + column("received_bytes") <= _TINY_BYTES * messages
        is_tiny &= (messages > 0) | serves[times.region_of[cells.id[calls]]]
        callers = Groups(times.caller_rows(cells, calls[is_tiny]))
        is_many = (callers.sum(messages[is_tiny]) >= _MANY_MESSAGES) & (callers.keys >= 0)
        self._callers = callers.keys[is_many]
        self._sent, self._bytes, self._messages, self._collectives, self._time = (
            callers.sum(values[is_tiny])[is_many]
            for values in (sent, sent_bytes, messages, collectives, cells.own[calls])
        )

    def _work_in_children(self, among: Rows) -> Rows:
        """For each caller, the time of the regions that it calls too often to leave bursts between.

        It is worked out only for the callers in `among`.
        """
        times, cells = self._times, self._times.paths
        is_child = np.isin(times.parent_of, np.unique(cells.id[self._callers[among]]))
        rows = np.flatnonzero(is_child[cells.id] & ~times.is_waiting)
        callers = times.caller_rows(cells, rows)
        places = np.minimum(np.searchsorted(self._callers, callers), len(self._callers) - 1)
        is_between = _BURST * cells.calls[rows] > self._messages[places]
        is_between &= self._callers[places] == callers
        return sum_by(places, cells.total[rows] * is_between, len(self._callers))

    def _judge(self) -> None:
        if not len(self._callers):
            return
        times, cells = self._times, self._times.paths.select(self._callers)

        def by_rank(values: Rows) -> Rows:
            return sum_by(cells.rank, values, times.rank_count)

        region = times.region_of[cells.id]
        outside = times.spread(times.work, times.root, times.work.own)[cells.rank]
        own = np.where(region == times.root, outside, cells.own)
        allowance = _WORK_BETWEEN_NS * self._messages
        is_dense = (self._messages >= _BURST * cells.calls) | (times.useful[cells.rank] < allowance)
        is_dense &= own + self._work_in_children(is_dense & (own < allowance)) < allowance
        sent, messages = (by_rank(n * is_dense) for n in (self._sent, self._messages))
        if not sent.any():
            return
        # The quickest rank's time per message has the least waiting in it. That may be a partner
        # that works between its messages.
        rows = is_dense | (messages[cells.rank] == 0)
        spent, passed = (by_rank(n * rows) for n in (self._time + own * is_dense, self._messages))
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


def tiny_messages(view: View) -> TinyMessages:
    return view.tree.measured(TinyMessages)


def findings(view: View) -> Iterator[Finding]:
    """Late senders and the like are in causes.py: the diagnosis weighs them against imbalance."""
    if finding := tiny_messages(view).finding:
        yield finding
