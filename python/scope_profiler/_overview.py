"""The statistics and metadata of one or several runs, as text, as plain data or as a report."""

from __future__ import annotations

import os

from ._files import load
from ._optional import reading
from ._regions import as_ranks
from ._results import ProfilingResults

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence
    from pathlib import Path
    from typing import Any, TextIO

    from ._regions import Ranks, _Statistics
    from ._results import FilePath, Patterns

    Runs = ProfilingResults | Iterable[ProfilingResults]

_DURATIONS = ("average", "min", "max", "first", "last", "std", "total")
_LONGEST_VALUE = 100


def _runs(profiling_data: Runs) -> list[ProfilingResults]:
    runs = [profiling_data] if isinstance(profiling_data, ProfilingResults) else profiling_data
    return [run for run in runs if run.is_root]


def _describe(run: ProfilingResults) -> dict[str, Any]:
    path = run.file_path and os.path.abspath(run.file_path)
    return {"file_path": path, "num_ranks": run.num_ranks}


def collect_file_metadata(profiling_data: Runs) -> dict[str, Any]:
    runs = _runs(profiling_data)
    return {"files": [_describe(run) | {"metadata": dict(run.metadata)} for run in runs]}


def _statistics(region: _Statistics) -> dict[str, Any]:
    seconds = {
        f"{kind}_duration_seconds": getattr(region, f"{kind}_duration") for kind in _DURATIONS
    }
    return {"count": region.num_calls} | seconds


def _region_statistics(
    run: ProfilingResults, ranks: set[int] | None, include: Patterns, exclude: Patterns
) -> dict[str, Any]:
    return {
        region.name: _statistics(region)
        | {"per_rank": {str(rank): _statistics(part) for rank, part in region.regions.items()}}
        for whole in run.get_regions(include, exclude)
        if (region := whole._on_ranks(ranks)) is not None
    }


def _folders(paths: Sequence[Path]) -> list[str]:
    """Of each path's folder, the parts in which they differ."""
    parts = [path.absolute().parent.parts for path in paths]
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        while all(own[1:] and own[end] == parts[0][end] for own in parts):
            parts = [own[rest] for own in parts]
    return ["/".join(own) for own in parts]


def run_names(runs: Sequence[ProfilingResults]) -> list[str]:
    """Runs of one name go by their files, or else by their folders. If that fails, names repeat."""
    paths = [run.file_path for run in runs]
    stems = [it.stem.removesuffix(".html").removesuffix(".json") if it else "" for it in paths]
    labels = [str(run.label or stem or "profile") for run, stem in zip(runs, stems, strict=True)]
    if len(set(labels)) < len(runs) and all(paths):
        for names in (stems, _folders([path for path in paths if path])):
            if all(names) and len(set(names)) == len(runs):
                return names
    return labels


def _distinct(labels: Iterable[str]) -> list[str]:
    seen: list[str] = []
    for label in labels:
        candidates = [label, *(f"{label} ({number})" for number in range(2, len(seen) + 2))]
        seen.append(next(candidate for candidate in candidates if candidate not in seen))
    return seen


def collect_region_statistics(
    profiling_data: Runs,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    labels: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Each region of each run, pooled and by rank. It reads the timeline."""
    runs, chosen = _runs(profiling_data), as_ranks(ranks)
    if runs and labels is not None and len(labels) != len(runs):
        raise ValueError(f"there are {len(labels)} labels for {len(runs)} results")
    files: list[dict[str, Any]] = [
        {"label": label, **_describe(run), "total_time_seconds": run.total_time}
        | {"region_statistics": _region_statistics(run, chosen, include, exclude)}
        for run, label in zip(runs, labels or _distinct(run_names(runs)), strict=False)
    ]
    names = [file["region_statistics"] for file in files]
    return {
        "units": {"durations": "seconds"},
        "filters": {"include": include, "exclude": exclude, "ranks": chosen and sorted(chosen)},
        "common_regions": sorted(set.intersection(*map(set, names))) if names else [],
        "files": files,
    }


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

        with reading():
            from ._reader.formats import replacing
        with replacing(os.fsdecode(filepath)) as file:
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
    from ._terminal import printable

    results = load(file_path)
    for key, value in sorted(results.metadata.items()) if show_metadata else ():
        text = str(value)
        is_cut = not full and len(text) > _LONGEST_VALUE
        print(printable(f"{key}: {text[:_LONGEST_VALUE] + '...' if is_cut else text}"), file=stream)
    if show_regions:
        options: dict[str, Any] = {"columns": columns, "percentage_mode": percentage_mode}
        results.print_summary(include, exclude, ranks, sort, stream=stream, **options)
    for name in [source] if isinstance(source, str) else source or ():
        region = results[name]
        place = f"{region.source_file}:{region.source_lineno}" if region.has_source else "no source"
        for line in ("", f"{name}: {place}", *(region.source_text or "").expandtabs().splitlines()):
            print(printable(line), file=stream)


def _words(words: str | Iterable[str] | None) -> list[str] | None:
    return None if words is None else [words] if isinstance(words, str) else list(words)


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
    if runs and not _runs(runs):
        return Path(filepath)
    with reading():
        from .report import Options, write_report

    options = Options(
        include=_words(include),
        exclude=_words(exclude),
        ranks=as_ranks(ranks),
        sort=sort,
        columns=_words(columns.split(",") if isinstance(columns, str) else columns),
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
        files=_words(files),
        exclude_files=_words(exclude_files),
        threshold=threshold,
    )
    return Path(write_report(_runs(runs), os.fsdecode(filepath), options)[0])
