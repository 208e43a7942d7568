"""What the results say of memory. Sizes are bytes, and instants seconds from the run's start."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ...format.tables import Rows
from ...model.stacks import Frame
from .sums import METRICS


def checked_metric(metric: str) -> str:
    if metric not in METRICS:
        raise ValueError(f"the metric must be one of {', '.join(METRICS)}, not {metric!r}")
    return metric


@dataclass(frozen=True)
class MemoryFigures:
    """Of one rank. The three on growth describe what was not freed, and are None without any."""

    allocated: int = 0
    allocations: int = 0
    peak: int = 0
    at_peak: int = 0
    unfreed: int = 0
    unfreed_error: int = 0
    leaked: int = 0
    growth_steps: int | None = None
    growth_start: float | None = None
    growth_end: float | None = None


@dataclass(frozen=True)
class MemoryUse:
    """A line, or with `frame` None a region. `by_rank` has each rank that was sampled."""

    frame: Frame | None
    regions: tuple[str, ...]  # the path that most of a line's memory is in; a region's own name
    by_rank: dict[int, MemoryFigures]

    @property
    def name(self) -> str:
        """`file:line`, else the function; or the region."""
        if self.frame is None:
            return self.regions[-1]
        return self.frame.place if self.frame.line else self.frame.function

    def per_rank(self, metric: str) -> dict[int, int]:
        checked_metric(metric)
        return {rank: getattr(figures, metric) for rank, figures in self.by_rank.items()}

    def total(self, metric: str) -> int:
        return sum(self.per_rank(metric).values())

    def mean(self, metric: str) -> float:
        return self.total(metric) / len(self.by_rank)

    def min(self, metric: str) -> int:
        return min(self.per_rank(metric).values())

    def max(self, metric: str) -> int:
        return max(self.per_rank(metric).values())

    def max_rank(self, metric: str) -> int:
        values = self.per_rank(metric)
        return max(values, key=values.__getitem__)

    def as_dict(self) -> dict[str, Any]:
        """For JSON: the frame's fields, and the spread of each metric over the ranks."""
        spread = ("total", "min", "mean", "max", "max_rank")
        return {
            "name": self.name,
            **(vars(self.frame) if self.frame else {}),
            "regions": list(self.regions),
            **{
                f"{metric}_bytes": {name: getattr(self, name)(metric) for name in spread}
                for metric in METRICS
            },
        }


@dataclass(frozen=True)
class MemoryStack:
    """One call stack of one thread, under one path of regions. Both are outermost first."""

    rank: int
    lane: int
    regions: tuple[str, ...]
    frames: tuple[Frame, ...]
    allocated: int
    allocations: int
    peak: int
    at_peak: int
    unfreed: int


@dataclass(frozen=True, eq=False)
class ProcessMemory:
    """`rss` and `live` are arrays of bytes, at the instants in `times`."""

    rank: int
    pid: int
    is_rank: bool  # else another process of that rank
    has_ended: bool  # else it was killed, or still runs
    peak: int
    peak_time: float
    unfreed: int
    interval: int | None  # the longest stretch of allocated bytes that one sample stood for
    times: Rows
    rss: Rows
    live: Rows

    @property
    def peak_rss(self) -> int | None:
        return int(self.rss.max()) if len(self.rss) else None

    @property
    def last_rss(self) -> int | None:
        return int(self.rss[-1]) if len(self.rss) else None

    @property
    def unexplained(self) -> int | None:
        """By how much, at most, the RSS exceeded the live allocations that were seen."""
        return max(int((self.rss - self.live).max()), 0) if len(self.rss) else None

    def as_dict(self) -> dict[str, Any]:
        """For JSON, without the arrays."""
        sizes = ("peak", "unfreed", "interval", "peak_rss", "last_rss", "unexplained")
        return {
            **{name: getattr(self, name) for name in ("rank", "pid", "is_rank", "has_ended")},
            **{f"{name}_bytes": getattr(self, name) for name in sizes},
            "peak_time": self.peak_time,
        }
