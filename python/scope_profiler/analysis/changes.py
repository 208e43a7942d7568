"""One value of a baseline and a candidate, and whether its change is more than noise."""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import fmean

_STANDARD_ERRORS = 2
ROUNDING = 1e-9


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


def change_of(
    metric: str,
    region: str,
    rank: int | None,
    before: list[float] | None,
    after: list[float] | None,
    higher_is_better: bool,
    sampling_variance: float = 0.0,
) -> Change:
    """`sampling_variance` is that of the difference. Repeated runs cannot scatter by less."""
    if not before or not after:
        status = "new" if before is None else "gone" if after is None else "unmeasured"
        means = (fmean(values) if values else None for values in (before, after))
        return Change(region, rank, metric, status, next(means), next(means))
    old, new, noise = fmean(before), fmean(after), _noise(before, after)
    if sampling_variance:
        noise = max(noise or 0, _STANDARD_ERRORS * math.sqrt(sampling_variance))
    delta = new - old
    if math.isclose(old, new, rel_tol=ROUNDING):
        status = "same"
    elif noise is not None and abs(delta) <= noise:
        status = "noise"
    else:
        status = "better" if (delta > 0) == higher_is_better else "worse"
    pct = 100 * delta / abs(old) if old else None
    return Change(region, rank, metric, status, old, new, delta, pct, noise)


def _variance(values: list[float]) -> float:
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _noise(before: list[float], after: list[float]) -> float | None:
    """Of the difference of the means. A single run is taken to scatter as the other side does."""
    variances = [_variance(values) for values in (before, after) if len(values) > 1]
    if not variances:
        return None
    return _STANDARD_ERRORS * math.sqrt(variances[0] / len(before) + variances[-1] / len(after))
