"""Anything that can be compared between runs, by its name: times, counters and derived metrics."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from ..format.tables import plain
from ..measurements import QUANTITIES
from ..results.profile import ProfilingResults
from .durations import read_durations
from .regions import RegionStatistics, region_statistics
from .selection import Selection

# Work done per time, cycle or byte, and shares of what went well.
_MORE_IS_BETTER = re.compile(
    r"(FLOP|Bytes?|UOPS|B|M)/s\]|FLOP per|\bIPC\b|intensity|utili[sz]ation|\bhit|vectori[sz]|MHz",
    re.IGNORECASE,
)


class UnknownQuantityError(ValueError):
    pass


@dataclass(frozen=True)
class Quantity:
    """`unit` is "s", "%", "B", or empty. `meaning` says how the ranks are combined.

    `source` is "statistics", "timeline", "gpu", "counter", "metric", "samples", "memory" or
    "process". `subject` is what has a value of it: "region", "line", "function" or "run".
    """

    name: str
    unit: str
    meaning: str
    source: str
    higher_is_better: bool = False
    subject: str = "region"

    @property
    def is_sampled(self) -> bool:
        return self.source in ("samples", "memory", "process")


_OF_MEMORY = {
    "peak": "most bytes live at once, on the rank with the most",
    "unfreed": "bytes never freed, on the rank with the most",
    "allocated": "bytes allocated, summed over ranks",
}

BUILT_IN = {
    quantity.name: quantity
    for quantity in (
        Quantity("total", "s", "time, summed over ranks", "statistics"),
        Quantity("exclusive", "s", "time without inner regions, summed over ranks", "statistics"),
        Quantity("rank_mean", "s", "time, as the mean over ranks", "statistics"),
        Quantity("rank_max", "s", "time on the slowest rank", "statistics"),
        Quantity("avg", "s", "mean call of all ranks", "statistics"),
        Quantity("min", "s", "shortest call of any rank", "statistics"),
        Quantity("max", "s", "longest call of any rank", "statistics"),
        Quantity("p50", "s", "median call of all ranks", "timeline"),
        Quantity("p95", "s", "95th percentile of all ranks' calls", "timeline"),
        Quantity("p99", "s", "99th percentile of all ranks' calls", "timeline"),
        Quantity("std", "s", "standard deviation of all ranks' calls", "timeline"),
        Quantity("imbalance", "%", "excess of the slowest rank over the mean", "statistics"),
        Quantity("calls", "", "calls, summed over ranks", "statistics"),
        Quantity("gpu_total", "s", "GPU time, summed over ranks", "gpu"),
        Quantity("gpu_avg", "s", "GPU time of the mean call of all ranks", "gpu"),
        Quantity("line_time", "s", "sampled CPU time, summed over ranks", "samples", False, "line"),
        Quantity(
            "function_time", "s", "own CPU time, summed over ranks", "samples", False, "function"
        ),
        *(
            Quantity(f"{subject}_{name}", "B", meaning, "memory", False, subject)
            for subject in ("line", "region")
            for name, meaning in _OF_MEMORY.items()
        ),
        Quantity("peak_rss", "B", "highest RSS of any rank", "process", False, "run"),
    )
}
_FIELDS = {"calls": "calls", "imbalance": "imbalance_pct"}
_GPU_MEMBERS = {"gpu_total": "gpu_total_duration", "gpu_avg": "gpu_average_duration"}


def usual_metrics(runs: list[ProfilingResults]) -> list[str]:
    names = ["total", *["line_time", "function_time"] * all(run.samples for run in runs)]
    of_memory = ["peak_rss", "region_peak", "line_peak", "line_unfreed"]
    return names + of_memory * all(run.memory for run in runs)


def _counted(selections: Iterable[Selection]) -> Iterator[Quantity]:
    for selection in selections:
        for name in map(plain, selection.tables.metric_names["name"]):
            is_rate = bool(_MORE_IS_BETTER.search(name))
            yield Quantity(name, "", "from the counts summed over ranks", "metric", is_rate)
        for name in map(plain, selection.tables.counter_names["name"]):
            yield Quantity(name, "", "count, summed over ranks", "counter")


def quantities_of(selections: Iterable[Selection]) -> dict[str, Quantity]:
    """The built-in ones, and the counters and metrics that any of these runs has."""
    return BUILT_IN | {q.name: q for q in _counted(selections) if q.name not in BUILT_IN}


def find_quantity(name: str, known: dict[str, Quantity]) -> Quantity:
    """The case and the unit may be left out, as in `dp` for `DP [MFLOP/s]`."""
    if name in known:
        return known[name]
    alike = [key for key in known if name.lower() in (key.lower(), key.lower().split(" [")[0])]
    if len(alike) != 1:
        raise UnknownQuantityError(f"no metric {name!r}; there are: {', '.join(alike or known)}")
    return known[alike[0]]


def counts_of(selection: Selection, region: str) -> dict[str, float]:
    return selection.tree.counters.counts(selection.outermost_rows_of(region))


def metrics_of(selection: Selection, region: str) -> dict[str, float]:
    return selection.tree.counters.shown_metrics(selection.outermost_rows_of(region))


def gpu_seconds(selection: Selection, region: str, name: str) -> float | None:
    """`name` is gpu_total or gpu_avg."""
    seconds: float | None = QUANTITIES[name].values(selection.view)[region]
    return seconds


class Measurements:
    """The values of one selection. Its timeline is read once, and only if a quantity needs it."""

    def __init__(self, selection: Selection, quantities: Iterable[Quantity]) -> None:
        self._selection = selection
        self.regions = region_statistics(selection)
        needs_timeline = any(quantity.source == "timeline" for quantity in quantities)
        self._durations = read_durations(selection, self.regions) if needs_timeline else {}

    def value(self, region: RegionStatistics, quantity: Quantity) -> float | None:
        """None if it was not measured."""
        name, source = quantity.name, quantity.source
        if source == "gpu":
            return gpu_seconds(self._selection, region.name, name)
        if source in ("counter", "metric"):
            read = counts_of if source == "counter" else metrics_of
            return read(self._selection, region.name).get(name)
        holder = region if source == "statistics" else self._durations.get(region.name)
        return getattr(holder, _FIELDS.get(name, f"{name}_seconds")) if holder else None
