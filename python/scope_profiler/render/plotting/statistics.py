"""region_statistics.json, in time and memory that stay bounded for a large run."""

from __future__ import annotations

from typing import Any

from ...analysis.charts.durations import Durations
from ...analysis.charts.selection import ChartSelection
from ...export.overview import _describe, _region_statistics
from .output import Options, header, write_json
from .runs import Runs
from .scene import records

FILE_NAME = "region_statistics.json"

_MOST_EVENTS = 2_000_000
_MOST_ROWS = 10_000  # of /stats
_LARGE = "A large run: no per_rank, and no first, last or std. Choose fewer ranks for those."


def _from_totals(run: ChartSelection) -> dict[str, Any]:
    bars = Durations(run)
    columns: dict[str, Any] = {
        f"{name}_duration_seconds": bars.values(metric) if metric else None
        for name, metric in (
            *(("average", "avg"), ("min", "min"), ("max", "max")),
            *(("first", ""), ("last", ""), ("std", "")),
        )
    }
    completed = bars.sums(run.completed * run.tree.is_in_total[run.path])
    rows = records(count=bars.calls.astype(int), **columns, total_duration_seconds=completed)
    return {name: row | {"per_rank": {}} for name, row in zip(bars.names, rows, strict=True)}


def _file(run: ChartSelection, options: Options) -> dict[str, Any]:
    lanes, results = run.tables.lanes, run.results
    events = lanes["event_count"][run.column_of[lanes["rank"]] >= 0].sum()
    file = {"label": run.label, **_describe(results), "total_time_seconds": results.total_time}
    if events > _MOST_EVENTS or len(run.stats) > _MOST_ROWS:
        return file | {"note": _LARGE, "region_statistics": _from_totals(run)}
    filters = set(run.ranks.tolist()), options["include"], options["exclude"]
    return file | {"region_statistics": _region_statistics(results, *filters)}


def write_statistics(runs: Runs, options: Options, path: str) -> None:
    """For a small run, it has what collect_region_statistics() gives."""
    files = [_file(run, options) for run in runs]
    common = set.intersection(*(set(file["region_statistics"]) for file in files))
    document = header("region_statistics") | {
        "units": {"durations": "seconds"},
        "filters": {key: options[key] for key in ("include", "exclude", "ranks")},
        "common_regions": sorted(common),
        "files": files,
    }
    write_json(document, path)
