"""The whole profile as JSON. The tables that grow with the run pass through in pieces."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..base.filters import Patterns
from ..base.progress import progress
from ..format import formats
from ..format.document import Document
from ..format.stream import open_stream
from ..format.tables import Rows, checked
from ..model.view import View
from ..results.profile import ProfilingResults
from ..results.regions import MPIRegion
from .timeline import PIECE_ROWS, Advance

_LONG = ("events", "messages", "annotations")


class _LongTables:
    """Filters them as Document.keep() would."""

    def __init__(self, view: View, is_filtered: bool) -> None:
        self._tables, self._is_filtered = view.tables, is_filtered
        self._has_path, self._has_rank = np.append(view.is_kept, True), view.has_rank

    def _kept(self, name: str, advance: Advance) -> Iterator[tuple[int, Rows]]:
        """Events come with their lane."""
        with open_stream(self._tables, PIECE_ROWS) as stream:
            if name == "events" and self._is_filtered:
                for lane in np.flatnonzero(self._has_rank[self._tables.lanes["rank"]]).tolist():
                    for rows in stream.events(lane):
                        yield lane, rows[self._has_path[rows["path"]]]
                        advance(len(rows))
                return
            for rows in stream.pieces(name):
                if self._is_filtered:
                    ranks = checked(rows, name, rank=len(self._has_rank))["rank"]
                    rows = rows[self._has_path[rows["path"]] & self._has_rank[ranks]]
                yield -1, rows
                advance(len(rows))

    def rows(self, name: str, advance: Advance) -> Iterator[Rows]:
        return (rows for _, rows in self._kept(name, advance))

    def place(self, document: Document, advance: Advance) -> None:
        """Says in the document where the rows that are kept will be."""
        lanes, size = document.tables["lanes"], len(self._has_rank)
        for lane, rows in self._kept("events", advance):
            lanes["event_count"][lane] += len(rows)
        lanes["first_event"] = np.cumsum(lanes["event_count"]) - lanes["event_count"]
        document.place_ranks("events", np.bincount(lanes["rank"], lanes["event_count"], size))
        counts = np.zeros(size, int)
        for rows in self.rows("messages", advance):
            counts += np.bincount(rows["rank"], minlength=size)
        document.place_ranks("messages", counts)


def write_json_profile(
    results: ProfilingResults,
    path: str,
    include: Patterns,
    exclude: Patterns,
    ranks: set[int] | None,
    indent: int | None,
) -> None:
    whole, view = results.view, results.view.select(include, exclude, ranks)
    document = results._document(_LONG)
    if is_filtered := view is not whole:
        document.keep(view.is_shown, view.has_rank)
    summary = [MPIRegion(view.regions, row)._summary_row() for row in range(len(view.regions))]
    if view.tables.is_summary:
        formats.write_json(document, summary, path, indent, {})
        return
    long = _LongTables(view, is_filtered)
    count = sum(view.tables.sizes.get(name, 0) for name in _LONG)
    with progress(f"Writing {path}", (1 + is_filtered) * count) as advance:
        if is_filtered:
            long.place(document, advance)
        streamed = {name: long.rows(name, advance) for name in _LONG}
        formats.write_json(document, summary, path, indent, streamed)
