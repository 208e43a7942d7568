"""The tables of a profile, checked, and in memory but for its events."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import h5py
import numpy as np
from numpy.typing import NDArray

from .._errors import CorruptProfileError, EventDataUnavailableError

if TYPE_CHECKING:
    from .._sources import Source

Rows: TypeAlias = NDArray[Any]

FORMAT_VERSION = 1

# The columns that we rely on. One that holds row numbers of another table names that table.
_VALUE_COLUMNS = {"rank": "rank_info", "lane": "lanes", "path": "paths"}
_COLUMNS: dict[str, dict[str, str | None]] = {
    "regions": dict.fromkeys(("name", "tags", "file", "line")),
    "paths": {"parent": None, "region": "regions"},
    "rank_info": dict.fromkeys(("status", "host", "cpus")),
    "lanes": {"rank": "rank_info", **dict.fromkeys(("kind", "first_event", "event_count"))},
    "stats": {
        **_VALUE_COLUMNS,
        **dict.fromkeys(("calls", "open_calls", "total_ns", "self_ns", "min_ns", "max_ns")),
        "open_since_ns": None,
    },
    "counter_names": {"name": None, "scope": None},
    "metric_names": {"name": None, "scope": None},
    "counters": {**_VALUE_COLUMNS, "counter": "counter_names", "value": None},
    "metrics": {**_VALUE_COLUMNS, "metric": "metric_names", "value": None},
    "notes": {"rank": None, "text": None},
    "mpi_stats": {
        **_VALUE_COLUMNS,
        **dict.fromkeys(("sent_messages", "sent_bytes", "received_messages", "received_bytes")),
    },
}
_EMPTY_IF_ABSENT = ("mpi_stats",)
_UNKNOWN_IF_NEGATIVE: tuple[str, ...] = (
    "exit_status",
    "start_ns",
    "end_ns",
    "cpu_time_ns",
    "peak_rss_bytes",
)
_UNKNOWN_IF_NEGATIVE += ("startup_ns", "main_cpu_ns", "cpu_wait_ns", "node_cpus", "numa_nodes")

# h5py reports damage as any of these, by where it meets it.
_READ_ERRORS = (OSError, KeyError, ValueError, TypeError, RuntimeError, OverflowError, MemoryError)


def plain(value: Any) -> Any:
    """A value of the file as a Python object."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


@dataclass
class _Timeline:
    """Where one lane's events are, and what to add to their paths and instants."""

    source: Source
    first: int
    count: int
    path_offset: int = 0
    delay_ns: int = 0


@dataclass
class Offsets:
    """What to add to the ids and instants of one checkpoint."""

    lane: int = 0
    path: int = 0
    delay_ns: int = 0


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
        with source.open() as stream, damage_reported(source.path), h5py.File(stream) as h5:
            _check_format(h5, source.path)
            self.metadata = {key: plain(value) for key, value in h5["metadata"].attrs.items()}
            for name, columns in _COLUMNS.items():
                if name in _EMPTY_IF_ABSENT and name not in h5:
                    setattr(self, name, np.zeros(0, [(column, "i8") for column in columns]))
                else:
                    setattr(self, name, _table(h5, name, list(columns))[()])
            self._check_references(len(_table(h5, "events", ["start_ns", "duration_ns", "path"])))
        self.sources = [source]
        self.offsets = [Offsets()]
        extents = self.lanes[["first_event", "event_count"]].tolist()
        self._timelines = [_Timeline(source, first, count) for first, count in extents]
        self._events: dict[int, tuple[Rows, Rows]] = {}

    def _check_references(self, event_count: int) -> None:
        for name, columns in _COLUMNS.items():
            for column, target in columns.items():
                ids = getattr(self, name)[column]
                if target and ((ids < 0) | (ids >= len(getattr(self, target)))).any():
                    raise ValueError(f"/{name} refers to a row that /{target} lacks")
        parents = self.paths["parent"]
        if ((parents < -1) | (parents >= np.arange(len(parents)))).any():
            raise ValueError("/paths is not a tree")
        first, count = (self.lanes[name].astype(float) for name in ("first_event", "event_count"))
        if ((first < 0) | (count < 0) | (first + count > event_count)).any():
            raise ValueError("/lanes refers to a row that /events lacks")

    def extend(self, later: Tables) -> None:
        """Adds a later checkpoint of the same run. Its lanes and paths stay apart."""
        sizes = {name: len(getattr(self, name)) for name in _COLUMNS} | {"rank_info": 0}
        delay_ns = later.metadata["start_time_ns"] - self.metadata["start_time_ns"]
        is_peak = self.counter_names["name"] == b"PEAK_RSS"  # the later peak covers the earlier
        self.counters = self.counters[~is_peak[self.counters["counter"]]]
        later.paths["parent"][later.paths["parent"] >= 0] += sizes["paths"]
        for name, columns in _COLUMNS.items():
            rows = getattr(later, name)
            for column, target in columns.items():
                if target:
                    rows[column] += sizes[target]
            if name != "rank_info":
                setattr(self, name, np.concatenate([getattr(self, name), rows]))
        for column in ("dropped_events", "dropped_messages", "unmatched_ends", "overflow_calls"):
            later.rank_info[column] += self.rank_info[column]
        later.rank_info["start_ns"] = self.rank_info["start_ns"]
        later.rank_info["end_ns"][later.rank_info["end_ns"] >= 0] += delay_ns
        self.rank_info = later.rank_info
        for timeline in later._timelines:
            timeline.path_offset, timeline.delay_ns = sizes["paths"], delay_ns
        self._timelines += later._timelines
        self.sources += later.sources
        self.offsets.append(Offsets(sizes["lanes"], sizes["paths"], delay_ns))
        self.metadata["wall_time_ns"] = delay_ns + later.metadata["wall_time_ns"]

    def events(self, lane: int, path: int) -> Rows:
        """The calls of one path on one lane, in order."""
        if lane not in self._events:
            events = self._read_events(self._timelines[lane])
            events = events[np.argsort(events["path"], kind="stable")]
            self._events[lane] = events, np.searchsorted(events["path"], range(len(self.paths) + 1))
        events, bounds = self._events[lane]
        return events[bounds[path] : bounds[path + 1]]

    @staticmethod
    def _read_events(timeline: _Timeline) -> Rows:
        try:
            with timeline.source.open() as stream, h5py.File(stream) as h5:
                events: Rows = h5["events"][timeline.first : timeline.first + timeline.count]
        except _READ_ERRORS as error:
            raise EventDataUnavailableError(
                f"cannot read the timeline of {timeline.source.path}: {error}"
            ) from None
        events["path"] += timeline.path_offset
        events["start_ns"] += timeline.delay_ns
        return events

    def path_names(self, path: int) -> tuple[str, ...]:
        names = []
        while path >= 0:
            names.append(plain(self.regions["name"][self.paths["region"][path]]))
            path = self.paths["parent"][path]
        return tuple(reversed(names))

    def describe_region(self, path: int) -> dict[str, Any]:
        row = self.regions[self.paths["region"][path]]
        return {name: plain(row[name]) for name in row.dtype.names}

    def describe_ranks(self) -> list[dict[str, Any]]:
        ranks = []
        for rank, row in enumerate(self.rank_info):
            info = {"rank": rank} | {name: plain(row[name]) for name in row.dtype.names}
            ranks.append(info | {key: None for key in _UNKNOWN_IF_NEGATIVE if info.get(key) == -1})
        return ranks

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
    except _READ_ERRORS as error:
        raise CorruptProfileError(f"{path} is damaged, or is not an HDF5 file: {error}") from None


def _check_format(h5: h5py.File, path: str) -> None:
    if plain(h5.attrs.get("format")) != "scope-profiler":
        raise CorruptProfileError(f"{path} is an HDF5 file, but not a profile in our format")
    if (version := plain(h5.attrs["format_version"])) > FORMAT_VERSION:
        raise CorruptProfileError(
            f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}; "
            "use a newer scope-profiler"
        )


def _table(h5: h5py.File, name: str, columns: list[str]) -> h5py.Dataset:
    table = h5.get(name)
    if not isinstance(table, h5py.Dataset) or table.ndim != 1:
        raise ValueError(f"the table /{name} is missing")
    for column in columns:
        if column not in (table.dtype.names or ()):
            raise ValueError(f"/{name} has no column {column}")
    return table


def read_header(source: Source, keys: Sequence[str]) -> tuple[dict[str, Any], Rows]:
    """Only these keys of the metadata, and how each rank ended."""
    with source.open() as stream, damage_reported(source.path), h5py.File(stream) as h5:
        _check_format(h5, source.path)
        attributes = h5["metadata"].attrs
        metadata = {key: plain(attributes[key]) for key in keys if key in attributes}
        return metadata, _table(h5, "rank_info", ["status", "exit_status"])[()]


def read_tables(sources: Sequence[Source]) -> Tables:
    """Reads one file, or the checkpoints of one run in their order."""
    tables = Tables(sources[0])
    for source in sources[1:]:
        tables.extend(Tables(source))
    return tables
