"""Exports one or several runs: which files they get, and what the user should know of them."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..base.filters import as_patterns, as_ranks
from ..base.output_files import refuse_inputs
from ..base.progress import progress
from ..base.terminal import printable, say
from ..model.coverage import timeline_coverage
from ..model.endings import has_failed
from ..results.labels import file_stems, root_runs
from ..results.profile import ProfilingResults
from .call_tree import stacks_by_rank
from .chrome_trace import write_chrome_trace
from .cube import write_cube
from .flamegraph import write_flamegraph
from .folded import write_folded
from .json_profile import write_json_profile
from .otf2_archive import write_otf2
from .prof import write_prof
from .speedscope import write_speedscope
from .tables import FlatTables, table_names
from .timeline import open_timeline
from .view import ExportView, to_export

if TYPE_CHECKING:
    from ..base.filters import Patterns

_Naming = Callable[[str], str]  # gives a run's file, with this added to its stem


def _timeline_losses(view: ExportView) -> Iterator[str]:
    if count := view.losses("dropped_events").sum():
        yield f"the timeline lacks {count:,} of the calls; prof, folded and cube have them all"
        for sentence in timeline_coverage(view.tables, view.ranks):
            yield f"t{sentence[1:-1]}"
    if count := view.losses("dropped_messages").sum():
        yield f"the timeline lacks {count:,} of the messages"


def _caveats(view: ExportView, is_timeline: bool) -> Iterator[str]:
    if view.sampled and not view.is_weight_given:
        yield f"the program has no regions, so the stacks weigh {view.sampled.weight.meaning}"
    if not view.sampled and (count := view.kept_stats["open_calls"].sum()):
        yield f"{count:,} of the calls never ended; each lasts until its rank was last heard from"
    if is_timeline:
        yield from _timeline_losses(view)
    if is_timeline and (count := np.count_nonzero(view.losses("off_ns"))):
        yield f"{count:,} of the ranks were switched off for a time, so their messages do not pair"
    if count := has_failed(view.tables.rank_info).sum():
        yield f"{count:,} of the ranks failed"
    if count := (view.tables.rank_info["status"] == b"missing").sum():
        yield f"{count:,} of the ranks left no data"


def _say(view: ExportView, lines: Iterable[str]) -> None:
    for line in lines:
        say(f"{view.place}: {line}")


def _per_run(
    write: Callable[..., None], is_timeline: bool, view: ExportView, path_of: _Naming, **own: Any
) -> Iterator[str]:
    write(view, path := path_of(""), **own)
    _say(view, _caveats(view, is_timeline))
    yield path


def _per_rank(
    write: Callable[..., None], view: ExportView, path_of: _Naming, sum_ranks: bool, **own: Any
) -> Iterator[str]:
    _say(view, _caveats(view, False))
    with progress(f"Writing {view.label}", len(view.ranks)) as advance:
        for rank, stacks in stacks_by_rank(view, sum_ranks):
            write(stacks, path := path_of("" if rank is None else f"_rank{rank}"), **own)
            yield path
            advance(1)


def _per_table(view: ExportView, path_of: _Naming, tables: Patterns) -> Iterator[str]:
    """A table that is asked for by name must have rows."""
    names = table_names(view, as_patterns(tables))
    with open_timeline(view) as timeline:
        flat = FlatTables(timeline)
        for name in names:
            if flat.write(name, path := path_of(f"_{name}"), tables is not None):
                yield path
                _say(view, _timeline_losses(view) if name == "events" else ())


def _as_json(run: ProfilingResults, path_of: _Naming, **own: Any) -> Iterator[str]:
    write_json_profile(run, path := path_of(""), **own)
    yield path


# The extension, what writes one run and yields its files, and the options which that takes.
KINDS: dict[str, tuple[str, Callable[..., Iterator[str]], str]] = {
    "prof": (".prof", partial(_per_rank, write_prof), "sum_ranks call_paths"),
    "flamegraph": (
        ".svg",
        partial(_per_rank, write_flamegraph),
        "sum_ranks call_paths width threshold scalable",
    ),
    "folded": (".folded", partial(_per_rank, write_folded), "sum_ranks"),
    "speedscope": (".speedscope.json", partial(_per_run, write_speedscope, False), "sum_ranks"),
    "chrome-trace": (".trace.json", partial(_per_run, write_chrome_trace, True), ""),
    "otf2": (".otf2", partial(_per_run, write_otf2, True), ""),
    "cube": (".cubex", partial(_per_run, write_cube, False), ""),
    "json": (".json", _as_json, "include exclude ranks indent"),
    "csv": (".csv", _per_table, "tables"),
    "parquet": (".parquet", _per_table, "tables"),
}


def export(kind: str, options: Mapping[str, Any]) -> list[Path]:
    """`options` are the arguments of a function such as export_prof(). Returns the files."""
    (extension, write, own), runs = KINDS[kind], root_runs(options["profiling_data"])
    file = os.fsdecode(options["filepath"])
    if kind == "otf2":  # the library fixes its files' extensions
        file = file.removesuffix(extension) + extension
    stems, extension = file_stems(file, "" if kind == "json" else extension, runs)
    include, exclude = as_patterns(options["include"]), as_patterns(options["exclude"])
    filters = include, exclude, as_ranks(options["ranks"])
    options = {**options, **dict(zip(("include", "exclude", "ranks"), filters, strict=True))}
    # Every run is checked against the filters before a file is written. JSON may have nothing.
    choices = filters, not options.get("sum_ranks", True), options.get("weight", "regions")
    parts = [run if kind == "json" else to_export(run.view, *choices) for run in runs]

    def path_of(stem: str, suffix: str) -> str:
        return refuse_inputs(stem + suffix + extension, (run.file_path for run in runs))

    written = []
    for part, stem in zip(parts, stems, strict=True):
        for path in write(part, partial(path_of, stem), **{it: options[it] for it in own.split()}):
            written.append(Path(path))
            if options["verbose"]:
                print(f"Wrote {printable(path)}")
    return written
