"""A run as `inspect` and `line-profile` show it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ..base.words import duration
from ..model.blocks import Block, Cell, Column, Note, Section, Table
from ..render.notebook import Output
from ..results.profile import ProfilingResults
from ..results.summary import call_tree_table, quantities
from ..views import run as shown
from ..views.sections import OF_CODE, OF_REGIONS, SECTIONS, sections_of
from .runs import Run

_OF_A_JOB = [name for name in SECTIONS if name not in ("placement", "metadata")]
_OF_REPEATS = ("calls", "total", "avg", "std", "min", "p50", "max")
_BAR = 20


def _sections(run: Run, names: Any, **options: Any) -> list[Section]:
    return sections_of(shown.Run(run.results, shown.Options(**options)), names)


def _tree(run: Run, top: int, **filters: Any) -> Block:
    """Of one rank, so with shares of the cell's time in place of the spread over ranks."""

    def share(row: dict[str, Any]) -> float | None:
        seconds: float | None = row["total_seconds"]
        return 100 * seconds / run.seconds if seconds is not None and run.seconds else None

    def bar(row: dict[str, Any]) -> Cell:
        return Cell("▇" * round(_BAR * min(1, (share(row) or 0) / 100)), tone="dim")

    view, wanted = run.results.view.select(**filters), quantities(["calls", "total", "avg"])
    table, _ = call_tree_table(view.with_awaits(), wanted, most=top, folds=False)
    columns = [*table.columns, Column("share", share, "%"), Column("", bar)]
    table = replace(table, title="", columns=columns)
    return table if table.rows else Note("No region matches.", "")


def _retitled(sections: list[Section]) -> Iterator[Block]:
    """A cell's hottest functions are left out: they are mostly numpy's, which have no names."""
    for block in (block for section in sections for block in section.blocks):
        if not isinstance(block, Table):
            yield block
        elif block.title != "Hottest functions":
            yield replace(block, title=block.title.replace("<module>", "the cell"))


def _cell(run: Run, options: dict[str, Any]) -> Iterator[Block]:
    """What the magic itself did, outside the cell's region, is left out."""
    of_regions, of_code = run.without_root(options), options
    if run.region:
        of_code = options | {"include": options.get("include") or [f"{re.escape(run.region)}$"]}
    if run.is_repeated:
        yield from _retitled(_sections(run, ["regions"], columns=_OF_REPEATS, **of_regions))
    else:
        yield _tree(run, **of_regions)
    yield from _retitled(_sections(run, OF_CODE, **of_code))
    yield from _retitled(_sections(run, OF_REGIONS, **of_regions))
    yield from (Note(f"Note: {note}") for note in run.results.notes)


def run_output(
    run: Run, *, has_summary: bool = True, has_lines: bool = True, top: int = 20, **filters: Any
) -> Output:
    """A file, or a run of several ranks, has findings."""
    results, options = run.results, {"top": top, **filters}
    is_job = results.file_path is not None or results.num_ranks > 1
    seconds = "" if is_job or run.seconds is None else f": {duration(run.seconds)}"
    blocks: list[Block] = [Note(run.title + seconds, "bold")]
    if not results.num_ranks:
        blocks += (Note(note, "") for note in results.notes or ["Nothing was recorded."])
        return Output([Section("run", run.title, blocks)])
    if has_summary and is_job:
        blocks += (block for it in _sections(run, _OF_A_JOB, **options) for block in it.blocks)
    elif has_summary:
        blocks += _cell(run, options)
    if has_lines:
        blocks += _retitled(_sections(run, ["lines"], is_named=True, **options))
    return Output([Section("run", run.title, blocks)])


def results_html(results: ProfilingResults) -> str | None:
    return run_output(Run(results.display_label, results))._repr_html_()
