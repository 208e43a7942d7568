"""The tables that grow with the length of a run, in pieces of bounded size."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import h5py
import numpy as np

from .tables import Rows, Tables, checked, opened

_CHUNK_ROWS = 1 << 18
_SAMPLES_PER_SLAB = 256


class Stream:
    """An open profile. A table that the file lacks is empty."""

    def __init__(self, tables: Tables, h5: h5py.File, rows: int | None = None) -> None:
        self._rows = rows or _CHUNK_ROWS
        self._tables = tables
        self._h5 = h5
        self._events = h5["events"]

    def count(self, table: str) -> int:
        return len(self._h5.get(table, ()))

    def column(self, table: str, name: str) -> Rows:
        return self._h5[table][name] if self.count(table) else np.zeros(0, int)

    def pieces(self, table: str) -> Iterator[Rows]:
        for start in range(0, self.count(table), self._rows):
            yield self._h5[table][start : start + self._rows]

    def events(self, lane: int) -> Iterator[Rows]:
        first, count = self._tables.lanes[["first_event", "event_count"]][lane].tolist()
        return self._event_rows(first, first + count)

    def last_events(self, lane: int, most: int) -> Rows:
        first, count = self._tables.lanes[["first_event", "event_count"]][lane].tolist()
        rows = self._events[first + max(count - most, 0) : first + count]
        return checked(rows, "events", path=len(self._tables.paths))

    def events_of(self, lanes: Rows) -> Iterator[Rows]:
        """Of these rows of /lanes. A piece may hold the events of several."""
        spans: list[list[int]] = []
        for first, count in lanes[["first_event", "event_count"]].tolist():
            if spans and spans[-1][1] == first:
                spans[-1][1] += count
            elif count:
                spans.append([first, first + count])
        for first, end in spans:
            yield from self._event_rows(first, end)

    def _event_rows(self, first: int, end: int) -> Iterator[Rows]:
        for start in range(first, end, self._rows):
            rows = self._events[start : min(start + self._rows, end)]
            yield checked(rows, "events", path=len(self._tables.paths))

    def message_slabs(self, size: int) -> Iterator[Rows]:
        """All of /messages, in spans of time with about `size` rows. Lanes keep their order."""
        table, tables = self._h5["messages"], self._tables
        limits = {"rank": len(tables.rank_info), "lane": len(tables.lanes)}
        limits |= dict.fromkeys(("path", "end_path"), len(tables.paths))
        if len(table) <= size:
            yield checked(table[()], "messages", **limits)
            return
        counts = self._count_by_slab(table, -(-len(table) // size))
        firsts = np.cumsum(counts).reshape(counts.shape) - counts
        for first, count in zip(firsts.T, counts.T, strict=True):
            rows, at = np.empty(count.sum(), table.dtype), 0
            for start, length in zip(first[count > 0], count[count > 0], strict=True):
                rows[at : at + length] = table[start : start + length]
                at += length
            yield checked(rows, "messages", **limits)

    def _count_by_slab(self, table: h5py.Dataset, slabs: int) -> Rows:
        """Rows by lane and slab. The table is in the order of lanes."""
        lanes = len(self._tables.lanes)
        starts = range(0, len(table), self._rows)
        generator = np.random.default_rng(0)  # a stride would keep in step with the lanes
        share = min(_SAMPLES_PER_SLAB * slabs / len(table), 1)
        chunks = (table[start : start + self._rows]["end_ns"] for start in starts)
        sample = np.concatenate([ends[generator.random(len(ends)) <= share] for ends in chunks])
        bounds = np.quantile(sample, np.arange(1, slabs) / slabs)
        counts = np.zeros(lanes * slabs, int)
        for start in starts:
            rows = checked(table[start : start + self._rows], "messages", lane=lanes)
            cells = rows["lane"].astype(int) * slabs + np.searchsorted(bounds, rows["end_ns"])
            counts += np.bincount(cells, minlength=len(counts))
        return counts.reshape(lanes, slabs)


@contextmanager
def open_stream(tables: Tables, rows: int | None = None) -> Iterator[Stream]:
    """A piece has at most `rows`. Damage is a CorruptProfileError."""
    with opened(tables.source) as h5:
        yield Stream(tables, h5, rows)
