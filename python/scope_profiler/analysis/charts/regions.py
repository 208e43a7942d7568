"""Which rows of `view.regions` a chart shows, and what its reader must know."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ...base.errors import NoDataError
from ...base.words import counted
from ...model.endings import rank_states
from ...model.totals import Totals
from ...model.view import View

_CAVEATS = {
    b"unfinished": "did not finish: in totals, open calls last until a rank was last heard from.",
    b"failed": "failed, and may not have done all the work.",
    b"missing": "left no data.",
}


def regions_of(view: View) -> Totals:
    """`view.regions`, or a NoDataError that says why there are none."""
    if len(view.has_rank) and not view.ranks:
        raise NoDataError(
            f"{view.label} has {counted(len(view.has_rank), 'rank')}, none of them chosen"
        )
    if not len(view.regions):
        cause = "region that passes the filters" if len(view.stats) else "regions"
        raise NoDataError(f"{view.label} has no {cause}")
    return view.regions


def cut_note(shown: int, count: int, which: str = "with the most time") -> list[str]:
    return [f"The {shown} of {count:,} regions {which}."] if shown < count else []


def largest(
    view: View, limit: int, among: Sequence[int] | None = None, own: bool = False
) -> tuple[list[int], list[str]]:
    """The regions with the most time, in their own order, and a note if that is not all."""
    regions = regions_of(view)
    rows = list(range(len(regions)) if among is None else among)
    times = (regions.exclusive if own else regions.total)[rows]
    kept = np.sort(np.argsort(-times, kind="stable")[:limit])
    which = f"with the most {'own ' if own else ''}time"
    return [rows[index] for index in kept], cut_note(limit, len(rows), which)


def caveats(view: View) -> list[str]:
    """Sentences on the ranks that did not end well."""
    states = rank_states(view.tables.rank_info)[view.ranks]
    counts = {text: int((states == state).sum()) for state, text in _CAVEATS.items()}
    return [f"{counted(count, 'rank')} {text}" for text, count in counts.items() if count]
