"""The rows and columns of tables of quantities."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from .blocks import Cell, Column, of_ranks
from .quantities import Quantity
from .totals import Totals
from .units import Unit
from .view import View

Record = dict[str, Any]

_UNITS: dict[str, Unit] = {
    **dict.fromkeys(("ranks", "calls", "open_calls"), "count"),
    "slowest_rank": "id",
    "imbalance": "+%",
}


def records(totals: Totals, wanted: Iterable[Quantity]) -> list[Record]:
    """For each row, its `name`, and these quantities by their keys in JSON."""
    fields = {"name": totals.names} | {it.field: it.listed(totals) for it in wanted}
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]


def _calls(row: Record) -> Cell:
    if count := row["open_calls"]:
        return Cell(row["calls"], f" + {count:,} open", tone="bad")
    return Cell(row["calls"])


def column_of(quantity: Quantity, view: View) -> Column:
    """Of records that have the quantity, and for calls also `open_calls`."""
    key, over = quantity.key, quantity.fold
    if over in ("sum", "mean", "min", "max") and not quantity.of_call:
        over = of_ranks(over, view.ranks)
    unit: Any = _UNITS.get(key, quantity.unit)
    value = _calls if key == "calls" else quantity.field
    return Column(quantity.heading, value, unit, over, has_bar=key.endswith("percent"))
