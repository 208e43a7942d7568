"""One statistic for each region, or for each set of regions that the user combined."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property

import numpy as np

from ...base.errors import NoDataError
from ...base.filters import is_chosen
from ...format.tables import Rows
from .calls import outer_calls
from .selection import ChartSelection

METRICS = {
    "total": "total time",
    "own": "own time",
    "avg": "mean call",
    "min": "shortest call",
    "max": "longest call",
    "first": "first call",
    "last": "last call",
}
OWN = "(own time)"

Combinations = Mapping[str, "str | Iterable[str]"]


class Durations:
    """Seconds over the chosen ranks, by bar. A bar is an index of `names`."""

    def __init__(self, selection: ChartSelection, combine: Combinations | None = None) -> None:
        self._selection = selection
        bars: dict[str, int] = {}
        self._bar_of = np.full(len(selection.names), -1)
        for region in selection.regions:
            name = selection.names[region]
            joined = (
                key for key, patterns in (combine or {}).items() if is_chosen(name, patterns, None)
            )
            self._bar_of[region] = bars.setdefault(next(joined, name), len(bars))
        self.names = list(bars)
        self._path_bar = self._bar_of[selection.tables.paths["region"]]
        self._is_combined = np.bincount(self._bar_of[selection.regions]) > 1

    def _by_path(self, values: Rows) -> Rows:
        return np.bincount(self._selection.path, values, len(self._path_bar))

    def _by_bar(self, by_path: Rows) -> Rows:
        return np.bincount(self._path_bar + 1, by_path, len(self.names) + 1)[1:]

    @cached_property
    def _is_outermost(self) -> Rows:
        """By path. A region inside another of its bar adds no time."""
        is_outermost = self._selection.tree.is_in_total.copy()
        if self._is_combined.any():
            parents, bars = self._selection.tables.paths["parent"], self._path_bar
            paths = np.flatnonzero((bars >= 0) & self._is_combined[bars])
            above = parents[paths]
            while len(paths := paths[above >= 0]):
                above = above[above >= 0]
                is_outermost[paths[bars[above] == bars[paths]]] = False
                above = parents[above]
        return is_outermost

    def sums(self, values: Rows) -> Rows:
        """`values` has one for each of the selection's rows."""
        return self._by_bar(self._by_path(values))

    @cached_property
    def calls(self) -> Rows:
        return self.sums(self._selection.calls)

    def values(self, metric: str) -> Rows:
        """NaN for a statistic of calls, if there is no completed one."""
        selection = self._selection
        if metric == "total":
            return self._by_bar(self._by_path(selection.total) * self._is_outermost)
        if metric == "own":
            return self.sums(selection.own)
        if metric == "avg":
            completed = self.sums(selection.completed)
            return np.where(self.calls > 0, completed / np.maximum(self.calls, 1), np.nan)
        if metric in ("min", "max"):
            values = selection.region_extremes(longest=metric == "max")[selection.regions]
            return self._best(values, -values if metric == "max" else values)
        if metric in ("first", "last"):
            if (selection.tables.rank_info["dropped_events"][selection.ranks] > 0).any():
                raise NoDataError(f"{selection.label} lacks some calls, so none is the {metric}")
            return self._best(*outer_calls(selection, selection.regions, metric == "last"))
        raise ValueError(f"no metric {metric!r}; there are: {', '.join(METRICS)}")

    def _best(self, values: Rows, keys: Rows) -> Rows:
        """Of each bar's regions, the value with the least key."""
        bars = self._bar_of[self._selection.regions]
        order = np.lexsort((keys, bars))
        best: Rows = values[order][np.unique(bars[order], return_index=True)[1]]
        return best

    def parts(self) -> list[dict[str, float]]:
        """Each bar's total time, split into its own and that of each region that it calls."""
        selection = self._selection
        total, own = self._by_path(selection.total), self._by_path(selection.own)
        parts = [{OWN: 0.0} for _ in self.names]
        head_of = [-1] * (len(total) + 1)  # the bar, while the path has not left its regions
        for path, (parent, region) in enumerate(
            selection.tables.paths[["parent", "region"]].tolist()
        ):
            bar, caller = self._path_bar[path], head_of[parent]
            if caller >= 0 and caller != bar and total[path] > 0:
                name = selection.names[region] if bar < 0 else self.names[bar]
                parts[caller][name] = parts[caller].get(name, 0.0) + total[path]
            if bar >= 0 and (caller == bar or self._is_outermost[path]):
                head_of[path] = bar
                parts[bar][OWN] += own[path]
        return parts
