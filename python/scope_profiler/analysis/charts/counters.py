"""The counts and metrics of each region, over the chosen ranks."""

from __future__ import annotations

import json
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from ...base.errors import NoDataError
from ...format.tables import CONVERTED, Rows, plain
from ...measurements.counters.data import counters as counters_of
from ...model.arrays import optional_column
from ...model.view import View
from .regions import largest, regions_of

_RESOURCES = "RESOURCES"  # what every rank's root region has


@dataclass(frozen=True)
class CounterMetrics:
    """`metrics` and `counts` have, by name, a value for each region, or NaN.

    Counts are sums over the ranks. A metric is its formula on those, with the longest rank's time.
    """

    rows: list[int]  # of the view's regions
    regions: list[str]
    metrics: dict[str, Rows]
    counts: dict[str, Rows]
    notes: list[str]


Measured = tuple[dict[str, float], dict[str, float]]  # metrics and counts


def _columns(rows: list[dict[str, float]]) -> dict[str, Rows]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, np.nan) for row in rows], float) for name in names}


def _converted(view: View) -> dict[str, Measured]:
    """The pure-Python package keeps no formulas: rates and volumes add, and the rest is a mean."""
    parts: dict[tuple[str, int, str], list[float]] = {}
    for row in view.tables.records("region_counters", "rank", "name", "record"):
        record = json.loads(row["record"]) if row["rank"] in view.ranks else {}
        for kind, word in enumerate(("metric", "event")):
            named = zip(record.get(f"{word}_names", ()), record.get(f"{word}s", ()), strict=False)
            for name, values in named:
                parts.setdefault((row["name"], kind, name), []).extend(np.array(values, float).flat)
        for name, value in record.get("values", {}).items():
            parts.setdefault((row["name"], 1, name), []).append(value)
    measured: dict[str, Measured] = {}
    for (tag, kind, name), values in parts.items():
        adds = kind == 1 or any(unit in name for unit in ("/s]", "Bytes]", "[J]", "[W]"))
        if finite := [value for value in values if np.isfinite(value)]:
            value = sum(finite) if adds else fmean(finite)
            measured.setdefault(tag, ({}, {}))[kind][name] = value
    return measured


def _counted_regions(view: View) -> set[int]:
    tables = view.tables
    names, rows = tables.counter_names, tables.counters
    rows = rows[(optional_column(names, "group", b"") != _RESOURCES.encode())[rows["counter"]]]
    paths = rows["path"][view.has_rank[rows["rank"]]]
    return set(view.regions.row_of_path[np.flatnonzero(np.bincount(paths))].tolist())


def _measure(view: View, region: int) -> Measured:
    rows, counters = view.regions.outermost_rows(region), counters_of(view)
    hidden = {part.name for part in counters.sums(rows) if part.group[1] == _RESOURCES}
    counts = {name: value for name, value in counters.counts(rows).items() if name not in hidden}
    return counters.metrics(rows), counts


def counter_metrics(view: View, max_regions: int = 30) -> CounterMetrics:
    tables = view.tables
    old = _converted(view) if CONVERTED in tables.metadata else {}
    counted = _counted_regions(view)
    among = [
        row for row, name in enumerate(regions_of(view).names) if row in counted or name in old
    ]
    if not among:
        raise NoDataError(f"{view.label} has no counters here; record them with --group")
    regions, notes = largest(view, max_regions, among)
    names = [view.regions.names[region] for region in regions]
    measured = [old.get(view.regions.names[r]) or _measure(view, r) for r in regions]
    groups = dict.fromkeys(map(plain, optional_column(tables.metric_names, "group", b"")))
    if len(groups) > 1:
        notes.append(f"The ranks counted {', '.join(groups)}: a value covers those of its group.")
    if view.regions.open_calls.any():
        notes.append("Calls that never ended have no counts.")
    metrics, counts = (_columns(list(kind)) for kind in zip(*measured, strict=True))
    return CounterMetrics(regions, names, metrics, counts, notes)
