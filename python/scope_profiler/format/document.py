"""A whole profile in memory, timeline included: what is converted, combined or written anew."""

from __future__ import annotations

import io
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, BinaryIO

import h5py
import numpy as np

from ..base.snapshots import Source
from .descriptions import Description
from .tables import (
    FORMAT_VERSION,
    LAYOUT,
    Rows,
    attributes_of,
    check_format,
    columns_of,
    opened,
    plain,
    read_descriptions,
)

TEXT = h5py.string_dtype()

# The tables that have a view per rank, and what the columns of /rank_info call their rows.
_PER_RANK = {
    "events": "event",
    "stats": "stat",
    "counters": "counter",
    "metrics": "metric",
    "messages": "message",
}


def _row_type(columns: str) -> np.dtype[Any]:
    typed = (f"{column}:i8".split(":")[:2] for column in columns.replace("|", "").split())
    return np.dtype([(name, TEXT if kind == "s" else kind) for name, kind in typed])


def unknown_rows(count: int, dtype: np.dtype[Any]) -> Rows:
    rows = np.zeros(count, dtype)
    for name in columns_of(rows):
        rows[name] = {"O": b"", "i": -1, "f": np.nan}.get(dtype[name].kind, 0)
    return rows


def concatenate(parts: Sequence[Rows]) -> Rows:
    """Has every column that a part has, and is unknown where a part lacks it."""
    types = {name: part.dtype[name] for part in parts for name in columns_of(part)}
    rows, at = unknown_rows(sum(map(len, parts)), np.dtype(list(types.items()))), 0
    for part in parts:
        for name in columns_of(part):
            rows[name][at : at + len(part)] = part[name]
        at += len(part)
    return rows


def table_of(**columns: Any) -> Rows:
    """From sequences of one length, each of numbers or of texts."""
    arrays = {}
    for name, values in columns.items():
        if len(values) and isinstance(values[0], str | bytes):
            encoded = [plain(text).encode(errors="backslashreplace") for text in values]
            arrays[name] = np.array(encoded, TEXT)
        else:
            arrays[name] = np.asarray(values)
    rows = np.zeros(len(values), [(name, array.dtype) for name, array in arrays.items()])
    for name, array in arrays.items():
        rows[name] = array
    return rows


@dataclass
class Document:
    """`attributes` are those of the root. Texts in tables are bytes, as h5py reads them."""

    attributes: dict[str, Any] = field(default_factory=dict)
    metadata: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Rows] = field(default_factory=dict)
    descriptions: dict[str, Description] = field(default_factory=dict)

    @staticmethod
    def empty() -> Document:
        attributes = {"format": "scope-profiler", "format_version": FORMAT_VERSION}
        tables = {name: np.zeros(0, _row_type(text)) for name, text in LAYOUT.items()}
        return Document(attributes, {}, tables)

    @staticmethod
    def read(source: Source, without: Collection[str] = ()) -> Document:
        """The tables in `without` get no rows."""
        with opened(source) as h5:
            check_format(h5, source.path)
            return Document(
                attributes_of(h5),
                attributes_of(h5["metadata"]),
                {
                    name: table[:0] if name in without else table[()]
                    for name, table in h5.items()
                    if isinstance(table, h5py.Dataset)
                },
                read_descriptions(h5),
            )

    def columns(self, table: str, *meanings: str) -> list[str]:
        """Those with one of these meanings. In a table without a description, names tell them."""
        columns, description = columns_of(self.tables[table]), self.descriptions.get(table)
        words = description.meanings if description else dict(zip(columns, columns, strict=True))
        return [column for column in columns if words.get(column) in meanings]

    def attributes_of(self, table: str) -> dict[str, str]:
        description = self.descriptions.get(table)
        return description.attributes(columns_of(self.tables[table])) if description else {}

    def append(self, name: str, rows: Rows) -> None:
        """The columns that the table has keep their types."""
        if len(rows):
            present = self.tables.get(name, rows[:0])
            self.tables[name] = concatenate([present, rows, present[:0]])

    def lane_of_events(self) -> Rows:
        lanes = self.tables["lanes"]
        return np.repeat(np.arange(len(lanes)), lanes["event_count"])

    def place_events(self, lane_of_events: Rows) -> None:
        """Says in /lanes where the events are, which must be in the order of their lanes."""
        lanes = self.tables["lanes"]
        lanes["event_count"] = np.bincount(lane_of_events, minlength=len(lanes))
        lanes["first_event"] = np.cumsum(lanes["event_count"]) - lanes["event_count"]

    def keep(self, has_region: Rows, has_rank: Rows) -> None:
        """Drops what was measured in other regions and on other ranks. Ids stay.

        It must have been read without its events.
        """
        tables = self.tables
        self.place_events(np.zeros(0, int))
        wanted = {"path": has_region[tables["paths"]["region"]], "rank": has_rank}
        for name in tables.keys() - {"lanes"}:
            for meaning, is_wanted in wanted.items():
                for column in self.columns(name, meaning):
                    ids = tables[name][column]
                    tables[name] = tables[name][(ids < 0) | is_wanted[ids]]

    def place_ranks(self, name: str, counts: Rows) -> None:
        """Says in /rank_info where each rank's rows of a table are, if it has columns for that."""
        info, word = self.tables["rank_info"], _PER_RANK.get(name)
        if f"first_{word}" in columns_of(info):
            info[f"first_{word}"], info[f"{word}_count"] = np.cumsum(counts) - counts, counts

    def _extents(self, name: str) -> tuple[Rows, Rows]:
        """Each rank's first row of a table, and how many it has."""
        size, lanes = len(self.tables["rank_info"]), self.tables["lanes"]
        if name == "events":
            counts = np.bincount(lanes["rank"], lanes["event_count"], size).astype(int)
        else:
            counts = np.bincount(self.tables[name]["rank"], minlength=size)
        return np.cumsum(counts) - counts, counts

    def write(self, file: BinaryIO, *, views: bool = True) -> None:
        extents = {name: self._extents(name) for name in _PER_RANK if name in self.tables}
        for name, (_, counts) in extents.items():
            self.place_ranks(name, counts)
        with h5py.File(file, "w") as h5:
            h5.attrs.update(self.attributes)
            known = {key: value for key, value in self.metadata.items() if value is not None}
            h5.create_group("metadata").attrs.update(known)
            for name, rows in self.tables.items():
                h5[name] = rows
                h5[name].attrs.update(self.attributes_of(name))
            for name in extents if views else ():
                _add_views(h5, name, *extents[name])

    def image(self, path: str) -> Source:
        """As a file in memory. `path` is what errors call it."""
        file = io.BytesIO()
        self.write(file, views=False)
        return Source(path, file.getvalue())


def _add_views(h5: h5py.File, name: str, firsts: Rows, counts: Rows) -> None:
    table = h5[name]
    whole = h5py.VirtualSource(".", table.name, table.shape, table.dtype)
    for rank, (first, count) in enumerate(zip(firsts.tolist(), counts.tolist(), strict=True)):
        layout = h5py.VirtualLayout((count,), table.dtype)
        if count:
            layout[:] = whole[first : first + count]
        h5.require_group(f"ranks/{rank}").create_virtual_dataset(name, layout)
