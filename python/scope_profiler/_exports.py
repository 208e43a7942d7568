"""Writes results in other tools' formats. Each function imports its writer when it is called.

They take one run's results or several, and return the files. With several, the names get the runs'
labels. Of a rank that is not the root, they write nothing. `weight` is one of WEIGHTS: what the
stacks weigh. By default that is regions, or what was sampled if the program has none of its own.
"""

from __future__ import annotations

import os

from ._files import write_json
from ._optional import reading

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from pathlib import Path
    from pstats import Stats
    from typing import Any

    from ._regions import Ranks
    from ._results import FilePath, Patterns
    from .export.files import Export
    from .export.output import Runs

TABLES: tuple[str, ...] = ("regions", "paths", "ranks", "counters", "metrics", "events", "messages")
TABLES += ("samples", "memory", "stacks", "rss")
WEIGHTS = ("regions", "samples", "allocated", "at_peak", "unfreed")


def _export(*arguments: Any, one_rank: bool = False, weight: str | None = "regions") -> Export:
    with reading():
        from .export.files import Export

    return Export(*arguments, one_rank=one_rank, weight=weight)  # type: ignore[misc]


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
    with reading():
        from .export.output import labelled, refuse_inputs, root_runs, split_extension

    runs, written = root_runs(profiling_data), []
    stem, extension = split_extension(os.fsdecode(filepath), "")
    for results, name in zip(runs, labelled(stem, runs), strict=True):
        refuse_inputs(name + extension, runs)
        written.append(write_json(results, name + extension, include, exclude, ranks, indent))
        if verbose:
            print(f"Wrote {name}{extension}")
    return written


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
    filters = ranks, include, exclude
    export = _export(
        profiling_data, filepath, ".prof", filters, verbose, one_rank=not sum_ranks, weight=weight
    )
    from .export.prof import write_prof

    return export.per_rank(lambda stacks, path: write_prof(stacks, path, call_paths), sum_ranks)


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
        from .export.call_tree import stacks_by_rank
    from .export.output import root_runs
    from .export.prof import as_pstats
    from .export.selection import Selection

    found: dict[tuple[str, int], Stats] = {}
    labels: list[str] = []
    for results in root_runs(profiling_data):
        labels.append(label := results.display_label)
        label += f"_{labels.count(label)}" * (labels.count(label) > 1)
        for rank, stacks in stacks_by_rank(
            Selection(results, ranks, include, exclude, True, weight), False
        ):
            found[label, rank or 0] = as_pstats(stacks, call_paths)
    return found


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
    filters = ranks, include, exclude
    export = _export(
        profiling_data, filepath, ".svg", filters, verbose, one_rank=not sum_ranks, weight=weight
    )
    from .export.flamegraph import write_flamegraph

    def write(stacks: Any, path: str) -> None:
        write_flamegraph(stacks if call_paths else stacks.flat(), path, width, threshold, scalable)

    return export.per_rank(write, sum_ranks)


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
    filters = ranks, include, exclude
    export = _export(
        profiling_data, filepath, ".folded", filters, verbose, one_rank=not sum_ranks, weight=weight
    )
    from .export.folded import write_folded

    return export.per_rank(write_folded, sum_ranks)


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
    filters, extension = (ranks, include, exclude), ".speedscope.json"
    export = _export(
        profiling_data, filepath, extension, filters, verbose, one_rank=not sum_ranks, weight=weight
    )
    from .export.speedscope import write_speedscope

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
    export = _export(profiling_data, filepath, ".trace.json", (ranks, include, exclude), verbose)
    from .export.chrome_trace import write_chrome_trace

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
    anchor = os.fsdecode(filepath).removesuffix(".otf2") + ".otf2"
    export = _export(profiling_data, anchor, ".otf2", (ranks, include, exclude), verbose)
    from .export.otf2_archive import write_otf2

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
    export = _export(profiling_data, filepath, ".cubex", (ranks, include, exclude), verbose)
    from .export.cube import write_cube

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
    names = TABLES if tables is None else [tables] if isinstance(tables, str) else [*tables]
    for name in set(names) - set(TABLES):
        raise ValueError(f"no table {name!r}; there are: {', '.join(TABLES)}")
    export = _export(profiling_data, filepath, ".csv", (ranks, include, exclude), verbose)
    return export.per_table(dict.fromkeys(names), tables is not None)
