"""The statistics of a region: on one rank, and over all of them. Durations are seconds."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from .tables import Rows, Tables, plain
from .tree import CallPath, Tree

_FROM_STATISTICS = (
    "num_calls",
    *(f"{kind}_duration" for kind in ("total", "inclusive", "exclusive", "average", "min", "max")),
)
_FROM_EVENTS = {
    **{f"{kind}_duration": f"{kind}_duration" for kind in ("first", "last", "std")},
    **{f"p{n}{suffix}": f"p{n}_duration" for n in (50, 95, 99) for suffix in ("", "_duration")},
}


class _Summary(dict[str, Any]):
    """Holds what the statistics give. A key that needs the timeline is computed when asked for."""

    def __init__(self, region: _Statistics, leading: dict[str, Any]) -> None:
        super().__init__(leading | {key: getattr(region, key) for key in _FROM_STATISTICS})
        self._region = region

    def __missing__(self, key: str) -> Any:
        return getattr(self._region, _FROM_EVENTS[key])

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _Statistics(ABC):
    """What both kinds of region compute from their rows of /stats, or from their events."""

    def __init__(self, tree: Tree, stats: Rows) -> None:
        self._tree = tree
        self._stats = stats
        self._outermost = stats[tree.is_outermost[stats["path"]]]
        info = tree.tables.regions[tree.tables.paths["region"][stats["path"][-1]]]
        self.name: str = plain(info["name"])
        self.tags: tuple[str, ...] = tuple(filter(None, plain(info["tags"]).split(",")))
        self.source_file: str | None = plain(info["file"]) or None
        self.source_lineno: int | None = int(info["line"]) if info["line"] >= 0 else None

    @property
    @abstractmethod
    def _events(self) -> Rows:
        """Rank by rank, in the order of their start."""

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
    def durations(self) -> Rows:
        """One per call that the timeline has."""
        durations: Rows = self._events["duration_ns"] / 1e9
        return durations

    inclusive_durations = durations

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

    @property
    def counters(self) -> dict[str, float]:
        """Inclusive raw counts by name, summed as `total_duration` is."""
        sums = self._tree.counters.sum_over(self._outermost)
        return {name: value for name, (value, _) in sums.items()}

    @property
    def counter_scopes(self) -> dict[str, str]:
        """What each of `counters` covers: "thread", "rank" or "socket"."""
        sums = self._tree.counters.sum_over(self._outermost)
        return {name: scope for name, (_, scope) in sums.items()}


class Region(_Statistics):
    """One region on one rank, over all of its threads and child processes."""

    def __len__(self) -> int:
        return self.num_calls

    def __repr__(self) -> str:
        rank = self._stats["rank"][0]
        return (
            f"<Region {self.name!r} on rank {rank}: "
            f"{self.num_calls} calls, {self.total_duration:.6g} s>"
        )

    def get_summary(self) -> dict[str, Any]:
        return _Summary(self, {})

    def _places(self) -> list[tuple[int, int]]:
        places: list[tuple[int, int]] = self._stats[["lane", "path"]].tolist()
        return places

    @cached_property
    def _events_and_order(self) -> tuple[Rows, Rows]:
        events = np.concatenate([self._tree.tables.events(*place) for place in self._places()])
        order = np.argsort(events["start_ns"], kind="stable")
        return events[order], order

    @property
    def _events(self) -> Rows:
        return self._events_and_order[0]

    @property
    def start_times_ns(self) -> Rows:
        return np.array(self._events["start_ns"])

    @property
    def durations_ns(self) -> Rows:
        return np.array(self._events["duration_ns"])

    @property
    def end_times_ns(self) -> Rows:
        ends: Rows = self._events["start_ns"] + self._events["duration_ns"]
        return ends

    @property
    def start_times(self) -> Rows:
        return self.start_times_ns / 1e9

    @property
    def end_times(self) -> Rows:
        return self.end_times_ns / 1e9

    @property
    def exclusive_durations(self) -> Rows:
        exclusive = np.concatenate([self._tree.exclusive_ns(*place) for place in self._places()])
        durations: Rows = exclusive[self._events_and_order[1]] / 1e9
        return durations

    @property
    def call_paths(self) -> list[CallPath]:
        return [self._tree.call_path(self._stats[i : i + 1]) for i in range(len(self._stats))]

    @property
    def metrics(self) -> dict[str, float]:
        """Metrics do not add, so this is empty if the region has several `call_paths`."""
        return self._tree.call_path(self._outermost).metrics if len(self._outermost) == 1 else {}


class MPIRegion(_Statistics):
    """One region over the ranks that entered it. Counts and totals are sums."""

    @cached_property
    def regions(self) -> dict[int, Region]:
        return {rank: Region(self._tree, rows) for rank, rows in _split(self._stats, "rank")}

    @property
    def ranks(self) -> list[int]:
        return list(self.regions)

    def __len__(self) -> int:
        return len(self._rank_totals)

    def __iter__(self) -> Iterator[int]:
        return iter(self.regions)

    def __contains__(self, rank: object) -> bool:
        return rank in self.regions

    def __getitem__(self, rank: int) -> Region:
        if rank not in self.regions:
            raise KeyError(f"rank {rank!r} never entered the region {self.name!r}")
        return self.regions[rank]

    def __repr__(self) -> str:
        return (
            f"<MPIRegion {self.name!r}: {self.num_calls} calls on {len(self)} ranks, "
            f"{self.total_duration:.6g} s>"
        )

    @property
    def _events(self) -> Rows:
        return np.concatenate([region._events for region in self.regions.values()])

    @property
    def exclusive_durations(self) -> Rows:
        return np.concatenate([region.exclusive_durations for region in self.regions.values()])

    def num_calls_per_rank(self) -> dict[int, int]:
        return {rank: region.num_calls for rank, region in self.regions.items()}

    def total_durations(self) -> dict[int, float]:
        return {rank: region.total_duration for rank, region in self.regions.items()}

    def average_durations(self) -> dict[int, float]:
        return {rank: region.average_duration for rank, region in self.regions.items()}

    def min_durations(self) -> dict[int, float]:
        return {rank: region.min_duration for rank, region in self.regions.items()}

    def max_durations(self) -> dict[int, float]:
        return {rank: region.max_duration for rank, region in self.regions.items()}

    @cached_property
    def _rank_totals(self) -> Rows:
        _, rank_index = np.unique(self._stats["rank"], return_inverse=True)
        counted = self._stats["total_ns"] * self._tree.is_outermost[self._stats["path"]]
        return np.bincount(rank_index, counted)

    @property
    def rank_imbalance(self) -> float:
        """The largest total of a rank over the mean; 0 unless two ranks spent time here."""
        totals = self._rank_totals[self._rank_totals > 0]
        return float(totals.max() / totals.mean()) if len(totals) > 1 else 0.0

    @property
    def rank_imbalance_pct(self) -> float:
        """By how many percent the slowest rank exceeds the mean."""
        return max(self.rank_imbalance - 1, 0.0) * 100

    def get_summary(self) -> dict[str, Any]:
        return _Summary(self, {"name": self.name, "num_ranks": len(self)})

    def _summary_row(self) -> dict[str, Any]:
        row = self.get_summary()
        row["tags"] = self.tags
        row["rank_imbalance"] = self.rank_imbalance
        row["rank_imbalance_pct"] = row["imbalance"] = self.rank_imbalance_pct
        return row


def _split(rows: Rows, keys: Rows | str) -> Iterator[tuple[int, Rows]]:
    """Groups rows by a column, or by an array of keys, in the order of the keys."""
    keys = rows[keys] if isinstance(keys, str) else keys
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return zip(distinct.tolist(), np.split(rows[order], starts[1:]), strict=False)


def group_by_region(tables: Tables) -> dict[str, MPIRegion]:
    """The regions that were entered, in the order in which /stats first has them."""
    tree = Tree(tables)
    stats = tables.stats[(tables.stats["calls"] > 0) | (tables.stats["open_calls"] > 0)]
    _, name_of_region = np.unique(tables.regions["name"], return_inverse=True)
    names = name_of_region[tables.paths["region"][stats["path"]]]
    _, first_rows, name_index = np.unique(names, return_index=True, return_inverse=True)
    regions = (MPIRegion(tree, rows) for _, rows in _split(stats, first_rows[name_index]))
    return {region.name: region for region in regions}
