"""Each lane's calls as entries and exits in the order of time, in memory of a bounded size.

The file has calls in the order of their ends, so a call's entry can belong many pieces earlier. A
first pass goes backwards and notes those entries, of which a piece has at most the stack's depth.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import h5py
import numpy as np

from ..base.errors import EventDataUnavailableError, NestingError
from ..format.stream import Stream
from ..format.tables import Rows, checked, damage_reported
from ..model.calls import depths_of, open_events
from .view import ExportView

PIECE_ROWS = 1 << 15
_MESSAGES_PER_READ = 32  # a span of time takes a read for each lane

_CALL = np.dtype([("start", "i8"), ("end", "i8"), ("path", "i4"), ("is_open", "?")])
STEP = np.dtype([*_CALL.descr, ("is_entry", "?"), ("time", "i8")])
Advance = Callable[[float], None]


class Timeline:
    """An open profile. Instants count from the run's start."""

    def __init__(self, view: ExportView, h5: h5py.File) -> None:
        self.view = view
        self._tables = tables = view.tables
        self._h5, self._events = h5, h5["events"]
        self._depth = depths_of(tables.paths["parent"])
        stats = view.kept_stats
        self._open = np.sort(stats[stats["open_calls"] > 0], order=("lane", "path"))
        self.lanes = [lane for lanes in view.lanes.values() for lane in lanes]
        self.call_count = int(tables.lanes["event_count"][self.lanes].sum())
        self.message_count = 0 if tables.is_summary else len(h5.get("messages", ()))

    def require_calls(self) -> None:
        self._tables.require_events()
        if not self.call_count and (self.view.kept_stats["calls"].any()):
            raise EventDataUnavailableError(
                f"{self.view.place} has totals but no timeline; "
                "export it as prof, flamegraph, folded, speedscope or cube"
            )

    def is_crossed(self, rank: int) -> bool:
        """Whether its calls may overlap, which only the pure-Python package's can."""
        return rank in np.atleast_1d(self._tables.metadata.get("crossed_ranks", []))

    def _spans(self, lane: int) -> list[slice]:
        first, count = self._tables.lanes[["first_event", "event_count"]][lane].tolist()
        starts = range(first, first + count, PIECE_ROWS)
        return [slice(start, min(start + PIECE_ROWS, first + count)) for start in starts]

    def _calls(self, span: slice) -> Rows:
        with damage_reported(self._tables.source.path):
            events = checked(self._events[span], "events", path=len(self._tables.paths))
        return _as_calls(events[self.view.is_kept[events["path"]]], is_open=False)

    def _open_calls(self, lane: int) -> Rows:
        """The innermost first, as if they had ended when the rank was last heard from."""
        stats = self._open[slice(*np.searchsorted(self._open["lane"], [lane, lane + 1]))][::-1]
        return _as_calls(open_events(self._tables, stats), is_open=True)

    def calls(self, lane: int, advance: Advance) -> Iterator[Rows]:
        """In pieces, in the order of their ends: `start`, `end`, `path` and `is_open`."""
        for span in self._spans(lane):
            yield self._calls(span)
            advance(span.stop - span.start)
        if len(calls := self._open_calls(lane)):
            yield calls

    def steps(self, lane: int, advance: Advance) -> Iterator[Rows]:
        """In pieces of STEP: each call twice, at its entry and at its exit, properly nested."""
        spans, unended = self._spans(lane), self._open_calls(lane)
        entries, pending = [unended[:0]] * len(spans) + [unended[:0]], unended
        for piece in range(len(spans) - 1, 0, -1):
            calls = self._calls(spans[piece])
            both = np.append(calls, pending)
            is_earlier = self._first_inside(both, len(calls)) == 0
            entries[piece], pending = pending[~is_earlier[len(calls) :]], both[is_earlier]
        entries[0] = pending
        check = _NestingCheck(self.view.place, int(self._tables.lanes["rank"][lane]))
        for piece, span in enumerate(spans or [slice(0, 0)]):
            yield check(self._ordered(self._calls(span), entries[piece], is_first=piece == 0))
            advance(span.stop - span.start)
        if len(unended):
            unended["end"] = np.maximum(unended["end"].max(), check.now)
            yield check(_steps(unended, False))

    def _first_inside(self, calls: Rows, count: int) -> Rows:
        """For each call, before which of the first `count` exits it is entered."""
        starts, ends, depth = calls["start"], calls["end"][:count], self._depth[calls["path"]]
        first: Rows = np.minimum(np.searchsorted(ends, starts, "right"), np.arange(len(calls)))
        unsure = np.flatnonzero(first)
        while len(unsure):  # a call that took no time at another's start is inside it if deeper
            before = first[unsure] - 1
            unsure = unsure[(starts[before] >= starts[unsure]) & (depth[before] > depth[unsure])]
            first[unsure] -= 1
            unsure = unsure[first[unsure] > 0]
        return first

    def _ordered(self, calls: Rows, later: Rows, is_first: bool) -> Rows:
        """`later` are the calls that are entered in this piece, and left in another."""
        both = np.append(calls, later)
        first = self._first_inside(both, len(calls))
        here = np.flatnonzero((first > 0) | is_first)[::-1]  # the outer ones first
        steps = np.append(_steps(both[here], True), _steps(calls, False))
        ordered: Rows = steps[
            np.argsort(np.append(first[here], np.arange(len(calls))), kind="stable")
        ]
        return ordered

    def messages(self, span: slice) -> Rows:
        """Those of these rows of /messages that the view keeps."""
        tables = self._tables
        limits = {"rank": len(tables.rank_info), "lane": len(tables.lanes)}
        limits |= dict.fromkeys(("path", "end_path"), len(tables.paths))
        with damage_reported(tables.source.path):
            return self.wanted(checked(self._h5["messages"][span], "messages", **limits))

    def message_spans(self) -> list[slice]:
        return [slice(at, at + PIECE_ROWS) for at in range(0, self.message_count, PIECE_ROWS)]

    def wanted(self, messages: Rows) -> Rows:
        is_kept, has_rank = self.view.is_kept, self.view.has_rank
        kept: Rows = messages[is_kept[messages["end_path"]] & has_rank[messages["rank"]]]
        return kept

    def message_slabs(self) -> Iterator[Rows]:
        """All messages, in spans of time."""
        if self.message_count:
            size = max(PIECE_ROWS, _MESSAGES_PER_READ * int(self._tables.lanes.size))
            with damage_reported(self._tables.source.path):
                yield from Stream(self._tables, self._h5, PIECE_ROWS).message_slabs(size)


def _as_calls(events: Rows, is_open: bool) -> Rows:
    calls = np.zeros(len(events), _CALL)
    calls["start"], calls["path"], calls["is_open"] = events["start_ns"], events["path"], is_open
    calls["end"] = events["start_ns"] + events["duration_ns"]
    return calls


def _steps(calls: Rows, is_entry: bool) -> Rows:
    steps = np.zeros(len(calls), STEP)
    for name in _CALL.names or ():
        steps[name] = calls[name]
    steps["is_entry"], steps["time"] = is_entry, calls["start" if is_entry else "end"]
    return steps


class _NestingCheck:
    """Readers of entries and exits reject a whole file for one that is out of place."""

    def __init__(self, place: str, rank: int) -> None:
        self._error = (
            f"{place} has calls on rank {rank} that overlap, with neither inside the other"
        )
        self._entered = np.zeros(0, STEP)
        self.now = np.iinfo(np.int64).min

    def __call__(self, steps: Rows) -> Rows:
        times, both = np.append(self.now, steps["time"]), np.append(self._entered, steps)
        level = np.cumsum(np.where(both["is_entry"], 1, -1)) + ~both["is_entry"]
        order = np.argsort(level, kind="stable")  # now each exit follows its entry
        exits = np.flatnonzero(~both["is_entry"][order])
        is_paired = all(
            (both[name][order[exits]] == both[name][order[exits - 1]]).all()
            for name in ("start", "path")
        )
        if not is_paired or (times[1:] < times[:-1]).any():
            raise NestingError(self._error)
        self._entered = both[np.delete(order, np.append(exits, exits - 1))]
        self.now = times[-1]
        return steps


@contextmanager
def open_timeline(view: ExportView) -> Iterator[Timeline]:
    """Unlike the reader's stream, it does not take an error of the caller's for damage."""
    source = view.tables.source
    with ExitStack() as opened:
        with damage_reported(source.path):
            h5 = opened.enter_context(h5py.File(opened.enter_context(source.open())))
        yield Timeline(view, h5)
