"""The statistics and metadata of one or several runs, as plain data."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from ..base.filters import Patterns, Ranks, as_ranks
from ..base.output_files import refuse_inputs, replacing
from ..results.labels import Runs, labels_of, root_runs
from ..results.regions import MPIRegion, Region

if TYPE_CHECKING:
    from ..model.view import View
    from ..results.profile import FilePath

_DURATIONS = ("average", "min", "max", "first", "last", "std", "total")


def _describe(run: View) -> dict[str, Any]:
    path = run.file_path and os.path.abspath(run.file_path)
    return {"file_path": path, "num_ranks": len(run.has_rank)}


def collect_file_metadata(profiling_data: Runs) -> dict[str, Any]:
    runs = root_runs(profiling_data)
    return {"files": [_describe(run.view) | {"metadata": dict(run.metadata)} for run in runs]}


def _statistics(region: MPIRegion | Region, is_brief: bool = False) -> dict[str, Any]:
    skipped = ("first", "last", "std") if is_brief else ()
    seconds = {
        f"{kind}_duration_seconds": None if kind in skipped else getattr(region, f"{kind}_duration")
        for kind in _DURATIONS
    }
    return {"count": region.num_calls} | seconds


def run_statistics(view: View, label: str, is_brief: bool = False) -> dict[str, Any]:
    """One of the `files`. If brief, it lacks the ranks and all that needs the timeline."""
    statistics = {}
    for region in (MPIRegion(view.regions, row) for row in range(len(view.regions))):
        parts = {} if is_brief else region.regions
        per_rank = {str(rank): _statistics(part) for rank, part in parts.items()}
        statistics[region.name] = _statistics(region, is_brief) | {"per_rank": per_rank}
    about = {"label": label, **_describe(view), "total_time_seconds": view.wall_seconds}
    return about | {"region_statistics": statistics}


def statistics_document(files: list[dict[str, Any]], filters: dict[str, Any]) -> dict[str, Any]:
    names = [file["region_statistics"] for file in files]
    return {
        "units": {"durations": "seconds"},
        "filters": filters,
        "common_regions": sorted(set.intersection(*map(set, names))) if names else [],
        "files": files,
    }


def collect_region_statistics(
    profiling_data: Runs,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    labels: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Each region of each run, pooled and by rank. It reads the timeline."""
    runs, chosen = root_runs(profiling_data), as_ranks(ranks)
    include, exclude = (it if isinstance(it, str | None) else list(it) for it in (include, exclude))
    files = [
        run_statistics(run.view.select(include, exclude, chosen), label)
        for run, label in zip(runs, labels_of(runs, labels), strict=True)
    ]
    filters = {"include": include, "exclude": exclude, "ranks": chosen and sorted(chosen)}
    return statistics_document(files, filters)


def write_region_statistics_json(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    labels: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Writes what collect_region_statistics() gives, and returns it."""
    statistics = collect_region_statistics(profiling_data, ranks, include, exclude, labels)
    if statistics["files"]:
        inputs = (file["file_path"] for file in statistics["files"])
        with replacing(refuse_inputs(os.fsdecode(filepath), inputs)) as file:
            file.write(json.dumps(statistics, indent=2, default=list).encode() + b"\n")
    return statistics
