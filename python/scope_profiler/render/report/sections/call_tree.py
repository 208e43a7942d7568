"""The call tree over the chosen ranks. All levels of a recursion are one row."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from ....analysis.charts.selection import ChartSelection
from ....base.words import counted
from ....format.tables import ROOT_REGION, Rows, plain
from ....model.arrays import Groups, pair_keys, sum_by
from ....model.tree import depth_first
from ....results.regions import MPIRegion
from ..blocks import Cell, Format, Heading, Section, Table, count, duration, number, percent
from ..options import TIMELINE_COLUMNS
from ..run import Run

_MOST_ROWS = 1000
_FOLDED = -1  # the region of a row that stands for its caller's shorter paths

_COLUMNS: dict[str, tuple[Heading, Format]] = {
    "percent": (Heading("Share", "of the run"), percent),
    "parent_percent": (Heading("Share", "of the caller"), percent),
    "total": (Heading("Time", "sum of ranks"), duration),
    "rank_mean": (Heading("Time", "mean of ranks"), duration),
    "rank_max": (Heading("Time", "slowest rank"), duration),
    "slowest_rank": (Heading("Slowest", "rank"), "{:.0f}".format),
    "imbalance": (Heading("Imbalance", "slowest over mean"), "+{:,.0%}".format),
    "exclusive": (Heading("Own time", "mean of ranks"), duration),
    "calls": (Heading("Calls", "sum of ranks"), count),
    "ranks": (Heading("Ranks", "that entered"), count),
    "avg": (Heading("Per call", "mean"), duration),
    "min": (Heading("Per call", "shortest"), duration),
    "max": (Heading("Per call", "longest"), duration),
    **{key: (Heading("Per call", key), duration) for key in TIMELINE_COLUMNS},
    "gpu_total": (Heading("GPU time", "sum of ranks"), duration),
    "gpu_avg": (Heading("GPU time", "mean of calls"), duration),
}
_OF_ONE_RANK = ("percent", "total", "exclusive", "calls", "avg", "min", "max")
_OF_SEVERAL = ["percent", "rank_mean", "rank_max", "slowest_rank", "imbalance", "exclusive"]
_OF_SEVERAL += ["calls", "avg", "ranks"]


def _ratio(part: Rows, whole: Rows | float) -> Rows:
    return np.where(np.asarray(whole) > 0, part / np.maximum(whole, 1e-300), np.nan)


class _Outline:
    """Arrays by row. A caller's row comes before those of its callees."""

    def __init__(self, selection: ChartSelection) -> None:
        self._selection = selection
        self._row_of, parents = selection.tree.folded_paths(set(selection.regions))
        self._is_timed: Rows = selection.tree.is_in_total.copy()
        self.parents = np.array(parents, int)
        self.regions = np.zeros(len(parents), int)
        is_shown = self._row_of >= 0
        self.regions[self._row_of[is_shown]] = selection.tables.paths["region"][is_shown]
        self.is_recursive = self._count_paths(~selection.tree.is_outermost) > 0
        self.folded = np.zeros(len(parents), int)
        if len(parents) > _MOST_ROWS:
            self._fold()

    def _count_paths(self, is_counted: Rows) -> Rows:
        return np.bincount(self._row_of[is_counted] + 1, minlength=len(self.parents) + 1)[1:]

    def _sum(self, values: Rows) -> Rows:
        """Of a value for each of the selection's statistics."""
        return sum_by(self._row_of[self._selection.path] + 1, values, len(self.parents) + 1)[1:]

    def _fold(self) -> None:
        """Keeps the longest rows, and adds one to each for all else below it."""
        selection, parents = self._selection, self.parents.tolist()
        is_open = self._sum(selection.stats["open_calls"]) > 0
        weights = [*np.where(is_open, np.inf, self._sum(selection.total)).tolist(), 0.0]
        for row in reversed(range(len(parents))):
            weights[parents[row]] = max(weights[parents[row]], weights[row])
        is_kept = np.zeros(len(parents) + 1, bool)
        is_kept[[-1, *np.argsort(np.negative(weights[:-1]), kind="stable")[:_MOST_ROWS]]] = True
        target, added = [*range(len(parents)), -1], dict[int, int]()
        for row in np.flatnonzero(~is_kept).tolist():
            if is_kept[parents[row]]:
                target[row] = added.setdefault(parents[row], len(parents) + len(added))
            else:
                target[row] = target[parents[row]]
        self._is_timed &= is_kept[np.append(self.parents, -1)[self._row_of]]
        self._row_of = np.array(target)[self._row_of]
        self.parents = np.append(self.parents, list(added))
        self.regions = np.append(self.regions, [_FOLDED] * len(added))
        self.is_recursive = np.append(self.is_recursive, [False] * len(added))
        self.folded = np.bincount(target[:-1], minlength=len(self.parents))

    @cached_property
    def _by_rank(self) -> tuple[Rows, Rows, Rows]:
        """The row, the rank and the time of each pair that there is."""
        selection, ranks = self._selection, len(self._selection.column_of)
        groups = Groups(pair_keys(self._row_of[selection.path], selection.stats["rank"], ranks))
        times = groups.sum(selection.total * self._is_timed[selection.path])
        row, rank = np.divmod(groups.keys, ranks)
        return row[row >= 0], rank[row >= 0], times[row >= 0]

    @cached_property
    def columns(self) -> dict[str, Rows]:
        selection, (row, rank, times) = self._selection, self._by_rank
        size = len(self.parents)
        ranks, total = np.bincount(row, minlength=size), sum_by(row, times, size)
        most, slowest = np.full((2, size), np.nan)
        bounds = np.searchsorted(row, np.arange(size + 1))
        for id in np.flatnonzero(ranks).tolist():
            at = bounds[id] + times[bounds[id] : bounds[id + 1]].argmax()
            most[id], slowest[id] = times[at], rank[at]
        calls, mean = self._sum(selection.calls), _ratio(total, ranks)
        return {
            "percent": _ratio(total, selection.tree.run_ns(selection.ranks.tolist()) / 1e9),
            "parent_percent": _ratio(total, np.append(total, 0)[self.parents]),
            "total": total,
            "rank_mean": mean,
            "rank_max": most,
            "slowest_rank": slowest,
            "imbalance": np.where(ranks > 1, np.maximum(_ratio(most, mean) - 1, 0), np.nan),
            "exclusive": _ratio(self._sum(selection.own), ranks),
            "calls": calls,
            "open": self._sum(selection.stats["open_calls"]),
            "ranks": ranks,
            "avg": _ratio(self._sum(selection.completed), calls),
        }

    def column(self, key: str) -> Rows:
        if key not in self.columns:
            self.columns[key] = (
                self._extremes(key) if key in ("min", "max") else self._of_calls(key)
            )
        return self.columns[key]

    def _extremes(self, key: str) -> Rows:
        selection = self._selection
        groups = Groups(np.where(selection.calls > 0, self._row_of[selection.path], -1))
        seconds = np.full(len(self.parents) + 1, np.nan)
        seconds[groups.keys] = getattr(groups, key)(selection.stats[f"{key}_ns"]) / 1e9
        return seconds[:-1]

    def _of_calls(self, key: str) -> Rows:
        """Reads the timeline into memory."""
        selection, seconds = self._selection, np.full(len(self.parents), np.nan)
        member = f"{key.replace('avg', 'average')}_duration"
        stats = selection.stats[selection.calls > 0]
        for row, own in selection.tree.split(stats, self._row_of[stats["path"]]):
            if row >= 0 and self.regions[row] != _FOLDED:
                seconds[row] = getattr(MPIRegion(selection.view.regions.alone(0, own), 0), member)
        return seconds

    def walk(self, sort: str) -> Iterator[tuple[int, int]]:
        """Depth first: each row that was entered, and its depth."""
        rows = np.flatnonzero(self.columns["ranks"]).tolist()
        if sort == "name":
            rows.sort(key=lambda row: self._selection.names[self.regions[row]])
        elif sort != "start":
            rows.sort(key=(-np.nan_to_num(self.column(sort))).__getitem__)
        rows.sort(key=lambda row: self.regions[row] == _FOLDED)
        return depth_first(rows, self.parents.tolist())


def _name_cell(selection: ChartSelection, outline: _Outline, row: int) -> Cell:
    region = int(outline.regions[row])
    if region == _FOLDED:
        return Cell(f"({counted(outline.folded[row], 'shorter path')})")
    info = selection.tables.regions[region]
    place = f"{plain(info['file'])}:{info['line']}" if info["file"] else ""
    name = selection.names[region] + " (recursive)" * bool(outline.is_recursive[row])
    return Cell(name, region=region, hint=place)


def _cell(outline: _Outline, key: str, row: int, is_blamed: bool) -> Cell:
    value, format = float(outline.column(key)[row]), _COLUMNS[key][1]
    if key.endswith("percent"):
        return number(value, format, bar=value)
    if key == "calls" and (open_calls := outline.columns["open"][row]):
        return Cell(f"{count(value)} + {count(open_calls)} open", value, tone="bad")
    return number(value, format, tone="bad" * (key == "imbalance" and is_blamed))


def call_tree(run: Run) -> Section:
    selection, options = run.selection, run.options
    outline, is_alone = _Outline(selection), len(selection.ranks) == 1
    keys = [key for key in options.columns or () if key != "region"]
    keys = keys if options.columns else list(_OF_ONE_RANK if is_alone else _OF_SEVERAL)
    headings = [_COLUMNS[key][0] for key in keys]
    if "percent" in keys and ROOT_REGION not in selection.names and not run.unfinished:
        headings[keys.index("percent")] = Heading("Share", "of time in regions")
    if is_alone:
        headings = [Heading(h.text) if h.covers.endswith(" ranks") else h for h in headings]
    blamed = {run.region_id(f.region) for f in run.diagnosis.findings if f.kind == "imbalance"}
    order = list(outline.walk(options.sort))
    rows = [
        [_name_cell(selection, outline, row)]
        + [_cell(outline, key, row, outline.regions[row] in blamed) for key in keys]
        for row, _ in order
    ]
    headings.insert(0, Heading("Region", is_text=True))
    table = Table("Call tree", headings, rows, [depth for _, depth in order], shows_title=False)
    lead = "Time includes the regions inside, and own time does not. Threads and tasks add up."
    if not is_alone:
        lead += " Means are over the ranks that entered the path."
    notes = [f"The {_MOST_ROWS:,} longest paths have a row each; the rest are added up by caller."]
    return Section(
        "tree", "Call tree", lead, [table], notes * bool(outline.folded.any()) + selection.notes
    )
