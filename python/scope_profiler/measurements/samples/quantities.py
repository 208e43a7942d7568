"""The sampled times that runs can be compared by."""

from functools import partial

import numpy as np

from ...model.estimates import Estimate, Estimates
from ...model.quantities import Quantity
from ...model.stacks import FileFilters
from ...model.view import View
from .data import samples


def _is_sampled(view: View) -> bool:
    return bool(samples(view))


def _times(subject: str, view: View, files: FileFilters, least: float) -> Estimates | None:
    """Of each line or function with `least` percent. n samples are uncertain by the root of n."""
    if not (found := samples(view).select(None, None, None, *files)).ranks:
        return None
    rows = []
    for spot in (found.lines if subject == "line" else found.functions)(None, least):
        times = np.array(list(spot.rank_times.values()))
        rows.append(Estimate(spot.frame, times, times * spot.time / max(spot.samples, 1)))
    return Estimates(found.ranks, found.time, rows)


_sampled = partial(
    Quantity, source="samples", option="--sample", is_usual=True, is_recorded=_is_sampled
)

QUANTITIES = tuple(
    _sampled(
        *(f"{subject}_time", "s", "CPU time", "sum", f"{which} CPU time, summed over ranks"),
        subject=subject,
        estimates=partial(_times, subject),
    )
    for subject, which in (("line", "sampled"), ("function", "own"))
)
