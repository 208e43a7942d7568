"""Each counter and derived metric of a profile is a quantity, under its own name."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial

import numpy as np

from ...format.tables import Rows, plain
from ...model.quantities import Quantity
from ...model.totals import Totals
from ...model.view import View
from .data import Counters

# Work done per time, cycle or byte, and shares of what went well.
_MORE_IS_BETTER = re.compile(
    r"(FLOP|Bytes?|UOPS|B|M)/s\]|FLOP per|\bIPC\b|intensity|utili[sz]ation|\bhit|vectori[sz]|MHz",
    re.IGNORECASE,
)


def _read(source: str, name: str, totals: Totals) -> Rows:
    if source not in totals.cache:
        counters = totals.tree.measured(Counters)
        read = counters.counts if source == "counter" else counters.metrics
        totals.cache[source] = [read(totals.outermost_rows(row)) for row in range(len(totals))]
    return np.array([values.get(name, np.nan) for values in totals.cache[source]], float)


def counted(view: View) -> Iterator[Quantity]:
    for name in map(plain, view.tables.metric_names["name"]):
        words = name, "", name, "of the sums", "from the counts summed over ranks"
        read, is_rate = partial(_read, "metric", name), bool(_MORE_IS_BETTER.search(name))
        yield Quantity(*words, read, source="metric", higher_is_better=is_rate)
    for name in map(plain, view.tables.counter_names["name"]):
        words = name, "", name, "sum", "count, summed over ranks"
        yield Quantity(*words, partial(_read, "counter", name), source="counter")
