"""What can be said of a region, by its key. Columns, sorting, comparisons and tables go by these.

Each measurement has its own, and `measurements.QUANTITIES` is the registry of all.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from operator import attrgetter, methodcaller
from typing import Any

from ..format.tables import Rows
from .totals import Totals
from .view import View

_SUFFIXES = {"s": "_seconds", "B": "_bytes", "%": "_pct"}


@dataclass(frozen=True)
class Quantity:
    """`unit` is "s", "B", "%" or empty. `fold` says in a word how ranks or calls are combined.

    `read` gives its value for each row of a table, and NaN where it was not measured. `source` is
    "statistics", "timeline" or a measurement's word, and `subject` is what has a value: "region",
    "line", "function" or "run". What is sampled has `estimates` in place of `read`.
    """

    key: str
    unit: str
    heading: str
    fold: str
    meaning: str
    read: Callable[[Totals], Rows] | None = None
    _: KW_ONLY
    source: str = "statistics"
    subject: str = "region"
    higher_is_better: bool = False
    of_call: bool = False  # it is that of a single call
    option: str = ""  # which records it
    is_usual: bool = False  # a comparison shows it, if all runs have it
    estimates: Callable[..., Any] | None = None
    is_recorded: Callable[[View], bool] | None = None  # if not every profile has it
    json_key: str = ""  # if it is not the key and the unit
    member: str = ""  # its name in the results' summaries and DataFrames, if they have it
    column: str = ""  # its name in the exported table of regions, if that has it

    @property
    def field(self) -> str:
        """Its key in JSON."""
        return self.json_key or self.key + _SUFFIXES.get(self.unit, "")

    def is_in(self, view: View) -> bool:
        return self.is_recorded is None or self.is_recorded(view)

    def of(self, totals: Totals) -> Rows:
        assert self.read, f"{self.key} is no quantity of regions"
        if (key := (self.source, self.key)) not in totals.cache:
            totals.cache[key] = self.read(totals)
        values: Rows = totals.cache[key]
        return values

    def at(self, totals: Totals, row: int) -> Any:
        """One row's value, or None."""
        return self._plain(self.of(totals)[row].item())

    def listed(self, totals: Totals) -> list[Any]:
        """Each row's value, or None."""
        return list(map(self._plain, self.of(totals).tolist()))

    def values(self, view: View) -> dict[str, Any]:
        """Each region's value, or None."""
        return dict(zip(view.regions.names, self.listed(view.regions), strict=True))

    def _plain(self, value: float) -> float | None:
        return None if value != value else int(value) if self.fold == "rank" else value


def _statistic(key: str, *words: str, **traits: Any) -> Quantity:
    """One that Totals has under its key."""
    unit, heading, fold, meaning = words
    return Quantity(key, unit, heading, fold, meaning, attrgetter(key), **traits)


def _of_timeline(key: str, meaning: str, member: str = "durations") -> Quantity:
    read = attrgetter(f"{member}.{key}")
    return Quantity(key, "s", "call", key, meaning, read, source="timeline", of_call=True)


def _share(key: str, whole: str, json_key: str) -> Quantity:
    is_own = key.startswith("own_")
    read = methodcaller(key.removeprefix("own_"), is_own)
    meaning = f"{'own time' if is_own else 'time'} as a share of the {whole}"
    return Quantity(key, "%", f"of {whole}", "sum", meaning, read, json_key=json_key)


_of_call = partial(_statistic, of_call=True)
_TOTAL: dict[str, Any] = {"member": "total_duration", "column": "total_ns", "is_usual": True}
_OWN: dict[str, Any] = {"member": "exclusive_duration", "column": "self_ns"}

CORE = (
    _statistic("ranks", "", "ranks", "entered", "ranks that entered"),
    _statistic(
        "calls", "", "calls", "sum", "calls, summed over ranks", member="num_calls", column="calls"
    ),
    _statistic(
        "open_calls", "", "open calls", "sum", "calls that never ended", column="open_calls"
    ),
    _share("percent", "run", "run_pct"),
    _share("parent_percent", "callers", "parent_pct"),
    _share("own_percent", "run", "run_pct"),
    _share("own_parent_percent", "callers", "parent_pct"),
    _statistic("total", "s", "time", "sum", "time, summed over ranks", **_TOTAL),
    _statistic(
        "exclusive", "s", "own time", "sum", "time without inner regions, summed over ranks", **_OWN
    ),
    _statistic("rank_min", "s", "time", "min", "time on the fastest rank"),
    _statistic("rank_mean", "s", "time", "mean", "time, as the mean over ranks"),
    _statistic("rank_max", "s", "time", "max", "time on the slowest rank"),
    _statistic("slowest_rank", "", "slowest", "rank", "the rank with the most time"),
    _statistic(
        "imbalance", "%", "imbalance", "max/mean", "excess of the slowest rank over the mean"
    ),
    _statistic("open", "s", "open for", "max", "longest call that never ended"),
    _of_call("avg", "s", "call", "mean", "mean call of all ranks", member="average_duration"),
    _of_call(
        "min",
        "s",
        "call",
        "min",
        "shortest call of any rank",
        member="min_duration",
        column="min_ns",
    ),
    _of_call(
        "max",
        "s",
        "call",
        "max",
        "longest call of any rank",
        member="max_duration",
        column="max_ns",
    ),
    _of_timeline("first", "the call that starts first", "ends"),
    _of_timeline("last", "the call that ends last", "ends"),
    _of_timeline("std", "standard deviation of all ranks' calls"),
    _of_timeline("p50", "median call of all ranks"),
    _of_timeline("p95", "95th percentile of all ranks' calls"),
    _of_timeline("p99", "99th percentile of all ranks' calls"),
)
