"""A comparison of two sides, as `diff`, `check` and %scope_compare show it."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

from ..analysis import Change, Comparison
from ..analysis.comparison import Side
from ..analysis.environment import EnvironmentChange
from ..base.words import counted, duration, listed, name_ranks, short_function, shortened
from ..model.blocks import Block, Cell, Column, Note, Section, Table, Tone, more
from ..model.quantities import Quantity
from ..model.units import Unit, formatted

_TONES: dict[str, Tone] = {"worse": "bad", "better": "good", "noise": "dim", "same": "dim"}
_MOST_ITEMS = 8
_WIDEST_CODE = 48


def _signed(value: float | None, unit: Unit) -> Cell:
    if not value:
        return Cell(value, text=None if value is None else "0")
    return Cell(value, text=("+" if value > 0 else "-") + formatted(abs(value), unit))


def _side(side: Side) -> str:
    files = listed([file or "in memory" for file in side.files])
    runs = f", the mean of {len(side.files)} runs" if len(side.files) > 1 else ""
    sizes = sorted(set(side.num_ranks))
    ranks = counted(sizes[0], "rank") if len(sizes) == 1 else f"{sizes[0]} to {sizes[-1]} ranks"
    return f"{files} ({ranks}{runs})"


def _wall_time(comparison: Comparison) -> str:
    wall, sides = comparison.wall_time, (comparison.baseline, comparison.candidate)
    before, after = ("at least " if side.incomplete else "" for side in sides)
    line = f"Wall time: {before}{formatted(wall.baseline, 's')} -> "
    line += f"{after}{formatted(wall.candidate, 's')}"
    if wall.pct is not None and not (before or after):
        line += f", {_signed(wall.pct, '%').text}"
    if wall.noise is not None:
        line += f" ({'within' if wall.status in ('noise', 'same') else 'beyond'} the noise of "
        line += f"±{duration(wall.noise)})"
    return line


def _sides(comparison: Comparison) -> Section:
    lines = [
        f"Baseline:  {_side(comparison.baseline)}",
        f"Candidate: {_side(comparison.candidate)}",
    ]
    if comparison.wall_time.delta is not None:
        lines.append(_wall_time(comparison))
    notes = (Note(f"Note: {note}") for note in comparison.notes)
    return Section("sides", "Runs", [*(Note(line, "") for line in lines), *notes])


def _names(change: Change) -> list[str]:
    """And the source of a line, or else its function; of a function, its file."""
    if not (code := change.code):
        return [change.region]
    old, new = code.baseline_line, code.candidate_line
    if not (old or new):
        file = os.path.basename(code.file)
        return [short_function(change.region, _WIDEST_CODE), "" if file in change.region else file]
    moved = " (baseline)" if not new else f" (was {old})" if old and old != new else ""
    return [change.region + moved, shortened(code.text or code.function, _WIDEST_CODE)]


def _columns(metric: Quantity, changes: Sequence[Change]) -> Iterator[Column]:
    unit: Any = metric.unit

    def noise(it: Change) -> Cell:
        return Cell(it.noise, text=None if it.noise is None else f"±{formatted(it.noise, unit)}")

    yield Column(metric.subject, lambda it: _names(it)[0])
    if metric.subject == "line":
        yield Column("source", lambda it: _names(it)[1], "code")
    if any(change.rank is not None for change in changes):
        yield Column("rank", lambda it: it.rank, "id")
    yield Column("baseline", lambda it: it.baseline, unit)
    yield Column("candidate", lambda it: it.candidate, unit)
    yield Column("change", lambda it: _signed(it.delta, unit), unit)
    yield Column("%", lambda it: _signed(it.pct, "%"), "%")
    if any(change.noise is not None for change in changes):
        yield Column("noise", noise, unit)
    yield Column("verdict", lambda it: Cell(it.status, tone=_TONES.get(it.status, "")))


def _changes(comparison: Comparison, changes: Sequence[Change], top: int | None) -> Section:
    ranks, tables = name_ranks(comparison.ranks), []
    for metric in comparison.metrics:
        if not (rows := [change for change in changes if change.metric == metric.key]):
            continue
        is_by_rank = rows[0].rank is not None
        over = f"each of {ranks} alone" if is_by_rank else f"{metric.meaning} ({ranks})"
        remark = f": {over}; {'higher' if metric.higher_is_better else 'lower'} is better"
        shown = rows[: top or (10 if metric.estimates else 20)]
        rest = more(len(rows) - len(shown), "row")
        tables.append(Table(metric.key, list(_columns(metric, shown)), shown, remark, rest))
    return Section("changes", "Changes", tables)


def setting_words(values: list[str | None]) -> str:
    return listed(["not set" if value is None else value for value in values], _MOST_ITEMS)


def _environment_line(change: EnvironmentChange) -> str:
    before, after = setting_words(change.baseline), setting_words(change.candidate)
    if before and after:
        return f"  {change.name}: {before} -> {after}"
    return f"  {change.name}: {f'without {before}' if before else f'also {after}'}"


def _environment(comparison: Comparison) -> Section:
    blocks: list[Block] = [Note("The recorded environment is the same.", "bold")]
    if comparison.environment:
        blocks = [Note("What changed in the environment", "bold")]
        blocks += (Note(_environment_line(change), "") for change in comparison.environment)
    return Section("environment", "Environment", blocks)


def comparison_sections(
    comparison: Comparison, changes: Sequence[Change], top: int | None, verdict: Note | None = None
) -> list[Section]:
    """The two sides, the `top` of these changes for each metric, the environment, and a verdict."""
    end = [Section("verdict", "Verdict", [Note("", ""), verdict])] if verdict else []
    return [_sides(comparison), _changes(comparison, changes, top), _environment(comparison), *end]
