"""What is measured besides the times of regions. Each has a folder, and its name in MEASUREMENTS.

A measurement may have any of these:

- QUANTITIES, for the registry.
- sections(view, detail). They are of regions, or with IS_OF_CODE of lines and functions. FIGURES is
  what a page shows of its findings that have no cost.
- findings(view), and refine_findings(view, findings), which returns all with what it can add.
- For the Chrome trace: call_arguments(view, lane, calls), arrays by name with NaN for none, and
  counter_tracks(view), which yields lists of (name, rank, nanoseconds, value).
"""

from __future__ import annotations

from collections.abc import Iterable
from types import ModuleType
from typing import Any

from ..base.errors import ExplainedError
from ..model.quantities import CORE, Quantity
from ..model.view import View
from . import counters, gpu, lines, memory, mpi, samples, tables
from .counters.quantities import counted

MEASUREMENTS: tuple[ModuleType, ...] = (samples, lines, memory, mpi, counters, gpu, tables)

QUANTITIES: dict[str, Quantity] = {
    quantity.key: quantity
    for quantities in (CORE, *(getattr(it, "QUANTITIES", ()) for it in MEASUREMENTS))
    for quantity in quantities
}
# Those that a table of regions can show, and be sorted by.
COLUMNS = {key: it for key, it in QUANTITIES.items() if it.read and not key.startswith("own_")}


def offered(name: str) -> list[Any]:
    """The function of that name of each measurement that has one."""
    return [getattr(it, name) for it in MEASUREMENTS if callable(getattr(it, name, None))]


class UnknownQuantityError(ExplainedError, ValueError):
    pass


def quantities_of(views: Iterable[View]) -> dict[str, Quantity]:
    """The registry, and the counters and metrics that any of these runs has."""
    found = (quantity for view in views for quantity in counted(view))
    return QUANTITIES | {it.key: it for it in found if it.key not in QUANTITIES}


def find_quantity(name: str, known: dict[str, Quantity]) -> Quantity:
    """The case and the unit may be left out, as in `dp` for `DP [MFLOP/s]`."""
    if name in known:
        return known[name]
    alike = [key for key in known if name.lower() in (key.lower(), key.lower().split(" [")[0])]
    if len(alike) != 1:
        raise UnknownQuantityError(f"no metric {name!r}; there are: {', '.join(alike or known)}")
    return known[alike[0]]
