"""One statistic for each region, or for each set of regions that the user combined."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

import numpy as np

from ...base.errors import NoDataError
from ...base.filters import is_chosen
from ...base.words import one_of
from ...measurements import QUANTITIES
from ...model.quantities import Quantity
from ...model.view import View
from .calls import require_timeline
from .regions import regions_of

METRICS = {
    "total": "total time",
    "own": "own time",
    "avg": "mean call",
    "min": "shortest call",
    "max": "longest call",
    "first": "first call",
    "last": "last call",
}
OWN = "(own time)"

Combinations = Mapping[str, "str | Iterable[str]"]


def quantity_of(metric: str, among: Collection[str] = METRICS) -> Quantity:
    """The plots say `own` for `exclusive`."""
    return QUANTITIES["exclusive" if one_of(among, metric, "metric") == "own" else metric]


class Durations:
    """Seconds over the chosen ranks, by bar. A bar is an index of `names`."""

    def __init__(self, view: View, combine: Combinations | None = None) -> None:
        self._view, self._totals = view, regions_of(view)
        sets = (combine or {}).items()
        bars: dict[str, int] = {}
        bar_of = []
        for name in view.regions.names:
            joined = (key for key, patterns in sets if is_chosen(name, patterns, None))
            bar_of.append(bars.setdefault(next(joined, name), len(bars)))
        self.names = list(bars)
        if len(bars) < len(bar_of):
            self._totals = view.totals(np.append(bar_of, -1)[view.regions.row_of_path], len(bars))

    def values(self, metric: str) -> dict[str, float]:
        """By name. NaN is what was not measured."""
        quantity = quantity_of(metric)
        values = quantity.of(self._totals)
        if quantity.source == "timeline" and np.isnan(values[self._totals.calls > 0]).any():
            require_timeline(self._view)
            raise NoDataError(f"{self._view.label} lacks some calls, so none is the {metric}")
        return dict(zip(self.names, values.tolist(), strict=True))

    def parts(self) -> list[dict[str, float]]:
        """Each bar's total time, split into its own and that of each region that it calls."""
        view, count = self._view, len(self._view.region_of)
        by_path = view.totals(np.arange(count), count)
        total, own = np.nan_to_num([by_path.total, by_path.exclusive])
        parts = [{OWN: 0.0} for _ in self.names]
        head_of = [-1] * (count + 1)  # the bar, while the path has not left its regions
        for path, (parent, region) in enumerate(view.tables.paths[["parent", "region"]].tolist()):
            bar, caller = self._totals.row_of_path[path], head_of[parent]
            if caller >= 0 and caller != bar and total[path] > 0:
                name = view.names[region] if bar < 0 else self.names[bar]
                parts[caller][name] = parts[caller].get(name, 0.0) + total[path]
            if bar >= 0 and (caller == bar or self._totals.is_in_total[path]):
                head_of[path] = bar
                parts[bar][OWN] += own[path]
        return parts
