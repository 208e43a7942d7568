"""One value of a baseline and a candidate, with the verdict on its change."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import fmean

from .noise import ROUNDING, Repeats, judge


@dataclass(frozen=True)
class Code:
    """A line or function. A line's number is None on a side that has no sample of it."""

    function: str
    file: str
    baseline_line: int | None
    candidate_line: int | None
    text: str


@dataclass(frozen=True)
class Change:
    """One metric of one region: over the chosen ranks, or on `rank`. Values are means over runs.

    `status` is "better", "worse", "same", "noise" if `delta` is within the band of ± `noise`,
    "new" or "gone" if only one side entered the region, or "unmeasured" if a side lacks the metric.
    `noise` is None without repeated runs or samples, and `pct` if the baseline is 0. Of a line or
    function, `region` is its name and `code` says more.
    """

    region: str
    rank: int | None
    metric: str
    status: str
    baseline: float | None
    candidate: float | None
    delta: float | None = None
    pct: float | None = None
    noise: float | None = None
    code: Code | None = None

    @property
    def size_pct(self) -> float:
        """The magnitude of `pct`. What appears, vanishes or leaves 0 has changed without bound."""
        if self.pct is not None:
            return abs(self.pct)
        return 0.0 if self.status in ("same", "unmeasured") else math.inf

    def exceeds(self, pct: float, amount: float = 0.0) -> bool:
        """Whether it is larger than both limits. `amount` is in the metric's unit."""
        return self.size_pct > pct + ROUNDING and abs(self.delta or 0) > amount


def change_of(
    metric: str,
    region: str,
    rank: int | None,
    before: list[float] | None,
    after: list[float] | None,
    higher_is_better: bool,
    sampling_variance: float = 0.0,
) -> Change:
    """`sampling_variance` is that of the difference. None is a side without the region."""
    if not before or not after:
        status = "new" if before is None else "gone" if after is None else "unmeasured"
        means = (fmean(values) if values else None for values in (before, after))
        return Change(region, rank, metric, status, next(means), next(means))
    old, new = Repeats.of(before), Repeats.of(after)
    status, noise = judge(old, new, higher_is_better, sampling_variance)
    delta = new.mean - old.mean
    pct = 100 * delta / abs(old.mean) if old.mean else None
    return Change(region, rank, metric, status, old.mean, new.mean, delta, pct, noise)
