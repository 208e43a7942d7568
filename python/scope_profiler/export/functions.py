"""Writes results, in our formats and other tools'. Each function imports its writer when called.

The exports take one run's results or several, and return the files. With several, the names get the
runs' labels. Of a rank that is not the root, they write nothing. `weight` is one of WEIGHTS: what
the stacks weigh. By default that is regions, or what was sampled if the program has no regions.
"""

from __future__ import annotations

import os

from ..base.filters import as_patterns, as_ranks
from ..base.optional import reading
from ..results.files import names_html, names_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from pathlib import Path
    from pstats import Stats
    from typing import Any

    from ..base.filters import Patterns, Ranks
    from ..results.labels import Runs
    from ..results.profile import FilePath, ProfilingResults
    from .files import Export

WEIGHTS = ("regions", "samples", "allocated", "at_peak", "unfreed")


def write_profile(results: ProfilingResults, file_path: FilePath, **options: Any) -> Path:
    """By the name: JSON or a report, with the options of their own functions, and else HDF5."""
    from pathlib import Path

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
    from pathlib import Path

    path = os.fsdecode(filepath)
    if results.is_root:
        with reading():
            from .json_profile import write_json_profile
        write_json_profile(results, path, include, exclude, as_ranks(ranks), indent)
    return Path(path)


def _export(extension: str, options: dict[str, Any]) -> Export:
    with reading():
        from .files import Export
    return Export(extension, options)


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
    return _export("", locals()).as_json(indent)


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
    export = _export(".prof", locals())
    from .prof import write_prof

    return export.per_rank(lambda stacks, path: write_prof(stacks, path, call_paths))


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
    export = _export(".svg", locals())
    from .flamegraph import write_flamegraph

    def write(stacks: Any, path: str) -> None:
        write_flamegraph(stacks if call_paths else stacks.flat(), path, width, threshold, scalable)

    return export.per_rank(write)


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
    export = _export(".folded", locals())
    from .folded import write_folded

    return export.per_rank(write_folded)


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
    export = _export(".speedscope.json", locals())
    from .speedscope import write_speedscope

    return export.per_run(lambda run, path: write_speedscope(run, path, sum_ranks), False)


def export_chrome_trace(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    verbose: bool = True,
) -> list[Path]:
    """The timeline for Perfetto, with a track for each lane and an arrow for each message."""
    export = _export(".trace.json", locals())
    from .chrome_trace import write_chrome_trace

    return export.per_run(write_chrome_trace, True)


def export_otf2(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    verbose: bool = True,
) -> list[Path]:
    """The timeline with its MPI records. It writes NAME.otf2, NAME.def and the folder NAME."""
    filepath = os.fsdecode(filepath).removesuffix(".otf2") + ".otf2"
    export = _export(".otf2", locals())
    from .otf2_archive import write_otf2

    return export.per_run(write_otf2, True)


def export_cube(
    profiling_data: Runs,
    filepath: FilePath,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    verbose: bool = True,
) -> list[Path]:
    """Visits, time, bytes and counters for each call path and lane, as a Cube 4 archive."""
    export = _export(".cubex", locals())
    from .cube import write_cube

    return export.per_run(write_cube, False)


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
    return _export(".csv", locals()).per_table(as_patterns(tables))
