"""The sampled sizes that a comparison takes, with their variances."""

from __future__ import annotations

import numpy as np

from ...model.estimates import Estimate, Estimates
from ...model.stacks import FileFilters
from ...model.view import View
from .data import memory
from .records import MemoryFigures

WHOLE_RUN = "(whole run)"
_LEAST_STRETCH = 64 << 10


def _variance(figures: MemoryFigures, size: str, stretch: int) -> float:
    """Each stretch of small allocations is one draw. Large allocations count exactly."""
    value = getattr(figures, size)
    if size == "unfreed" or (size == "peak" and 2 * figures.unfreed >= value > 0):
        variance = figures.unfreed_error**2 * value / max(figures.unfreed, 1)
    else:
        variance = value * max(stretch - figures.allocated / max(figures.allocations, 1), 0)
    return float(max(variance, min(value, _LEAST_STRETCH) ** 2))


def sizes(
    subject: str, size: str, view: View, files: FileFilters, least: float
) -> Estimates | None:
    """Of each line or region with `least` percent. `size` is peak, unfreed or allocated."""
    if not (found := memory(view).select(None, None, None, *files)):
        return None
    processes = found.by_rank
    whole = max(process.peak for process in processes.values())
    if size == "allocated":
        whole = found._charged["allocated_bytes"].sum()
    rows = []
    for use in (found.lines if subject == "line" else found.regions)(None, least, size):
        if use.frame or view.is_shown[view.names.index(use.name)]:
            by_rank = use.by_rank.items()
            variances = [_variance(it, size, processes[rank].interval or 0) for rank, it in by_rank]
            values = np.array(list(use.per_rank(size).values()), float)
            rows.append(Estimate(use.frame or use.name, values, np.array(variances)))
    return Estimates(found.ranks, float(whole), rows)


def peak_rss(view: View, _files: FileFilters, _least: float) -> Estimates | None:
    """Every rank that ended has it. Of a killed rank, only --memory tells."""
    sampled, peaks = memory(view).by_rank, {}
    for rank in view.ranks:
        seen = sampled[rank].peak_rss if rank in sampled else None
        if (peak := max(view.rank_info[rank].get("peak_rss_bytes") or 0, seen or 0)) > 0:
            peaks[rank] = peak
    values = np.array(list(peaks.values()), float)
    return Estimates(list(peaks), 0, [Estimate(WHOLE_RUN, values, 0 * values)]) if peaks else None
