"""What a region's rows of /stats and its events give, on any ranks. Durations are seconds."""

from __future__ import annotations

from ..base.light import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable
    from typing import Any

    from ..format.tables import Rows
    from ..measurements.gpu.data import GpuTotal
    from ..model.tree import Tree

_FROM_STATISTICS = (
    "num_calls",
    *(f"{kind}_duration" for kind in ("total", "inclusive", "exclusive", "average", "min", "max")),
)
_OF_GPU = ("gpu_total_duration", "gpu_average_duration")
FROM_EVENTS = {
    **{f"{kind}_duration": f"{kind}_duration" for kind in ("first", "last", "std")},
    **{f"p{n}{suffix}": f"p{n}_duration" for n in (50, 95, 99) for suffix in ("", "_duration")},
}


class Summary(dict[str, "Any"]):
    """Holds what the statistics give. A key that needs the timeline is computed when asked for."""

    def __init__(self, region: Statistics, leading: dict[str, Any]) -> None:
        super().__init__(leading | {key: getattr(region, key) for key in _FROM_STATISTICS})
        if region.has_gpu_timing:
            self.update({key: getattr(region, key) for key in _OF_GPU})
        self._region = region

    def __missing__(self, key: str) -> Any:
        return getattr(self._region, FROM_EVENTS[key])

    def __contains__(self, key: object) -> bool:
        return key in FROM_EVENTS or super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 (this is get)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class Statistics:
    """What both kinds of region have."""

    def __init__(self, tree: Tree, stats: Rows) -> None:
        self._tree = tree
        self._stats = stats
        self._outermost: Rows = stats[tree.is_in_total[stats["path"]]]
        self._id = int(tree.tables.paths["region"][stats["path"][-1]])
        info = tree.tables.describe_region(stats["path"][-1])
        self.name: str = info["name"]
        self.tags: tuple[str, ...] = tuple(filter(None, info["tags"].split(",")))
        self.source_file: str | None = info["file"] or None
        self.source_lineno: int | None = info["line"] if info["line"] >= 0 else None
        self.source_text: str | None = info.get("source") or None

    @property
    def has_source(self) -> bool:
        return self.source_file is not None

    @property
    def num_calls(self) -> int:
        """Completed calls, at every depth of a recursion."""
        return int(self._stats["calls"].sum())

    @property
    def open_calls(self) -> int:
        """Calls that never ended, because their rank died."""
        return int(self._stats["open_calls"].sum())

    @property
    def has_timing(self) -> bool:
        return self.num_calls > 0

    @property
    def total_duration(self) -> float:
        """Inclusive time. Of a recursion only the outermost call counts."""
        return float(self._outermost["total_ns"].sum(dtype=float)) / 1e9

    @property
    def exclusive_duration(self) -> float:
        """Time outside the regions that were entered from this one."""
        return float(self._stats["self_ns"].sum(dtype=float)) / 1e9

    inclusive_duration = total_duration
    total_exclusive_duration = exclusive_duration

    @property
    def average_duration(self) -> float:
        """The mean of `durations`."""
        return float(self._stats["total_ns"].sum(dtype=float)) / max(self.num_calls, 1) / 1e9

    @property
    def min_duration(self) -> float:
        shortest = self._stats["min_ns"][self._stats["calls"] > 0]
        return int(shortest.min()) / 1e9 if len(shortest) else 0.0

    @property
    def max_duration(self) -> float:
        return int(self._stats["max_ns"].max()) / 1e9

    @property
    def traffic(self) -> dict[str, int]:
        """Totals such as `sent_bytes`, of this MPI call or of those inside this region."""
        return self._tree.traffic(self._stats)

    @cached_property
    def _events(self) -> Rows:
        events = self._tree.events(self._stats)
        return events if self.num_calls else events[:0]

    @property
    def durations(self) -> Rows:
        """One per call that the timeline has."""
        durations: Rows = self._events["duration_ns"] / 1e9
        return durations

    inclusive_durations = durations

    @property
    def exclusive_durations(self) -> Rows:
        return self._tree.exclusive_ns(self._stats) / 1e9

    @property
    def has_event_data(self) -> bool:
        """Whether the timeline has every call. If not, the statistics that need it are None."""
        return len(self._events) == self.num_calls

    def _from_all_events(self, statistic: Any) -> float | None:
        if not self.has_event_data:
            return None
        starts, durations = self._events["start_ns"], self._events["duration_ns"]
        return float(statistic(starts, durations)) / 1e9 if len(starts) else 0.0

    def percentile_duration(self, percentile: float) -> float | None:
        import numpy as np

        if not 0 <= percentile <= 100:
            raise ValueError(f"a percentile is from 0 to 100, not {percentile}")
        return self._from_all_events(lambda _, durations: np.percentile(durations, percentile))

    @property
    def p50_duration(self) -> float | None:
        return self.percentile_duration(50)

    @property
    def p95_duration(self) -> float | None:
        return self.percentile_duration(95)

    @property
    def p99_duration(self) -> float | None:
        return self.percentile_duration(99)

    @property
    def std_duration(self) -> float | None:
        return self._from_all_events(lambda _, durations: durations.std())

    @property
    def first_duration(self) -> float | None:
        return self._from_all_events(lambda starts, durations: durations[starts.argmin()])

    @property
    def last_duration(self) -> float | None:
        return self._from_all_events(lambda starts, durations: durations[starts.argmax()])

    @property
    def first_start_time(self) -> float | None:
        return self._from_all_events(lambda starts, _: starts.min())

    @property
    def last_end_time(self) -> float | None:
        return self._from_all_events(lambda starts, durations: (starts + durations).max())

    @cached_property
    def _gpu_total(self) -> GpuTotal | None:
        return self._tree.gpu.total(self._stats)

    @property
    def has_gpu_timing(self) -> bool:
        return self._gpu_total is not None

    @property
    def num_gpu_calls(self) -> int:
        """How many of the calls have a GPU time."""
        return self._gpu_total.calls if self._gpu_total else 0

    @property
    def gpu_total_duration(self) -> float | None:
        """Of a recursion only the outermost call counts."""
        return self._gpu_total.total_ns / 1e9 if self._gpu_total else None

    @property
    def gpu_average_duration(self) -> float | None:
        total = self._gpu_total
        return total.all_levels_ns / total.calls / 1e9 if total else None

    @property
    def gpu_durations_ns(self) -> Rows | None:
        """One for each of `durations`, -1 where there is none. None without any GPU time."""
        return self._tree.gpu_ns(self._stats) if self.has_gpu_timing else None

    @property
    def gpu_durations(self) -> Rows | None:
        """Of the calls in the timeline that have one."""
        times = self.gpu_durations_ns
        return None if times is None else times[times >= 0] / 1e9

    @property
    def counters(self) -> dict[str, float]:
        """Inclusive raw counts by name, summed as `total_duration` is."""
        return self._tree.counters.counts(self._outermost)

    @property
    def counter_scopes(self) -> dict[str, str]:
        """What each of `counters` covers: "thread", "rank" or "socket"."""
        from ..measurements.counters.data import widest

        sums = widest(self._tree.counters.sums(self._outermost))
        return {name: scope for name, (_, scope) in sums.items()}

    @property
    def metrics(self) -> dict[str, float]:
        """The group's formulas on `counters`. Their `time` is the longest of a rank or thread."""
        return self._tree.counters.metrics(self._outermost)

    def _with_the_rest(self, summary: dict[str, Any], keys: Iterable[str]) -> dict[str, Any]:
        row = dict(summary) | {key: summary[key] for key in keys}
        measured = self.counters | self.metrics
        return row | {name: value for name, value in measured.items() if name not in row}
