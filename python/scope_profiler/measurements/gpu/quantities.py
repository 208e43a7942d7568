"""A region's time on the GPU."""

from functools import partial

from ...model.quantities import Quantity
from .data import has_gpu_times, on_gpu

_timed = partial(Quantity, source="gpu", option="--gpu", is_recorded=has_gpu_times)

QUANTITIES = (
    _timed(
        *("gpu_total", "s", "GPU time", "sum", "GPU time, summed over ranks"),
        read=lambda totals: on_gpu(totals).total,
        member="gpu_total_duration",
        column="gpu_total_ns",
    ),
    _timed(
        *("gpu_avg", "s", "GPU call", "mean", "GPU time of the mean call of all ranks"),
        read=lambda totals: on_gpu(totals).avg,
        of_call=True,
        member="gpu_average_duration",
    ),
)
