"""The statistics and metadata of one or several runs, as text, as plain data or as a report."""

from __future__ import annotations

import os

from ..base.filters import as_patterns, as_ranks, as_tuple
from ..base.optional import reading
from ..results.files import load
from ..results.profile import ProfilingResults
from ..results.regions import MPIRegion

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from pathlib import Path
    from typing import Any, TextIO

    from ..base.filters import Patterns, Ranks
    from ..model.view import View
    from ..results.labels import Runs
    from ..results.profile import FilePath
    from ..results.statistics import Statistics

_DURATIONS = ("average", "min", "max", "first", "last", "std", "total")
_LONGEST_VALUE = 100


def _describe(run: View) -> dict[str, Any]:
    path = run.file_path and os.path.abspath(run.file_path)
    return {"file_path": path, "num_ranks": len(run.has_rank)}


def collect_file_metadata(profiling_data: Runs) -> dict[str, Any]:
    from ..results.labels import root_runs

    runs = root_runs(profiling_data)
    return {"files": [_describe(run.view) | {"metadata": dict(run.metadata)} for run in runs]}


def _statistics(region: Statistics, is_brief: bool = False) -> dict[str, Any]:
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
    from ..results.labels import labels_of, root_runs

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
        import json

        from ..base.output_files import refuse_inputs, replacing

        inputs = (file["file_path"] for file in statistics["files"])
        with replacing(refuse_inputs(os.fsdecode(filepath), inputs)) as file:
            file.write(json.dumps(statistics, indent=2, default=list).encode() + b"\n")
    return statistics


def inspect_file(
    file_path: FilePath,
    include: Patterns = None,
    exclude: Patterns = None,
    ranks: Ranks = None,
    sort: str = "start",
    show_metadata: bool = True,
    show_regions: bool = True,
    full: bool = False,
    source: str | Iterable[str] | None = None,
    columns: Iterable[str] | None = None,
    percentage_mode: str = "coverage",
    stream: TextIO | None = None,
) -> None:
    """Prints the metadata, uncut if `full`; the regions; and the code of those in `source`."""
    from ..base.terminal import printable

    results = load(file_path)
    for key, value in sorted(results.metadata.items()) if show_metadata else ():
        text = str(value)
        is_cut = not full and len(text) > _LONGEST_VALUE
        print(printable(f"{key}: {text[:_LONGEST_VALUE] + '...' if is_cut else text}"), file=stream)
    if show_regions:
        options: dict[str, Any] = {"columns": columns, "percentage_mode": percentage_mode}
        results.print_summary(include, exclude, ranks, sort, stream=stream, **options)
    for name in as_tuple(source):
        region = results[name]
        place = f"{region.source_file}:{region.source_lineno}" if region.has_source else "no source"
        for line in ("", f"{name}: {place}", *(region.source_text or "").expandtabs().splitlines()):
            print(printable(line), file=stream)


def create_html_report(
    profiling_data: ProfilingResults | FilePath | Iterable[ProfilingResults | FilePath],
    filepath: FilePath = "report.html",
    *,
    include: Patterns = None,
    exclude: Patterns = None,
    ranks: Ranks = None,
    sort: str = "start",
    columns: str | Iterable[str] | None = None,
    charts_cdn: bool = False,
    include_charts: bool = True,
    individual_reports: bool = True,
    scaling: str = "both",
    speedup_x: str = "auto",
    start_time: float | None = None,
    end_time: float | None = None,
    timeline: bool | None = None,
    peak_flops: float | None = None,
    peak_bandwidth: float | None = None,
    files: str | Iterable[str] | None = None,
    exclude_files: str | Iterable[str] | None = None,
    threshold: float = 1.0,
) -> Path:
    """Writes what `scope-profiler report` does, of results or files. Only rank 0 writes."""
    from pathlib import Path

    is_one = isinstance(profiling_data, ProfilingResults | str | os.PathLike)
    given: Any = [profiling_data] if is_one else profiling_data
    runs = [run if isinstance(run, ProfilingResults) else load(run) for run in given]
    roots = [run for run in runs if run.is_root]
    if runs and not roots:
        return Path(filepath)
    with reading():
        from ..render.report import Options, write_report

    options = Options(
        include=as_patterns(include),
        exclude=as_patterns(exclude),
        ranks=as_ranks(ranks),
        sort=sort,
        columns=as_patterns(columns.split(",") if isinstance(columns, str) else columns),
        include_charts=include_charts,
        charts_cdn=charts_cdn,
        individual_reports=individual_reports,
        scaling=scaling,
        speedup_x=speedup_x,
        start_time=start_time,
        end_time=end_time,
        timeline=timeline,
        peak_flops=peak_flops,
        peak_bandwidth=peak_bandwidth,
        files=as_patterns(files),
        exclude_files=as_patterns(exclude_files),
        threshold=threshold,
    )
    return Path(write_report(roots, os.fsdecode(filepath), options)[0])
