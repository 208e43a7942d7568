"""What the user may choose. docs/report.md describes it."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

from ...base.words import one_of

TIMELINE_COLUMNS = ("first", "last", "std", "p50", "p95", "p99", "gpu_total", "gpu_avg")
_NUMBERS = ("total", "exclusive", "calls", "avg", "min", "max", "imbalance", *TIMELINE_COLUMNS)
_OF_RANKS = ("rank_mean", "rank_max", "slowest_rank")
COLUMNS = ("region", "ranks", "percent", "parent_percent", *_OF_RANKS, *_NUMBERS)
SORT_KEYS = ("start", "name", "rank_mean", "rank_max", *_NUMBERS)
SCALINGS = ("strong", "weak", "both")
SPEEDUP_FIELDS = {
    "ranks": "num_ranks",
    "threads": "omp_num_threads",
    "cores": "total_cores",
    "nodes": "num_nodes",
}


@dataclass(frozen=True)
class Options:
    """Raises ValueError for a wrong choice."""

    include: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    ranks: Collection[int] | None = None
    sort: str = "start"
    columns: Sequence[str] | None = None
    include_charts: bool = True
    charts_cdn: bool = False
    individual_reports: bool = True
    scaling: str = "both"
    speedup_x: str = "auto"
    start_time: float | None = None
    end_time: float | None = None
    timeline: bool | None = None
    peak_flops: float | None = None
    peak_bandwidth: float | None = None
    files: Sequence[str] | None = None
    exclude_files: Sequence[str] | None = None
    threshold: float = 1.0

    def __post_init__(self) -> None:
        one_of(SORT_KEYS, self.sort, "sort key")
        for column in self.columns or ():
            one_of(COLUMNS, column, "column")
        one_of(SCALINGS, self.scaling, "scaling")
        one_of(("auto", *SPEEDUP_FIELDS), self.speedup_x, "speedup_x")
        for pattern in (*(self.include or ()), *(self.exclude or ())):
            re.compile(pattern)
        for time in (self.start_time, self.end_time):
            if time is not None and not 0 <= time < math.inf:
                raise ValueError(f"a time must be a number of seconds from 0, not {time}")
        for peak in (self.peak_flops, self.peak_bandwidth):
            if peak is not None and not (math.isfinite(peak) and peak > 0):
                raise ValueError(f"a peak must be a positive number, not {peak}")
        if not 0 <= self.threshold <= 100:
            raise ValueError(f"the threshold must be from 0 to 100 percent, not {self.threshold}")

    @property
    def of_lines(self) -> tuple[Any, ...]:
        """The arguments of select(), for samples and memory."""
        return self.include, self.exclude, self.ranks, self.files, self.exclude_files

    @property
    def is_filtered(self) -> bool:
        return (self.include, self.exclude, self.ranks) != (None, None, None)
