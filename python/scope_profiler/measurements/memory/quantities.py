"""The sizes that runs can be compared by."""

from functools import partial

from ...model.quantities import Quantity
from ...model.view import View
from .data import memory
from .estimates import peak_rss, sizes


def _is_sampled(view: View) -> bool:
    return bool(memory(view))


_sampled = partial(Quantity, option="--memory", is_recorded=_is_sampled, source="memory")
_USUAL = ("region_peak", "line_peak", "line_unfreed")
_SIZES = (
    ("peak", "max", "most bytes live at once, on the rank with the most"),
    ("unfreed", "max", "bytes never freed, on the rank with the most"),
    ("allocated", "sum", "bytes allocated, summed over ranks"),
)

QUANTITIES = (
    _sampled(
        *("peak_rss", "B", "RSS", "max", "highest RSS of any rank"),
        source="process",
        option="",
        estimates=peak_rss,
        subject="run",
        is_usual=True,
    ),
    *(
        _sampled(
            key,
            "B",
            size,
            fold,
            meaning,
            subject=subject,
            is_usual=key in _USUAL,
            estimates=partial(sizes, subject, size),
        )
        for subject in ("region", "line")
        for size, fold, meaning in _SIZES
        for key in [f"{subject}_{size}"]
    ),
)
