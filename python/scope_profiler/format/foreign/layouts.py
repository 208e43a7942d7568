"""Reads that package's HDF5 schemas 1 to 3 into the shape of its JSON profile."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import h5py
import numpy as np

from ...base.errors import CorruptProfileError
from ..tables import Rows, attributes_of, plain

Record = dict[str, Any]

_SCHEMA = "scope_profiler_schema"
_NEWEST_SCHEMA = 3
_PER_CALL = ("gpu_durations", "thread_ids", "task_ids", "await_ns")
_SOURCE = {
    "source_file": "source_files",
    "source_lineno": "source_lines",
    "source_text": "source_texts",
}
_AGGREGATES = ("count", "total", "minimum", "maximum", "exclusive")


def _rank_groups(h5: h5py.File) -> list[tuple[int, h5py.Group]]:
    return sorted((int(name[4:]), h5[name]) for name in h5 if re.fullmatch("rank[0-9]+", name))


def is_foreign(h5: h5py.File) -> bool:
    if "format" in h5.attrs:
        return False
    has_version = "metadata" in h5 and "scope_profiler_version" in h5["metadata"].attrs
    return _SCHEMA in h5.attrs or bool(_rank_groups(h5)) or (has_version and "stats" not in h5)


def _record(group: h5py.Group) -> Record:
    tables = {name: item for name, item in group.items() if isinstance(item, h5py.Dataset)}
    return attributes_of(group) | {name: plain(_whole(table)) for name, table in tables.items()}


def _whole(table: h5py.Dataset) -> Rows:
    filters = table.id.get_create_plist()
    for index in range(filters.get_nfilters()):
        with suppress(ImportError):
            if not h5py.h5z.filter_avail(filters.get_filter(index)[0]):
                import hdf5plugin  # noqa: F401 (importing it adds its filters)
        if not h5py.h5z.filter_avail(filters.get_filter(index)[0]):
            raise CorruptProfileError(f"{table.name} is compressed in a way that needs hdf5plugin")
    rows: Rows = table[()]
    return rows


def _grouped_regions(rank: int, group: h5py.Group, prefix: str = "") -> Iterator[Record]:
    """Schema 1. A `/` in a name has nested the groups."""
    for name, item in group.items():
        if not isinstance(item, h5py.Group):
            continue
        if isinstance(item.get("start_times"), h5py.Dataset):
            times = {f"{key}_ns": _whole(item[key]) for key in ("start_times", "end_times")}
            optional = {key: _whole(item[key]) for key in _PER_CALL if key in item}
            yield attributes_of(item) | {"name": prefix + name, "rank": rank} | times | optional
        yield from _grouped_regions(rank, item, f"{prefix}{name}/")


def _indexed_regions(h5: h5py.File, index: Record) -> list[Record]:
    """Schemas 2 and 3: what names each row of the index."""
    names = plain(_whole(h5["region_table/names"]))
    if not all(0 <= id < len(names) for id in index["region_ids"]):
        raise ValueError("/rank_region_index refers to a name that /region_table lacks")
    pairs = zip(index["region_ids"], index["ranks"], strict=True)
    regions = [{"name": names[id], "rank": rank} for id, rank in pairs]
    for key, column in (_SOURCE | {"tags": "tags", "event_metadata": "event_metadata"}).items():
        for region, value in zip(regions, index.get(column, ()), strict=False):
            region[key] = value if key in _SOURCE else json.loads(value or "[]")
    return regions


def _add_calls(regions: list[Record], index: Record, events: h5py.Group) -> None:
    is_delta = "start_deltas" in events
    keys = ("start_deltas", "durations") if is_delta else ("start_times", "end_times")
    starts, ends = (_whole(events[key]).astype(np.int64) for key in keys)
    optional = {key: _whole(events[key]) for key in _PER_CALL if key in events}
    extents = list(zip(index["event_offsets"], index["event_counts"], strict=True))
    reached = 0
    for offset, count in sorted(extent for extent in extents if extent[1]):
        if offset < reached or count < 0 or offset + count > min(len(starts), len(ends)):
            raise ValueError("the rows of /rank_region_index overlap, or go beyond /events")
        reached = offset + count
    for region, (offset, count) in zip(regions, extents, strict=True):
        own = slice(offset, offset + count)
        region["start_times_ns"] = np.cumsum(starts[own]) if is_delta else starts[own]
        region["end_times_ns"] = ends[own] + region["start_times_ns"] * is_delta
        region |= {key: column[own] for key, column in optional.items()}


def _is_aggregate(h5: h5py.File) -> bool:
    return bool(plain(h5.attrs.get("storage_layout")) == "aggregate")


def has_totals(h5: h5py.File) -> bool:
    index = h5.get("rank_region_index", {})
    has_columns = "summary_statistics" in index and "exclusive_totals" in index
    return _is_aggregate(h5) or bool(has_columns and (index["exclusive_totals"][()] >= 0).all())


def _totals(index: Record, h5: h5py.File, with_calls: bool) -> list[Rows] | None:
    """The columns of _AGGREGATES, if the file has no calls or they need not be read."""
    if _is_aggregate(h5):
        return [index[f"aggregate_{key}s"] for key in _AGGREGATES]
    if with_calls or not has_totals(h5):
        return None
    summary = h5["rank_region_index/summary_statistics"][()]
    extremes = (summary[key] for key in _AGGREGATES[1:-1])
    return [index["event_counts"], *extremes, index["exclusive_totals"]]


def _regions(h5: h5py.File, schema: int, with_calls: bool) -> list[Record]:
    if schema == 1:
        groups = [(rank, group.get("regions", {})) for rank, group in _rank_groups(h5)]
        return [region for rank, group in groups for region in _grouped_regions(rank, group)]
    index = _record(h5["rank_region_index"])
    regions = _indexed_regions(h5, index)
    if (totals := _totals(index, h5, with_calls)) is None:
        _add_calls(regions, index, h5["events"])
    else:
        for region, *row in zip(regions, *totals, strict=True):
            region["aggregate"] = dict(zip(_AGGREGATES, row, strict=True))
    return regions


def _rows_by_rank(h5: h5py.File, table: str) -> dict[int, list[Record]]:
    columns = _record(h5[table]) if table in h5 else {}
    found: dict[int, list[Record]] = {}
    for row in zip(*columns.values(), strict=True):
        record = dict(zip(columns, row, strict=True))
        found.setdefault(record["ranks"], []).append(record)
    return found


def _groups_by_rank(h5: h5py.File, path: str) -> dict[int, dict[str, Record]]:
    found: dict[int, dict[str, Record]] = {}
    for rank, group in _rank_groups(h5):
        names: list[str] = []
        if path in group:
            group[path].visit(names.append)
        groups = {name: group[path][name] for name in names}
        found[rank] = {
            n: _record(g) for n, g in groups.items() if isinstance(g, h5py.Group) and g.attrs
        }
    return found


def _side_tables(h5: h5py.File) -> Record:
    lines, likwid, perf = (
        _groups_by_rank(h5, path).items()
        for path in ("line_profile", "likwid/regions", "perf_events")
    )

    def totals(record: Record) -> Record:
        values = dict(zip(record["event_names"], record["values"], strict=True))
        return {"calls": record["calls"], "values": values}

    return {
        "threads": _rows_by_rank(h5, "thread_table"),
        "tasks": _rows_by_rank(h5, "task_table"),
        "line_profile": {
            rank: [own[key] for key in sorted(own, key=lambda key: (len(key), key))]
            for rank, own in lines
        },
        "likwid": {
            rank: {record["tag"]: record for record in own.values()} for rank, own in likwid
        },
        "perf_events": {rank: {name: totals(own[name]) for name in own} for rank, own in perf},
    }


def read(h5: h5py.File, path: str, with_calls: bool) -> Record:
    """Without `with_calls`, the totals that the file has stored stand in for its calls."""
    schema = int(h5.attrs.get(_SCHEMA, 1))
    layout = plain(h5.attrs.get("storage_layout", "columnar"))
    if not 1 <= schema <= _NEWEST_SCHEMA or layout not in ("columnar", "aggregate"):
        raise CorruptProfileError(
            f"{path} has schema {schema} of the pure-Python scope-profiler, with the layout "
            f"{layout!r}; this release reads schemas 1 to {_NEWEST_SCHEMA}, columnar or aggregate"
        )
    try:
        return _side_tables(h5) | {
            "origin": f"HDF5 schema {schema}",
            "metadata": attributes_of(h5["metadata"]) if "metadata" in h5 else {},
            "num_ranks": max((rank + 1 for rank, _ in _rank_groups(h5)), default=0),
            "regions": _regions(h5, schema, with_calls),
        }
    except CorruptProfileError as error:
        raise CorruptProfileError(f"cannot read {path}: {error}") from None
