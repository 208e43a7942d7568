"""Writes results, in our formats and other tools'. The writers are imported on use.

The exports take one run's results or several, and return the files. With several, the names get the
runs' labels. Of a rank that is not the root, they write nothing. `weight` is what the stacks
weigh. By default that is regions, or what was sampled if the program has no regions.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..base.filters import Patterns, Ranks, as_patterns, as_ranks
from ..base.optional import reading
from ..results.profile import names_html, names_json

if TYPE_CHECKING:
    from collections.abc import Iterable
    from pstats import Stats

    from ..results.labels import Runs
    from ..results.profile import FilePath, ProfilingResults


def write_profile(results: ProfilingResults, file_path: FilePath, **options: Any) -> Path:
    """By the name: JSON or a report, with the options of their own functions, and else HDF5."""
    path = os.fsdecode(file_path)
    if names_json(path):
        return write_json(results, path, **options)
    if names_html(path):
        from ..render.report import create_html_report

        return create_html_report(results, path, **options)
    if options:
        raise TypeError(f"only JSON and HTML take the option {next(iter(options))!r}")
    if results.is_root:
        with reading():
            from ..format.formats import write_h5
        write_h5(results._document(), path)
    return Path(path)


def write_json(
    results: ProfilingResults,
    filepath: FilePath,
    include: Patterns = None,
    exclude: Patterns = None,
    ranks: Ranks = None,
    indent: int | None = None,
) -> Path:
    """Without filters nothing is lost. A name that ends in .gz is compressed."""
    path = os.fsdecode(filepath)
    if results.is_root:
        with reading():
            from .json_profile import write_json_profile
        write_json_profile(results, path, include, exclude, as_ranks(ranks), indent)
    return Path(path)


def _export(kind: str, options: dict[str, Any]) -> list[Path]:
    with reading():
        from .files import export
    return export(kind, options)


def export_json(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    verbose: bool = True,
    indent: int | None = None,
) -> list[Path]:
    """write_json() for each run."""
    return _export("json", locals())


def export_prof(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    call_paths: bool = True,
    verbose: bool = True,
    *,
    sum_ranks: bool = False,
    weight: str | None = None,
) -> list[Path]:
    """A pstats file for each of `ranks`, by default the first, or one for their sum."""
    return _export("prof", locals())


def to_pstats(
    profiling_data: Runs,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    call_paths: bool = True,
    *,
    weight: str | None = None,
) -> dict[tuple[str, int], Stats]:
    """What export_prof() would write, by label and rank. A label that comes again is numbered."""
    with reading():
        from .call_tree import stacks_by_rank
    from ..results.labels import distinct, root_runs
    from .prof import as_pstats
    from .view import to_export

    runs = root_runs(profiling_data)
    filters = as_patterns(include), as_patterns(exclude), as_ranks(ranks)
    labels = distinct((run.display_label for run in runs), "{}_{}")
    return {
        (label, rank or 0): as_pstats(stacks, call_paths)
        for run, label in zip(runs, labels, strict=True)
        for rank, stacks in stacks_by_rank(to_export(run.view, filters, True, weight), False)
    }


def load_prof(filepath: FilePath) -> Stats:
    """Reads a file of export_prof() or of cProfile."""
    from pstats import Stats

    path = os.fsdecode(filepath)
    try:
        return Stats(path)
    except (EOFError, ValueError, TypeError, AttributeError):
        raise ValueError(f"{path} is damaged, or is not a pstats file") from None


def export_flamegraph_svg(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    call_paths: bool = True,
    width: int = 1200,
    threshold: float = 0.001,
    scalable: bool = True,
    verbose: bool = True,
    *,
    sum_ranks: bool = False,
    weight: str | None = None,
) -> list[Path]:
    """A flame graph for each file of export_prof(). Shares below `threshold` are left out."""
    if not (width >= 1 and 0 <= threshold <= 1):
        raise ValueError(
            f"width must be from 1 and threshold from 0 to 1, not {width}, {threshold}"
        )
    return _export("flamegraph", locals())


def export_folded(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    verbose: bool = True,
    *,
    sum_ranks: bool = False,
    weight: str | None = None,
) -> list[Path]:
    """Folded stacks with their own nanoseconds or bytes, for each file of export_prof()."""
    return _export("folded", locals())


def export_speedscope(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    verbose: bool = True,
    *,
    sum_ranks: bool = False,
    weight: str | None = None,
) -> list[Path]:
    """One file, with each lane of `ranks`, by default the first, or with their summed totals."""
    return _export("speedscope", locals())


def export_chrome_trace(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    verbose: bool = True,
) -> list[Path]:
    """The timeline for Perfetto, with a track for each lane and an arrow for each message."""
    return _export("chrome-trace", locals())


def export_otf2(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    verbose: bool = True,
) -> list[Path]:
    """The timeline with its MPI records. It writes NAME.otf2, NAME.def and the folder NAME."""
    return _export("otf2", locals())


def export_cube(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    verbose: bool = True,
) -> list[Path]:
    """Visits, time, bytes and counters for each call path and lane, as a Cube 4 archive."""
    return _export("cube", locals())


def export_tables(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    verbose: bool = True,
    *,
    tables: str | Iterable[str] | None = None,
) -> list[Path]:
    """NAME_TABLE.parquet if `filepath` is NAME.parquet, else CSV. By default, all there are."""
    return _export("csv", locals())
