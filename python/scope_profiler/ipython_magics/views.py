"""A run as `inspect` and `line-profile` show it, and two runs as `diff` does."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterable
from importlib import import_module
from typing import Any

from rich.console import Console

from ..analysis import Comparison
from ..analysis.outline import outline
from ..base.filters import is_chosen
from ..base.words import counted, duration
from ..cli import comparing, inspect, line_profile
from ..cli.display import add_row, new_table, text, time_cell
from ..cli.inspect.view import View, heading
from ..results.profile import ProfilingResults
from .output import Collector, Output
from .runs import Run

_NOT_OF_A_JOB = ("placement", "metadata")
_NOT_OF_A_CELL = (*_NOT_OF_A_JOB, "findings", "overview", "tree", "regions")
_OF_LINES = ("samples", "memory")
_REPEATS = [["calls", "total", "avg", "std", "min", "p50", "max"]]
_BAR = 20


def _view(results: ProfilingResults, options: dict[str, Any]) -> View:
    parser = argparse.ArgumentParser()
    inspect.add_arguments(parser)
    arguments = parser.parse_args(["-"])
    vars(arguments).update(options)
    return View(results, arguments)


def _section(name: str) -> Any:
    return import_module(f"{inspect.__name__}.{name}")


def _show_sections(console: Console, view: View, names: Iterable[str]) -> None:
    for name in names:
        _section(name).show(console, view, _section(name).describe(view))


def _show_tree(console: Console, view: View, whole: float | None) -> None:
    """Of one rank, so with shares in place of the spread over ranks."""
    nodes, left_out = outline(view.selection, view.arguments.top)
    numbers = "calls", "time", "per call", "share"
    table = new_table("call path", *numbers, "", right=numbers)
    for node in nodes:
        seconds = node.max_seconds
        share = seconds / whole if seconds is not None and whole else None
        add_row(
            table,
            "  " * (len(node.path) - 1) + node.path[-1],
            f"{node.calls:,}",
            time_cell(seconds),
            time_cell(seconds and seconds / node.calls),
            "-" if share is None else f"{share:.1%}",
            text("▇" * round(_BAR * min(share or 0, 1)), "dim"),
        )
    console.print(table if nodes else text("No region matches."))
    if left_out:
        console.print(text(f"... and {counted(left_out, 'shorter call path')}; see --top"))


def _show_lines(console: Console, view: View) -> None:
    """The longest functions of the first rank that has any."""
    filters = view.arguments.include, view.arguments.exclude
    records = next(iter(view.results.line_profile.values()), [])
    records = [record for record in records if is_chosen(record["region"], *filters)]
    records.sort(key=lambda record: -record["times"].sum())
    for record in records[: view.arguments.top]:
        name = "the cell" if record["function"] == "<module>" else record["function"]
        heading(console, f"Lines of {name}", f"({record['filename']}), in {record['region']}")
        console.print(line_profile.line_table(record))
    if left_out := len(records[view.arguments.top :]):
        console.print(text(f"... and {counted(left_out, 'shorter function')}; see --top"))


def _show_cell(console: Console, run: Run, options: dict[str, Any]) -> None:
    """What the magic itself did, outside the cell's region, is left out."""
    of_regions, of_lines = run.without_root(options), options
    if run.region:
        of_lines = options | {"include": options.get("include") or [f"{re.escape(run.region)}$"]}
    if run.is_repeated:
        _show_sections(console, _view(run.results, of_regions | {"columns": _REPEATS}), ["regions"])
    else:
        _show_tree(console, _view(run.results, of_regions), run.seconds)
    for name in inspect.SECTIONS:
        if name not in _NOT_OF_A_CELL:
            view = _view(run.results, of_lines if name in _OF_LINES else of_regions)
            document = _section(name).describe(view)
            if document.get("samples"):
                document["samples"]["functions"] = []  # mostly numpy's, which have no names
            _section(name).show(console, view, document)
    for note in run.results.notes:
        console.print(text(f"Note: {note}", "dim"))


def run_output(
    run: Run, *, has_summary: bool = True, has_lines: bool = True, **options: Any
) -> Output:
    """`options` are arguments of `inspect`. A file, or a run of several ranks, has findings."""
    console, results = Collector(), run.results
    is_job = results.file_path is not None or results.num_ranks > 1
    seconds = "" if is_job or run.seconds is None else f": {duration(run.seconds)}"
    console.print(text(run.title, "bold") + text(seconds))
    if not results.num_ranks:
        for note in results.notes or ["Nothing was recorded."]:
            console.print(text(note))
        return Output(console)
    view = _view(results, options)
    if has_summary and is_job:
        sections = (name for name in inspect.SECTIONS if name not in _NOT_OF_A_JOB)
        _show_sections(console, view, sections)
    elif has_summary:
        _show_cell(console, run, options)
    if has_lines:
        _show_lines(console, view)
    return Output(console)


def results_html(results: ProfilingResults) -> str | None:
    return run_output(Run(results.display_label, results))._repr_html_()


def comparison_output(comparison: Comparison, top: int) -> Output:
    console = Collector()
    comparing.show_runs(console, comparison)
    comparing.show_changes(console, comparison, comparison.changes, top)
    if comparison.environment:
        comparing.show_environment(console, comparison)
    return Output(console)
