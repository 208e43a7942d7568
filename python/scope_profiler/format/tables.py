"""The tables of a profile, checked, and in memory but for its events."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property
from typing import Any, TypeAlias

import h5py
import numpy as np
from numpy.typing import NDArray

from ..base.errors import CorruptProfileError, EventDataUnavailableError
from ..base.snapshots import Source
from .descriptions import Description

Rows: TypeAlias = NDArray[Any]

FORMAT_VERSION = 1
ROOT_REGION = "scope_profiler.session"
CONVERTED = "converted_from"  # in the metadata of what the pure-Python package wrote

# The tables that every profile has. A column is "name:type", or a name for 64-bit integers. We rely
# on those before a "|"; a profile that we make in memory has the others too.
_PLACE = "rank:i4 lane:i4 path:i4"
LAYOUT = {
    "regions": "name:s tags:s file:s line:i4",
    "paths": "parent:i4 region:i4",
    "rank_info": "host:s cpus:s status:s start_ns end_ns | exit_status:i4 dropped_events "
    "unmatched_ends overflow_calls",
    "lanes": "rank:i4 kind:s first_event event_count | pid:i4 tid:i4 name:s",
    "stats": f"{_PLACE} calls open_calls total_ns self_ns min_ns max_ns open_since_ns",
    "events": "start_ns duration_ns path:i4",
    "counter_names": "name:s scope:s | group:s backend:s symbol:s",
    "metric_names": "name:s scope:s | group:s backend:s formula:s",
    "counters": f"{_PLACE} counter:i4 value:f8",
    "metrics": f"{_PLACE} metric:i4 value:f8",
    "notes": "rank:i4 text:s",
    "mpi_stats": f"{_PLACE} sent_messages sent_bytes received_messages received_bytes",
}
_COLUMNS = {name: re.sub(r":\w+|\|.*", "", text).split() for name, text in LAYOUT.items()}
_EVENT_COLUMNS = _COLUMNS.pop("events")
_MESSAGE_COLUMNS = (
    "rank lane path end_path kind peer tag communicator bytes posted_ns start_ns end_ns"
)
# Those that hold row numbers, and of which table.
_IDS = {"rank": "rank_info", "lane": "lanes", "path": "paths", "region": "regions"}
_IDS |= {"counter": "counter_names", "metric": "metric_names"}
_NUMBERS_IN_METADATA = ("wall_time_ns", "num_nodes")
_UNKNOWN_IF_NEGATIVE = (
    *("exit_status", "signal", "start_ns", "end_ns", "cpu_time_ns", "peak_rss_bytes"),
    *("startup_ns", "main_cpu_ns", "cpu_wait_ns", "node_cpus", "numa_nodes"),
)

# h5py reports damage as any of these, by where it meets it.
READ_ERRORS: tuple[type[Exception], ...]
READ_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, MemoryError)
READ_ERRORS += (AttributeError, IndexError)


def plain(value: Any) -> Any:
    """A value of the file as a Python object."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, np.ndarray) and value.ndim and value.dtype.kind in "SO":
        return list(map(plain, value))
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def columns_of(rows: Rows) -> tuple[str, ...]:
    return rows.dtype.names or ()


def attributes_of(item: h5py.HLObject) -> dict[str, Any]:
    return {key: plain(value) for key, value in item.attrs.items()}


def described(rows: Rows) -> list[dict[str, Any]]:
    return [dict(zip(columns_of(rows), map(plain, row), strict=True)) for row in rows.tolist()]


def split(rows: Rows, keys: Rows) -> Iterator[tuple[int, Rows]]:
    """Groups rows by their keys, in the order of the keys."""
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(rows[order], starts[1:]), strict=False)


def started_ns(metadata: dict[str, Any]) -> int | None:
    """When the run started, from the Unix epoch."""
    if CONVERTED not in metadata:
        return metadata.get("start_time_ns")
    try:
        return round(datetime.fromisoformat(metadata["timestamp"]).timestamp() * 1e9)
    except (KeyError, TypeError, ValueError):
        return None


def checked(rows: Rows, table: str, least: int = 0, **limits: int) -> Rows:
    """Returns the rows, if each of these columns holds row numbers below its limit."""
    for column, limit in limits.items():
        ids = np.ascontiguousarray(rows[column])  # so that the wide rows are gone through once
        if len(ids) and (ids.min() < least or ids.max() >= limit):
            raise ValueError(f"/{table} refers to a {column} that does not exist")
    return rows


class Tables:
    """One attribute per table of the file."""

    regions: Rows
    paths: Rows
    rank_info: Rows
    lanes: Rows
    stats: Rows
    counter_names: Rows
    metric_names: Rows
    counters: Rows
    metrics: Rows
    notes: Rows
    mpi_stats: Rows

    def __init__(self, source: Source) -> None:
        with opened(source) as h5:
            check_format(h5, source.path)
            self.writer = plain(h5.attrs.get("writer"))
            self.metadata = attributes_of(h5["metadata"])
            for key in _NUMBERS_IN_METADATA:
                if not isinstance(self.metadata.get(key, 0), int | float):
                    raise ValueError(f"{key} in /metadata is no number")
            for name, columns in _COLUMNS.items():
                is_absent = name == "mpi_stats" and name not in h5
                rows = _no_rows(columns) if is_absent else _table(h5, name, columns)
                setattr(self, name, rows[()])
            events = _table(h5, "events", _EVENT_COLUMNS)
            self.event_type = events.dtype
            if len(h5.get("messages", ())):
                _table(h5, "messages", _MESSAGE_COLUMNS.split())
            self._check_references(len(events))
            self.descriptions = read_descriptions(h5)
            stored = {name: it for name, it in h5.items() if isinstance(it, h5py.Dataset)}
            self.sizes = {name: len(table) for name, table in stored.items()}
            self.timelines = [name for name, it in stored.items() if self._is_timeline(name, it)]
        self.source = source
        self.origin_ns: int = self.metadata.get("clock_origin_ns", 0)
        self.is_summary = False
        self._rank_events: dict[int, tuple[int, Rows]] = {}
        self._by_path: dict[int, tuple[Rows, Rows]] = {}

    def _is_timeline(self, name: str, table: h5py.Dataset) -> bool:
        if description := self.descriptions.get(name):
            return description.kind != "totals"
        return name not in _COLUMNS and "start_ns" in columns_of(table)

    def _limits(self, columns: Collection[str]) -> dict[str, int]:
        return {column: len(getattr(self, _IDS[column])) for column in columns if column in _IDS}

    def _check_references(self, event_count: int) -> None:
        for name, columns in _COLUMNS.items():
            if name != "notes":  # whose rank may be -1, and is only shown
                checked(getattr(self, name), name, **self._limits(columns))
        parents = self.paths["parent"]
        if ((parents < -1) | (parents >= np.arange(len(parents)))).any():
            raise ValueError("/paths is not a tree")
        first, count = (self.lanes[name].astype(float) for name in ("first_event", "event_count"))
        if ((first < 0) | (count < 0) | (first + count > event_count)).any():
            raise ValueError("/lanes refers to a row that /events lacks")

    @cached_property
    def names(self) -> list[str]:
        """By region."""
        return [plain(name) for name in self.regions["name"]]

    @cached_property
    def described_regions(self) -> list[dict[str, Any]]:
        return described(self.regions)

    @cached_property
    def is_mpi(self) -> Rows:
        """By region."""
        return np.array(["mpi" in plain(tags).split(",") for tags in self.regions["tags"]], bool)

    @cached_property
    def categories(self) -> Rows:
        """By region: `work`, or a kind of waiting. An older file has only the tag `mpi`."""
        is_io = np.array([name.startswith("MPI_File_") for name in self.names], bool)
        by_tag = np.where(self.is_mpi, np.where(is_io, "io", "mpi"), "work")
        if "category" not in columns_of(self.regions):
            return by_tag
        stored = np.array([plain(word) for word in self.regions["category"]], str)
        return np.where(stored == "", by_tag, stored)

    def open_ns(self, stats: Any) -> Rows:
        """By row of /stats: how long its open call lasted, until the rank was last heard from."""
        lasted = self.rank_info["end_ns"][stats["rank"]] - stats["open_since_ns"]
        known: Rows = np.maximum(lasted, 0) * (stats["open_calls"] > 0)
        return known

    def forget_timeline(self) -> None:
        self.is_summary = True
        self.lanes["event_count"] = 0
        self.sizes |= dict.fromkeys(self.timelines, 0)

    def optional(self, name: str, *columns: str) -> Rows:
        """Reads a table that has no rows in some profiles, or is absent. It must have `columns`."""
        if not self.sizes.get(name):
            return _no_rows(columns)
        with opened(self.source) as h5:
            rows: Rows = _table(h5, name, columns)[()]
            checked(rows, name, -1, **self._limits({"lane", "path"} & {*columns}))
            return checked(rows, name, **self._limits({"rank"} & {*columns}))

    def records(self, name: str, *columns: str) -> list[dict[str, Any]]:
        """Such a table as dicts."""
        return described(self.optional(name, *columns))

    def lane_events(self, lane: int) -> Rows:
        """In the order in which they ended. Its whole rank is read, once."""
        rank, first, count = self.lanes[["rank", "first_event", "event_count"]][lane].tolist()
        if rank not in self._rank_events:
            self._rank_events[rank] = self._read_events(self.lanes[self.lanes["rank"] == rank])
        offset, events = self._rank_events[rank]
        return events[first - offset : first - offset + count]

    def event_rows(self, lane: int, path: int) -> Rows:
        """Which of lane_events() are the calls of one path."""
        if lane not in self._by_path:
            paths = self.lane_events(lane)["path"]
            order = np.argsort(paths, kind="stable")
            self._by_path[lane] = order, paths[order]
        order, paths = self._by_path[lane]
        return order[slice(*np.searchsorted(paths, np.array([path, path + 1], paths.dtype)))]

    def events(self, lane: int, path: int) -> Rows:
        """The calls of one path on one lane, in order."""
        chosen: Rows = self.lane_events(lane)[self.event_rows(lane, path)]
        return chosen

    def require_events(self) -> None:
        if self.is_summary:
            raise EventDataUnavailableError(
                "read_h5_summary() leaves out the single calls; use read_h5()"
            )

    def _read_events(self, lanes: Rows) -> tuple[int, Rows]:
        """The row at which these lanes begin, and the rows from there to their end."""
        lanes = lanes[lanes["event_count"] > 0]
        if not len(lanes):
            return 0, np.zeros(0, self.event_type)
        first, end = lanes["first_event"].min(), (lanes["first_event"] + lanes["event_count"]).max()
        try:
            with self.source.open() as stream, h5py.File(stream) as h5:
                events: Rows = h5["events"][first:end]
        except READ_ERRORS as error:
            raise EventDataUnavailableError(
                f"cannot read the timeline of {self.source.path}: {error}"
            ) from None
        if events["path"].min() < 0 or events["path"].max() >= len(self.paths):
            raise CorruptProfileError(
                f"{self.source.path} is damaged: /events refers to a row that /paths lacks"
            )
        events["start_ns"] += self.origin_ns
        return int(first), events

    def path_names(self, path: int) -> tuple[str, ...]:
        names = []
        while path >= 0:
            names.append(self.names[self.paths["region"][path]])
            path = self.paths["parent"][path]
        return tuple(reversed(names))

    def lane_name(self, lane: int) -> str:
        row = self.lanes[lane]
        if (kind := plain(row["kind"])) == "main":
            return "main"
        name = plain(row["name"]) if "name" in row.dtype.names else ""
        return f"{kind} {name} ({lane})" if name else f"{kind} {lane}"

    def describe_ranks(self) -> list[dict[str, Any]]:
        return [
            {"rank": rank}
            | info
            | {key: None for key in _UNKNOWN_IF_NEGATIVE if info.get(key) == -1}
            for rank, info in enumerate(described(self.rank_info))
        ]

    def describe_notes(self) -> dict[str, list[int]]:
        notes: dict[str, set[int]] = {}
        for rank, text in self.notes[["rank", "text"]].tolist():
            notes.setdefault(plain(text), set()).add(rank)
        return {text: sorted(ranks - {-1}) for text, ranks in notes.items()}


@contextmanager
def damage_reported(path: str) -> Iterator[None]:
    try:
        yield
    except CorruptProfileError:
        raise
    except READ_ERRORS as error:
        raise CorruptProfileError(f"{path} is damaged, or is not an HDF5 file: {error}") from None


@contextmanager
def opened(source: Source) -> Iterator[h5py.File]:
    """Damage that is met while it is open is a CorruptProfileError."""
    with source.open() as stream, damage_reported(source.path), h5py.File(stream) as h5:
        yield h5


def check_format(h5: h5py.File, path: str) -> None:
    if plain(h5.attrs.get("format")) != "scope-profiler":
        raise CorruptProfileError(f"{path} is an HDF5 file, but not a profile")
    if (version := plain(h5.attrs["format_version"])) > FORMAT_VERSION:
        raise CorruptProfileError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "use a newer scope-profiler"
        )


def _no_rows(columns: Sequence[str]) -> Rows:
    return np.zeros(0, [(column, "i8") for column in columns])


def _table(h5: h5py.File, name: str, columns: Sequence[str]) -> h5py.Dataset:
    table = h5.get(name)
    if not isinstance(table, h5py.Dataset) or table.ndim != 1:
        raise ValueError(f"the table /{name} is missing")
    for column in columns:
        if column not in columns_of(table):
            raise ValueError(f"/{name} has no column {column}")
    return table


def read_descriptions(h5: h5py.File) -> dict[str, Description]:
    """Of the tables that describe themselves."""
    return {
        name: Description.of(name, _table(h5, name, ["rank"]).dtype.names, attributes_of(table))
        for name, table in h5.items()
        if "meanings" in table.attrs and isinstance(table, h5py.Dataset)
    }


def read_header(source: Source, keys: Sequence[str]) -> tuple[dict[str, Any], Rows]:
    """Only these keys of the metadata, and how each rank ended."""
    with opened(source) as h5:
        check_format(h5, source.path)
        attributes = h5["metadata"].attrs
        metadata = {key: plain(attributes[key]) for key in keys if key in attributes}
        return metadata, _table(h5, "rank_info", ["status", "exit_status"])[()]
