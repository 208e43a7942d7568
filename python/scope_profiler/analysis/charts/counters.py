"""The counts and metrics of each region, over the chosen ranks."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.errors import NoDataError
from ...format.tables import CONVERTED, Rows, plain
from .selection import ChartSelection

_RESOURCES = "RESOURCES"  # what every rank's root region has


@dataclass(frozen=True)
class CounterMetrics:
    """`metrics` and `counts` have, by name, a value for each region, or NaN.

    Counts are sums over the ranks. A metric is its formula on those, with the longest rank's time.
    """

    region_ids: list[int]
    regions: list[str]
    metrics: dict[str, Rows]
    counts: dict[str, Rows]
    notes: list[str]


Measured = tuple[dict[str, float], dict[str, float]]  # metrics and counts


def _columns(rows: list[dict[str, float]]) -> dict[str, Rows]:
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: np.array([row.get(name, np.nan) for row in rows], float) for name in names}


def _converted(selection: ChartSelection) -> dict[str, Measured]:
    """The pure-Python package keeps no formulas: rates and volumes add, and the rest is a mean."""
    results, parts = selection.results, {}  # type: ignore[var-annotated]
    ranks = set(selection.ranks.tolist())
    for rank, regions in results.get_likwid_regions().items():
        for tag, region in regions.items() if rank in ranks else ():
            for kind, (names, table) in enumerate(
                [(region.metric_names, region.metrics), (region.event_names, region.events)]
            ):
                for name, values in zip(names, table, strict=False):
                    parts.setdefault((tag, kind, name), []).extend(values)
    for rank, totals in results.get_perf_events().items():
        for tag, total in totals.items() if rank in ranks else ():
            for name, value in total.values.items():
                parts.setdefault((tag, 1, name), []).append(value)
    measured: dict[str, Measured] = {}
    for (tag, kind, name), values in parts.items():
        adds = kind == 1 or any(unit in name for unit in ("/s]", "Bytes]", "[J]", "[W]"))
        if finite := [value for value in values if np.isfinite(value)]:
            measured.setdefault(tag, ({}, {}))[kind][name] = sum(finite) / (adds or len(finite))
    return measured


def _counted_regions(selection: ChartSelection) -> set[int]:
    tables = selection.tables
    names, rows = tables.counter_names, tables.counters
    if "group" in (names.dtype.names or ()):
        rows = rows[(names["group"] != _RESOURCES.encode())[rows["counter"]]]
    paths = rows["path"][selection.column_of[rows["rank"]] >= 0]
    return set(tables.paths["region"][np.flatnonzero(np.bincount(paths))].tolist())


def _measure(selection: ChartSelection, region: int) -> Measured:
    rows, counters = selection.rows_of(region), selection.tree.counters
    hidden = {part.name for part in counters.sums(rows) if part.group[1] == _RESOURCES}
    counts = {name: value for name, value in counters.counts(rows).items() if name not in hidden}
    return counters.shown_metrics(rows), counts


def counter_metrics(selection: ChartSelection, max_regions: int = 30) -> CounterMetrics:
    tables = selection.tables
    old = _converted(selection) if CONVERTED in tables.metadata else {}
    counted = _counted_regions(selection)
    among = [r for r in selection.regions if r in counted or selection.names[r] in old]
    if not among:
        raise NoDataError(f"{selection.label} has no counters here; record them with --group")
    regions, notes = selection.largest(max_regions, among)
    names = [selection.names[region] for region in regions]
    measured = [old.get(selection.names[r]) or _measure(selection, r) for r in regions]
    if "group" in (tables.metric_names.dtype.names or ()):
        groups = dict.fromkeys(map(plain, tables.metric_names["group"]))
        if len(groups) > 1:
            notes.append(
                f"The ranks counted {', '.join(groups)}: a value covers those of its group."
            )
    if len(selection.open_rows):
        notes.append("Calls that never ended have no counts.")
    metrics, counts = (_columns(list(kind)) for kind in zip(*measured, strict=True))
    return CounterMetrics(regions, names, metrics, counts, notes)
