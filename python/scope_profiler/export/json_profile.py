"""The whole profile as JSON. The tables that grow with the run pass through in pieces."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ..base.progress import progress
from ..format import formats
from ..format.document import Document
from ..format.stream import open_stream
from ..format.tables import Rows, Tables, checked
from ..results.profile import ProfilingResults
from .timeline import PIECE_ROWS, Advance

if TYPE_CHECKING:
    from ..base.filters import Patterns

_LONG = ("events", "messages", "annotations")


class _LongTables:
    """Filters them as Document.keep() would. With no `names`, all stays as it is."""

    def __init__(self, tables: Tables, names: set[str] | None, ranks: set[int] | None) -> None:
        self._tables, self._is_filtered = tables, names is not None
        regions = [names is None or name in names for name in tables.names]
        self._has_path = np.append(np.array(regions, bool)[tables.paths["region"]], True)
        size = len(tables.rank_info)
        self._has_rank = np.array([ranks is None or rank in ranks for rank in range(size)], bool)
        with open_stream(tables) as stream:
            self.counts = {name: stream.count(name) for name in _LONG}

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
    tables, names = results._load()._tables, None
    is_streamed = bool(tables and not tables.kept)
    document = results._document(_LONG if is_streamed else ())
    if (include, exclude, ranks) != (None, None, None):
        names = {region.name for region in results.get_regions(include, exclude)}
        document.place_events(np.zeros(0, int))
        document.keep(names, ranks)
        results = ProfilingResults([document.image(path)])
    if not (tables and is_streamed):
        formats.write_json(document, results.summary(), path, indent, {})
        return
    long = _LongTables(tables, names, ranks)
    passes = 1 if names is None else 2
    with progress(f"Writing {path}", passes * sum(long.counts.values())) as advance:
        if names is not None:
            long.place(document, advance)
        streamed = {name: long.rows(name, advance) for name in _LONG}
        formats.write_json(document, results.summary(), path, indent, streamed)
