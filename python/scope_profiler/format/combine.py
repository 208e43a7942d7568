"""One profile from several: the checkpoints of a run, or the results given to merge_results().

It goes by the meanings of columns. A new table is named here only if others refer to its rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from .document import Document, concatenate
from .tables import CONVERTED, Rows, columns_of, started_ns

_INSTANTS = (
    *("instant", "start_ns", "end_ns", "posted_ns", "open_since_ns"),
    *("at_ns", "growth_start_ns", "growth_end_ns"),
)
_LOSSES = ("dropped_events", "dropped_messages", "unmatched_ends", "overflow_calls", "off_ns")
_REFERENCES = {
    "regions": ("region",),
    "paths": ("path", "end_path"),
    "lanes": ("lane",),
    "counter_names": ("counter",),
    "metric_names": ("metric",),
    "communicators": ("communicator",),
    "annotation_texts": ("text",),
    "source_lines": ("source_line",),
    "frames": ("frame",),
    "stacks": ("stack",),
}


def combine(parts: Sequence[Document]) -> Document:
    """Uses the parts up. Their lanes stay apart, and their regions and paths are unified."""
    whole = Document(dict(parts[0].attributes), _on_one_axis(parts))
    whole.metadata["combined_parts"] = len(parts)
    whole.descriptions = {name: it for part in parts for name, it in part.descriptions.items()}
    _keep_last_peak(parts)
    for name in _REFERENCES:
        if having := [part for part in parts if name in part.tables]:
            whole.tables[name] = _unify(name, having)
    whole.tables["rank_info"] = _rank_info([part.tables["rank_info"] for part in parts])
    for name in dict.fromkeys(name for part in parts for name in part.tables):
        if name not in whole.tables:
            whole.tables[name] = concatenate([p.tables[name] for p in parts if name in p.tables])
    _order_by_rank(whole)
    return whole


def _on_one_axis(parts: Sequence[Document]) -> dict[str, Any]:
    """Moves all instants to count from the earliest start. Returns the metadata of the whole."""
    metadata = {key: value for part in parts[::-1] for key, value in part.metadata.items()}
    if all(CONVERTED in part.metadata for part in parts):
        starts = [part.metadata["clock_origin_ns"] for part in parts]
        metadata["clock_origin_ns"] = min(starts)
    else:
        known = [started_ns(part.metadata) for part in parts]
        metadata["start_time_ns"] = min((ns for ns in known if ns is not None), default=0)
        starts = [metadata["start_time_ns"] if ns is None else ns for ns in known]
        for key in (CONVERTED, "clock_origin_ns", "finalize_time_ns"):
            metadata.pop(key, None)
    ends = []
    for part, start in zip(parts, starts, strict=True):
        delay = start - min(starts)
        if "wall_time_ns" in part.metadata:
            ends.append(delay + part.metadata["wall_time_ns"])
        for name, rows in part.tables.items():
            for column in part.columns(name, *_INSTANTS):
                rows[column][rows[column] != -1] += delay
    return metadata | {"wall_time_ns": max(ends, default=None)}


def _keep_last_peak(parts: Sequence[Document]) -> None:
    """Peaks do not add, and a later one covers an earlier."""
    having = [part for part in parts if b"PEAK_RSS" in part.tables["counter_names"]["name"]]
    for part in having[:-1]:
        counters, names = part.tables["counters"], part.tables["counter_names"]["name"]
        part.tables["counters"] = counters[names[counters["counter"]] != b"PEAK_RSS"]


def _renumber(document: Document, table: str, numbers: Rows) -> None:
    for name, rows in document.tables.items():
        for column in document.columns(name, *_REFERENCES[table]):
            if rows.dtype[column].kind == "i":  # elsewhere the same name may be a text
                rows[column] = np.append(numbers, -1)[rows[column]]


def _unify(name: str, parts: Sequence[Document]) -> Rows:
    """One table of names from those of the parts, which then refer to its rows."""
    ids: dict[object, int] = {}
    new_rows = []
    for index, part in enumerate(parts):
        rows = part.tables[name]
        numbers, known = np.zeros(len(rows), int), len(ids)
        for at, row in enumerate(rows):
            if name in ("paths", "stacks") and row["parent"] >= 0:
                row["parent"] = numbers[row["parent"]]
            key = row["name"] if name == "regions" else row.item()
            key = (index, at) if name in ("lanes", "communicators") else key
            numbers[at] = ids.setdefault(key, len(ids))
        distinct, firsts = np.unique(numbers, return_index=True)
        new_rows.append(rows[firsts[distinct >= known]])
        _renumber(part, name, numbers)
    return concatenate(new_rows)


def _rank_info(parts: Sequence[Rows]) -> Rows:
    """The latest word on each rank, with its whole span and all its losses."""
    rows = concatenate(parts)
    ranks = np.concatenate([np.arange(len(part)) for part in parts])
    whole = rows[: max(map(len, parts))].copy()
    for rank in range(len(whole)):
        own = rows[ranks == rank]
        own = own if (is_missing := own["status"] == b"missing").all() else own[~is_missing]
        whole[rank] = own[-1]
        whole["start_ns"][rank], whole["end_ns"][rank] = own["start_ns"].min(), own["end_ns"].max()
        for column in set(_LOSSES) & set(columns_of(own)):
            whole[column][rank] = np.maximum(own[column], 0).sum()
    return whole


def _order_by_rank(whole: Document) -> None:
    tables, lanes = whole.tables, whole.lane_of_events()
    numbers = np.argsort(np.argsort(tables["lanes"]["rank"], kind="stable"))
    _renumber(whole, "lanes", numbers)
    tables["events"] = tables["events"][np.argsort(numbers[lanes], kind="stable")]
    for name, rows in tables.items():
        if "rank" in columns_of(rows):
            tables[name] = rows[np.argsort(rows["rank"], kind="stable")]
    whole.place_events(numbers[lanes])
