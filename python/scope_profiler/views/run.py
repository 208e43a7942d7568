"""One run as its sections see it, and what the user may choose of them."""

from __future__ import annotations

import math
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

from ..analysis import Diagnosis, diagnose
from ..base.words import one_of
from ..model.blocks import Detail
from ..model.endings import run_state
from ..model.running import liveness
from ..model.view import View
from ..results.profile import ProfilingResults
from ..results.summary import PERCENTAGE_MODES, column_names, order_of

SCALINGS = ("strong", "weak", "both")
SPEEDUP_FIELDS = {
    "ranks": "num_ranks",
    "threads": "omp_num_threads",
    "cores": "total_cores",
    "nodes": "num_nodes",
}


@dataclass(frozen=True)
class Options(Detail):
    """The options of `inspect` and `report`. Raises ValueError for a wrong choice."""

    include: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    ranks: Collection[int] | None = None
    sort: str = "total"
    columns: Sequence[str] | None = None
    percentage_mode: str = "coverage"
    timeline: bool | None = None
    source: Sequence[str] | None = None
    start_time: float | None = None
    end_time: float | None = None
    peak_flops: float | None = None
    peak_bandwidth: float | None = None
    scaling: str = "both"
    speedup_x: str = "auto"
    charts_cdn: bool = False
    individual_reports: bool = True

    def __post_init__(self) -> None:
        order_of(self.sort)
        column_names(self.columns)
        one_of(PERCENTAGE_MODES, self.percentage_mode, "percentage_mode")
        one_of(SCALINGS, self.scaling, "scaling")
        one_of(("auto", *SPEEDUP_FIELDS), self.speedup_x, "speedup_x")
        for pattern in (*(self.include or ()), *(self.exclude or ())):
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is no regular expression: {error}") from None
        for time in (self.start_time, self.end_time):
            if time is not None and not 0 <= time < math.inf:
                raise ValueError(f"a time must be a number of seconds from 0, not {time}")
        for peak in (self.peak_flops, self.peak_bandwidth):
            if peak is not None and not (math.isfinite(peak) and peak > 0):
                raise ValueError(f"a peak must be a positive number, not {peak}")
        if not 0 <= self.threshold <= 100:
            raise ValueError(f"the threshold must be from 0 to 100 percent, not {self.threshold}")

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Options:
        """Of those values that have the name of an option."""
        return cls(**{it.name: values[it.name] for it in fields(cls) if it.name in values})

    @property
    def is_filtered(self) -> bool:
        return (self.include, self.exclude, self.ranks) != (None, None, None)


@dataclass
class Run:
    """Each part is worked out once, when a section first needs it."""

    results: ProfilingResults
    options: Options
    label: str = ""

    @cached_property
    def view(self) -> View:
        options = self.options
        view = self.results.view.select(options.include, options.exclude, options.ranks)
        return view if self.label in ("", view.label) else replace(view, given_label=self.label)

    @cached_property
    def diagnosis(self) -> Diagnosis:
        """Of the whole run, whatever the filters."""
        return diagnose(self.results, timeline=self.options.timeline)

    @cached_property
    def running_ranks(self) -> list[int]:
        known = vars(self).get("diagnosis")
        return list(known.running_ranks if known else liveness(self.results.view).running)

    @property
    def state(self) -> str:
        return "running" if self.running_ranks else run_state(self.view.tables.rank_info)

    @property
    def unfinished(self) -> int:
        """How many ranks have not finished, running or not."""
        return int((self.view.tables.rank_info["status"] == b"unfinished").sum())

    @property
    def wall_seconds(self) -> float | None:
        seconds = self.view.wall_seconds
        return seconds if seconds is not None and seconds >= 0 else None

    @cached_property
    def blamed(self) -> list[str]:
        """The shown regions that a finding names."""
        names = dict.fromkeys(finding.region for finding in self.diagnosis.findings)
        return [name for name in names if name and self.view.has(name)]
