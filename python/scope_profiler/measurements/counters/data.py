"""Counts and metrics. Where a method takes `stats`, none of those rows is inside another."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ... import _core
from ...format.tables import Rows, described
from ...model.arrays import Places
from ...model.lanes import TASK_KINDS, awaited_ns
from ...model.tree import Tree
from ...model.view import View

_SCOPE_WIDTH = {"thread": 0, "rank": 1, "socket": 2}

Group = tuple[str, str]  # the back end and the group


@dataclass(frozen=True)
class Sum:
    """`places` is the number of rows of /stats that have a part in it."""

    name: str
    group: Group
    scope: str
    symbol: str
    value: float
    places: int


class _Values:
    """/counters or /metrics, searchable by lane and path."""

    def __init__(self, rows: Rows, kind: str, names: Rows) -> None:
        self._places, self._ids, self._values = Places(rows), rows[kind], rows["value"]
        self.names = described(names)

    def find(self, stats: Rows) -> tuple[Rows, Rows, Rows]:
        """For each value of these rows: its row in `stats`, its id, and the value."""
        places, rows = self._places.find(stats["lane"], stats["path"])
        return places, self._ids[rows], self._values[rows]

    def sums(self, stats: Rows) -> list[Sum]:
        _, ids, values = self.find(stats)
        totals, counts = np.bincount(ids, values).tolist(), np.bincount(ids).tolist()
        return [
            Sum(row["name"], group_of(row), row["scope"], row.get("symbol", ""), total, count)
            for row, total, count in zip(self.names, totals, counts, strict=False)
            if count
        ]


def group_of(row: dict[str, Any]) -> Group:
    return row.get("backend", ""), row.get("group", "")


def widest(sums: list[Sum]) -> dict[str, tuple[float, str]]:
    """The total and scope by name. Scopes never add: a name keeps only its widest."""
    totals: dict[tuple[str, str], float] = {}
    for part in sorted(sums, key=lambda part: _SCOPE_WIDTH.get(part.scope, -1)):
        totals[part.name, part.scope] = totals.get((part.name, part.scope), 0.0) + part.value
    return {name: (total, scope) for (name, scope), total in totals.items()}


class Counters:
    def __init__(self, tree: Tree) -> None:
        self._tables = tables = tree.tables
        self._counts = _Values(tables.counters, "counter", tables.counter_names)
        self._metrics = _Values(self.metric_rows, "metric", tables.metric_names)

    def sums(self, stats: Rows) -> list[Sum]:
        return self._counts.sums(stats)

    def counts(self, stats: Rows) -> dict[str, float]:
        return {name: total for name, (total, _) in widest(self.sums(stats)).items()}

    def metrics(self, stats: Rows) -> dict[str, float]:
        """Over several rows, the formulas are evaluated anew on the summed counts."""
        if len(stats) == 1:
            return {part.name: part.value for part in self._metrics.sums(stats)}
        is_short = self._counted_ns(stats).sum() < self._short_ns * stats["calls"].sum()
        return self._derive_all(stats, is_short)

    @property
    def _short_ns(self) -> float:
        """Shorter calls have no `summed_time`, and so no CPU utilisation.

        Their counts also cover a part of their own reading, which their time does not.
        """
        return float(4 * self._tables.metadata.get("event_cost_ns", 0))

    @cached_property
    def metric_rows(self) -> Rows:
        """/metrics, without what very short calls distort."""
        rows, stats = self._tables.metrics, self._tables.stats
        formulas = [row.get("formula", "") for row in described(self._tables.metric_names)]
        needs_time = np.array(["summed_time" in it.lower() for it in formulas], bool)
        if not needs_time.any():
            return rows
        short = stats[self._counted_ns(stats) < self._short_ns * stats["calls"]]
        is_short = np.zeros(len(rows), bool)
        is_short[Places(short).find(rows["lane"], rows["path"])[0]] = True
        kept: Rows = rows[~(is_short & needs_time[rows["metric"]])]
        return kept

    def _derive_all(self, stats: Rows, is_short: bool) -> dict[str, float]:
        sums = self.sums(stats)
        metrics: dict[str, float] = {}
        for group in dict.fromkeys(part.group for part in sums):
            own = [part for part in sums if part.group == group]
            found = self._derive(stats, group, own, is_short)
            metrics |= {name: value for name, value in found.items() if name not in metrics}
        return metrics

    def _derive(
        self, stats: Rows, group: Group, sums: list[Sum], is_short: bool
    ) -> dict[str, float]:
        is_thread = all(part.scope == "thread" for part in sums)

        def belongs(row: dict[str, Any]) -> bool:
            return group_of(row) == group and (row["scope"] == "thread") == is_thread

        places, ids, _ = self._counts.find(stats)
        counted = stats[np.unique(places[np.array(list(map(belongs, self._counts.names)))[ids]])]
        # Only the rank that owns a socket counts it. Any other count with a gap is no total.
        values = self._constants.get(group, {}) | {
            part.symbol: part.value
            for part in sums
            if (part.scope == "thread") == is_thread
            and (part.scope == "socket" or part.places == len(counted))
        }
        times = self._runners_seconds(counted)
        seconds = float(times.max(initial=0))
        values["summed_time"] = math.nan if is_short else float(times.sum())
        rows = (row for row in self._metrics.names if belongs(row) and "formula" in row)
        metrics = {row["name"]: _core.evaluate(row["formula"], values, seconds) for row in rows}
        return {name: value for name, value in metrics.items() if math.isfinite(value)}

    def seconds(self, stats: Rows) -> float:
        """A formula's `time`: the longest of the ranks and threads, which run side by side."""
        return float(self._runners_seconds(stats).max(initial=0))

    def _counted_ns(self, stats: Rows) -> Rows:
        """Counts cover only the calls that ended."""
        completed: Rows = stats["total_ns"] - self._tables.open_ns(stats)
        return completed

    def _runners_seconds(self, stats: Rows) -> Rows:
        """Of each rank and thread. A rank's tasks take turns, and count only while they run."""
        is_main = np.isin(self._tables.lanes["kind"][stats["lane"]], (b"main", *TASK_KINDS))
        running = self._counted_ns(stats) - awaited_ns(self._tables, stats, self._tables.stats)
        _, runner = np.unique(
            np.where(is_main, -1 - stats["rank"], stats["lane"]), return_inverse=True
        )
        return np.bincount(runner, running) / 1e9

    @cached_property
    def _constants(self) -> dict[Group, dict[str, float]]:
        constants: dict[Group, dict[str, float]] = {}
        for row in self._tables.records("constants", "symbol", "value"):
            constants.setdefault(group_of(row), {})[row["symbol"]] = row["value"]
        return constants


def counters(view: View) -> Counters:
    return view.tree.measured(Counters)


def metrics_of(view: View, region: str) -> dict[str, float]:
    return counters(view).metrics(view.outermost_rows_of(region))
