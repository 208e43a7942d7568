"""The sampled times that runs can be compared by."""

from functools import partial

from ...model.quantities import Quantity
from ...model.view import View
from .data import samples


def _is_sampled(view: View) -> bool:
    return bool(samples(view))


_sampled = partial(
    Quantity, source="samples", option="--sample", is_usual=True, is_recorded=_is_sampled
)

QUANTITIES = (
    _sampled(
        "line_time", "s", "CPU time", "sum", "sampled CPU time, summed over ranks", subject="line"
    ),
    _sampled(
        "function_time",
        "s",
        "CPU time",
        "sum",
        "own CPU time, summed over ranks",
        subject="function",
    ),
)
