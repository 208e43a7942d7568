"""A row of a view's totals and its events, as a region's members. Durations are seconds."""

from __future__ import annotations

from ..base.light import cached_property

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ..format.tables import Rows
    from ..model.quantities import Quantity
    from ..model.totals import Totals

FROM_EVENTS = {
    **{f"{kind}_duration": f"{kind}_duration" for kind in ("first", "last", "std")},
    **{f"p{n}{suffix}": f"p{n}_duration" for n in (50, 95, 99) for suffix in ("", "_duration")},
}


class Summary(dict[str, "Any"]):
    """Holds what the statistics give. A key that needs the timeline is computed when asked for."""

    def __init__(self, region: Statistics, leading: dict[str, Any]) -> None:
        from ..measurements import COLUMNS

        super().__init__(leading)
        for quantity in COLUMNS.values():
            value = region._value(quantity) if quantity.member else None
            if value is not None or (quantity.member and not quantity.is_recorded):
                self[quantity.member] = value
            if quantity.key == "total":
                self["inclusive_duration"] = value
        self._region = region

    def __missing__(self, key: str) -> Any:
        return getattr(self._region, FROM_EVENTS[key])

    def __contains__(self, key: object) -> bool:
        return key in FROM_EVENTS or super().__contains__(key)

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401 (this is get)

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def member(key: str) -> float | None:
    """A region's property for the quantity with this key, typed as its value."""
    return property(lambda region: region._value(key))  # type: ignore[return-value]


def _of_calls(statistic: Callable[[Rows, Rows], Any]) -> float | None:
    """Such a property for a statistic of the calls' starts and durations."""
    return property(lambda region: region._from_all_events(statistic))  # type: ignore[return-value]


def _percentile(percent: int) -> float | None:
    return property(lambda it: it.percentile_duration(percent))  # type: ignore[return-value]


class Statistics:
    """What both kinds of region have. What was not measured is None."""

    def __init__(self, totals: Totals, row: int) -> None:
        self._totals, self._row, self._tree = totals, row, totals.tree
        self._id = int(totals.region_ids[row])
        info = self._tree.tables.described_regions[self._id]
        self.category = str(self._tree.tables.categories[self._id])
        self.name: str = info["name"]
        self.tags: tuple[str, ...] = tuple(filter(None, info["tags"].split(",")))
        self.source_file: str | None = info["file"] or None
        self.source_lineno: int | None = info["line"] if info["line"] >= 0 else None
        self.source_text: str | None = info.get("source") or None

    @property
    def has_source(self) -> bool:
        return self.source_file is not None

    @cached_property
    def _stats(self) -> Rows:
        return self._totals.rows(self._row)

    @cached_property
    def _outermost(self) -> Rows:
        return self._totals.outermost_rows(self._row)

    def _value(self, quantity: Quantity | str) -> Any:
        """The statistics of no calls at all are 0, as those of a thread that never entered."""
        if isinstance(quantity, str):
            from ..measurements import QUANTITIES

            quantity = QUANTITIES[quantity]
        value = quantity.at(self._totals, self._row)
        return 0.0 if value is None and not (len(self._stats) or quantity.is_recorded) else value

    @property
    def num_calls(self) -> int:
        """Completed calls, at every depth of a recursion."""
        return int(self._totals.calls[self._row])

    @property
    def open_calls(self) -> int:
        """Calls that never ended, because their rank died."""
        return int(self._totals.open_calls[self._row])

    @property
    def has_timing(self) -> bool:
        return self.num_calls > 0

    total_duration = inclusive_duration = member("total")
    exclusive_duration = total_exclusive_duration = member("exclusive")
    average_duration, min_duration, max_duration = member("avg"), member("min"), member("max")

    def _for_each_call(self, values: Callable[[int, int], Rows]) -> Rows:
        return self._tree.for_each_call(self._stats, values)

    @cached_property
    def _events(self) -> Rows:
        import numpy as np

        tables = self._tree.tables
        if not self.num_calls:
            return np.zeros(0, tables.event_type)
        return self._for_each_call(tables.events)

    @cached_property
    def _lanes(self) -> Rows:
        import numpy as np

        events = self._tree.tables.event_rows
        return self._for_each_call(lambda lane, path: np.full(len(events(lane, path)), lane))

    @property
    def durations(self) -> Rows:
        """One per call that the timeline has."""
        durations: Rows = self._events["duration_ns"] / 1e9
        return durations

    inclusive_durations = durations

    @property
    def exclusive_durations(self) -> Rows:
        return self._for_each_call(self._tree.exclusive_ns) / 1e9

    @property
    def has_event_data(self) -> bool:
        """Whether the timeline has every call. If not, the statistics that need it are None."""
        return len(self._events) == self.num_calls

    def _from_all_events(self, statistic: Any) -> float | None:
        if not self.has_event_data or (self.open_calls and not self.num_calls):
            return None
        starts, durations = self._events["start_ns"], self._events["duration_ns"]
        return float(statistic(starts, durations)) / 1e9 if len(starts) else 0.0

    def percentile_duration(self, percentile: float) -> float | None:
        import numpy as np

        if not 0 <= percentile <= 100:
            raise ValueError(f"a percentile is from 0 to 100, not {percentile}")
        return self._from_all_events(lambda _, durations: np.percentile(durations, percentile))

    p50_duration, p95_duration, p99_duration = _percentile(50), _percentile(95), _percentile(99)
    std_duration = _of_calls(lambda _, durations: durations.std())
    first_duration = _of_calls(lambda starts, durations: durations[starts == starts.min()].max())
    first_start_time = _of_calls(lambda starts, _: starts.min())
    last_end_time = _of_calls(lambda starts, durations: (starts + durations).max())

    @property
    def last_duration(self) -> float | None:
        """Of the call that ends last."""
        return self._from_all_events(self._last)

    def _last(self, starts: Rows, durations: Rows) -> Any:
        from ..format.tables import CONVERTED

        ends = starts + durations
        if CONVERTED not in self._tree.tables.metadata:
            return durations[ends == ends.max()].max()
        # The pure-Python package takes the last to start, on the rank that leaves last.
        ranks = self._tree.tables.lanes["rank"][self._lanes]
        return durations[ranks == ranks[ends.argmax()]][-1]
