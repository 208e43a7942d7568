"""A region's counts on one rank, in the shapes of LIKWID's marker report and of perf's totals."""

from __future__ import annotations

from types import SimpleNamespace

from ..base.light import cached_property
from ..base.optional import reading, require

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator
    from typing import Any, TextIO

    from ..format.tables import Rows, Tables
    from ..measurements.counters.data import Sum
    from ..model.view import View
    from .regions import MPIRegion, Region


class PerfEventTotals(SimpleNamespace):
    """`values` are the counts by event, summed over `calls`."""

    calls: int
    values: dict[str, float]

    def __init__(self, calls: int = 0, values: dict[str, float] | None = None) -> None:
        super().__init__(calls=calls, values=values or {})


class LikwidRegionResult(SimpleNamespace):
    """`events` and `metrics` have a row per name, and a column per entry of `cpus`."""

    tag: str
    group_id: int
    group_name: str
    cpus: list[int]
    times: Rows
    call_counts: Rows
    event_names: list[str]
    counter_names: list[str]
    events: Rows
    metric_names: list[str]
    metrics: Rows
    source: str

    def __init__(self, tag: str = "", **members: Any) -> None:
        import numpy as np

        super().__init__(tag=tag, group_id=-1, group_name="", source="full_api")
        for name in ("cpus", "event_names", "counter_names", "metric_names"):
            setattr(self, name, list(members.pop(name, ())))
        self.times = np.array(members.pop("times", ()), float)
        self.call_counts = np.array(members.pop("call_counts", ()), int)
        for name, rows in ("events", self.event_names), ("metrics", self.metric_names):
            values = np.array(members.pop(name, ()), float)
            setattr(self, name, values.reshape(len(rows), len(self.cpus)))
        vars(self).update(members)

    @property
    def event_labels(self) -> list[str]:
        """An event on several counters is `EVENT:COUNTER`."""
        names, counters = self.event_names, self.counter_names
        return [
            f"{name}:{counters[index]}" if counters and names.count(name) > 1 else name
            for index, name in enumerate(names)
        ]

    def as_dict(self) -> dict[str, Any]:
        return vars(self) | {"event_labels": self.event_labels}

    def _columns(self) -> Iterator[dict[str, Any]]:
        for thread, cpu in enumerate(self.cpus):
            place = {"region": self.tag, "thread": thread, "cpu": cpu, "group": self.group_name}
            yield (
                place
                | {"time": float(self.times[thread]), "call_count": int(self.call_counts[thread])}
                | dict(zip(self.event_labels, self.events[:, thread].tolist(), strict=True))
                | dict(zip(self.metric_names, self.metrics[:, thread].tolist(), strict=True))
            )


def _counted(regions: Iterable[MPIRegion], by_likwid: bool) -> Iterator[tuple[Region, list[Sum]]]:
    for region in regions:
        for part in region.regions.values() if region.counters else ():
            sums = part._counters.sums(part._outermost)
            sums = [s for s in sums if s.group[1] != "RESOURCES"]
            if sums := [s for s in sums if (s.group[0] == "likwid") == by_likwid]:
                yield part, sums


def _converted(tables: Tables, backend: str) -> Iterator[tuple[int, str, dict[str, Any]]]:
    import json

    for row in tables.records("region_counters", "rank", "name", "backend", "record"):
        if row["backend"] == backend:
            yield row["rank"], row["name"], json.loads(row["record"])


def _by_perf_names(values: dict[str, Any]) -> dict[str, Any]:
    """The counts again, under the names that the setting perf_events takes."""
    from ..base.perf_events import OS_EVENTS, PERF_EVENTS

    named = {name: values.get(f"perf::{name.upper()}") for name in PERF_EVENTS}
    for name, parts in OS_EVENTS.items():
        if values.keys() >= set(parts):
            named[name] = sum(values[part] for part in parts)
    return {name: value for name, value in named.items() if value is not None}


def perf_events(
    tables: Tables, regions: Iterable[MPIRegion]
) -> dict[int, dict[str, PerfEventTotals]]:
    from ..measurements.counters.data import widest

    found: dict[int, dict[str, PerfEventTotals]] = {}
    for rank, name, record in _converted(tables, "perf"):
        found.setdefault(rank, {})[name] = PerfEventTotals(**record)
    for part, sums in _counted(regions, by_likwid=False):
        values = {name: int(n) if n.is_integer() else n for name, (n, _) in widest(sums).items()}
        if tables.metadata.get("option_events"):
            values |= _by_perf_names(values)
        found.setdefault(part.rank, {})[part.name] = PerfEventTotals(part.num_calls, values)
    return dict(sorted(found.items()))


def likwid_regions(
    tables: Tables, regions: Iterable[MPIRegion]
) -> dict[int, dict[str, LikwidRegionResult]]:
    """A rank's CPUs are counted together, so there is one column, named for the first of them."""
    from ..measurements.counters.data import widest

    found: dict[int, dict[str, LikwidRegionResult]] = {}
    for rank, name, record in _converted(tables, "likwid"):
        found.setdefault(rank, {})[name] = LikwidRegionResult(**record)
    for part, sums in _counted(regions, by_likwid=True):
        counts, metrics = widest(sums), part.metrics
        symbols = {count.name: count.symbol for count in sums}
        first_cpu = tables.rank_info["cpus"][part.rank].replace(b"-", b",").partition(b",")[0]
        found.setdefault(part.rank, {})[part.name] = LikwidRegionResult(
            part.name,
            group_id=0,
            group_name=sums[0].group[1],
            cpus=[int(first_cpu or -1)],
            times=[part._counters.seconds(part._outermost)],
            call_counts=[part.num_calls],
            event_names=counts,
            counter_names=[symbols[name] for name in counts],
            events=[total for total, _ in counts.values()],
            metric_names=metrics,
            metrics=list(metrics.values()),
        )
    return dict(sorted(found.items()))


class ResultsOfCounters:
    """The members of results that give those."""

    is_root: bool
    view: View

    @property
    def _regions(self) -> dict[str, MPIRegion]:
        raise NotImplementedError

    @cached_property
    def _likwid(self) -> dict[int, dict[str, LikwidRegionResult]]:
        return likwid_regions(self.view.tables, self._regions.values()) if self._regions else {}

    @cached_property
    def _perf_events(self) -> dict[int, dict[str, PerfEventTotals]]:
        return perf_events(self.view.tables, self._regions.values()) if self._regions else {}

    @property
    def has_likwid(self) -> bool:
        return bool(self._likwid)

    @property
    def likwid_ranks(self) -> list[int]:
        return list(self._likwid)

    def get_likwid_regions(self, rank: int | None = None) -> dict[Any, Any]:
        """One rank's by name, or a dict of those by rank."""
        return self._likwid if rank is None else self._likwid.get(rank, {})

    def get_likwid_region(self, tag: str, rank: int = 0) -> LikwidRegionResult:
        if tag not in self._likwid.get(rank, {}):
            raise KeyError(f"LIKWID counted no region {tag!r} on rank {rank}")
        return self._likwid[rank][tag]

    def _likwid_rows(self) -> list[dict[str, Any]]:
        return [
            {"rank": rank} | column
            for rank, regions in self._likwid.items()
            for region in regions.values()
            for column in region._columns()
        ]

    def likwid_to_dataframe(self) -> Any:
        return require("pandas", "a DataFrame").DataFrame(self._likwid_rows())

    def print_likwid_summary(self, stream: TextIO | None = None) -> None:
        if self.is_root:
            with reading():
                from ..model.text import print_sections
                from .summary import likwid_section
            print_sections([likwid_section(self._likwid_rows())], stream)

    @property
    def has_perf_events(self) -> bool:
        return bool(self._perf_events)

    def get_perf_events(self, rank: int | None = None) -> dict[Any, Any]:
        """The counts of all back ends but LIKWID: one rank's by region, or those by rank."""
        return self._perf_events if rank is None else self._perf_events.get(rank, {})
