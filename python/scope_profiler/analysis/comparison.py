"""Compares a candidate with a baseline, each one run or several. noise.py gives the verdicts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import TypeAlias

from ..base.filters import Patterns, Ranks, as_patterns, as_ranks, as_tuple
from ..base.progress import progress
from ..base.words import counted, listed, one_of
from ..measurements import QUANTITIES, find_quantity, quantities_of
from ..model.endings import has_failed
from ..model.quantities import CORE, Quantity
from ..model.view import View
from ..results.profile import ProfilingResults
from .changes import Change, change_of
from .environment import EnvironmentChange, environment_changes
from .sampled_changes import SampledComparison

Runs: TypeAlias = "ProfilingResults | Sequence[ProfilingResults]"
_Key: TypeAlias = "tuple[str, str, int | None]"  # metric, region and rank

ORDERS = ("delta", "pct", "name")


@dataclass(frozen=True)
class _Measured:
    """A region that was entered has a list, with a value from each run that measured it.

    The times in `cut_short` hold a call that never ended, and so are lower bounds.
    """

    values: dict[_Key, list[float]] = field(default_factory=dict)
    cut_short: set[_Key] = field(default_factory=set)

    def add(self, quantity: Quantity, part: View, rank: int | None) -> None:
        is_span = quantity.source == "statistics" and quantity.unit == "s" and not quantity.of_call
        for row, (region, value) in enumerate(quantity.values(part).items()):
            found = self.values.setdefault(key := (quantity.key, region, rank), [])
            if value is not None and math.isfinite(value):
                found.append(value)
                if is_span and part.regions.open_calls[row]:
                    self.cut_short.add(key)

    def against(self, other: _Measured, key: _Key) -> list[float] | None:
        """A lower bound can show only that this side took longer."""
        own, others = self.values.get(key), other.values.get(key)
        is_less = own and others and fmean(own) < fmean(others)
        return [] if is_less and key in self.cut_short else own


@dataclass(frozen=True)
class Side:
    """`incomplete` are the files or labels of the runs in which a rank is unfinished or missing.

    `failed` are those in which one ended with an error.
    """

    files: list[str | None]
    labels: list[str]
    num_ranks: list[int]
    incomplete: list[str]
    failed: list[str]


@dataclass(frozen=True)
class Comparison:
    """`changes` go metric by metric. `wall_time` is of the whole runs. Text is unescaped."""

    baseline: Side
    candidate: Side
    ranks: list[int]  # the chosen ones that any run has
    metrics: list[Quantity]
    wall_time: Change
    changes: list[Change]
    environment: list[EnvironmentChange]
    notes: list[str]

    def regressions(self, allowed_pct: float = 0) -> list[Change]:
        """Worse by more than `allowed_pct`, and by more than the noise."""
        return self._beyond("worse", allowed_pct)

    def improvements(self, least_pct: float = 0) -> list[Change]:
        return self._beyond("better", least_pct)

    def _beyond(self, status: str, pct: float) -> list[Change]:
        return [c for c in self.changes if c.status == status and c.exceeds(pct)]


def compare(
    baseline: Runs,
    candidate: Runs,
    metrics: str | Iterable[str] | None = "total",
    *,
    include: Patterns = None,
    exclude: Patterns = None,
    ranks: Ranks = None,
    by_rank: bool = False,
    sort: str = "delta",
    higher_is_better: bool | None = None,
    files: Patterns = None,
    exclude_files: Patterns = None,
    min_share: float = 1.0,
) -> Comparison:
    """A metric is a key of METRICS, a counter or a derived metric; else ValueError.

    `sort` is one of ORDERS. `higher_is_better` overrides what the metrics' names suggest.
    None for `metrics` is the total, and the main ones of what all runs sampled. The last three
    choose the lines; `min_share` is in percent.
    """
    runs = [[s] if isinstance(s, ProfilingResults) else list(s) for s in (baseline, candidate)]
    if not all(runs):
        raise ValueError("a comparison needs a run on each side")
    one_of(ORDERS, sort, "order")
    # An iterator would serve only the first run.
    filters = as_patterns(include), as_patterns(exclude), as_ranks(ranks)
    wholes = [[run.view for run in side] for side in runs]
    sides = [[view.select(*filters) for view in side] for side in wholes]
    quantities = _quantities(metrics, wholes[0] + wholes[1])
    if higher_is_better is not None:
        quantities = [replace(it, higher_is_better=higher_is_better) for it in quantities]
    sampled = SampledComparison(sides, (as_tuple(files), as_tuple(exclude_files)), min_share)
    parts = _by_metric(sides, quantities, by_rank, sampled)
    changes = [change for part in parts for change in _sorted(part, sort)]
    old, new = map(_describe, wholes)
    notes = [*_notes(old, new, changes), *_lacks(wholes[0] + wholes[1], quantities, changes)]
    chosen = max((view.ranks for view in sides[0] + sides[1]), key=len)
    wall_time, environment = _wall_time(*wholes), environment_changes(*wholes)
    return Comparison(old, new, chosen, quantities, wall_time, changes, environment, notes)


def comparable(views: Iterable[View] = ()) -> dict[str, Quantity]:
    """The registry with these runs' counters, the total first.

    A rank's number is no amount, and a share moves with its whole, so those are left out.
    """
    known = {"total": QUANTITIES["total"]} | quantities_of(views)
    shares = {it.key for it in CORE if it.key.endswith("percent")}
    return {key: it for key, it in known.items() if it.fold != "rank" and key not in shares}


METRICS = comparable()  # those that need no profile to be known


def _quantities(metrics: str | Iterable[str] | None, views: list[View]) -> list[Quantity]:
    known = comparable(views)
    if metrics is None:
        return [it for it in known.values() if it.is_usual and all(map(it.is_in, views))]
    return list(dict.fromkeys(find_quantity(name, known) for name in as_tuple(metrics)))


def _by_metric(
    sides: list[list[View]], quantities: list[Quantity], by_rank: bool, sampled: SampledComparison
) -> Iterator[Iterable[Change]]:
    of_regions = [quantity for quantity in quantities if quantity.read]
    before, after = (_measure(side if of_regions else [], of_regions, by_rank) for side in sides)
    for it in quantities:
        yield _changes(it, before, after) if it.read else sampled.changes(it, by_rank)


def _measure(side: list[View], quantities: list[Quantity], by_rank: bool) -> _Measured:
    measured = _Measured()
    steps = sum(len(whole.ranks) if by_rank else 1 for whole in side)
    with progress("Comparing", steps) as advance:
        for part in (part for whole in side for part in (whole.by_rank() if by_rank else [whole])):
            for quantity in quantities:
                measured.add(quantity, part, part.ranks[0] if by_rank else None)
            advance(1)
    return measured


def _changes(quantity: Quantity, before: _Measured, after: _Measured) -> Iterator[Change]:
    for key in (key for key in before.values | after.values if key[0] == quantity.key):
        if (sides := (before.against(after, key), after.against(before, key))) != ([], []):
            yield change_of(*key, *sides, quantity.higher_is_better)


def _sorted(changes: Iterable[Change], order: str) -> list[Change]:
    by_name = sorted(changes, key=lambda change: (change.region, change.rank or 0))
    if order == "pct":
        return sorted(by_name, key=lambda change: -change.size_pct)
    return sorted(by_name, key=lambda change: -_size(change)) if order == "delta" else by_name


def _size(change: Change) -> float:
    if change.status == "unmeasured":
        return -1.0
    return abs((change.candidate or 0) - (change.baseline or 0))


def _wall_time(baseline: list[View], candidate: list[View]) -> Change:
    before, after = (
        [it.wall_seconds for it in side if it.wall_seconds is not None and it.wall_seconds >= 0]
        for side in (baseline, candidate)
    )
    return change_of("wall_time", "", None, before, after, higher_is_better=False)


def _names(views: Iterable[View]) -> list[str]:
    return [view.file_path or view.label for view in views]


def _describe(side: list[View]) -> Side:
    return Side(
        [view.file_path for view in side],
        [view.label for view in side],
        [len(view.ranks) for view in side],
        _names(view for view in side if (view.tables.rank_info["status"] != b"finished").any()),
        _names(view for view in side if has_failed(view.tables.rank_info).any()),
    )


def _notes(baseline: Side, candidate: Side, changes: list[Change]) -> Iterator[str]:
    for name, side in (("baseline", baseline), ("candidate", candidate)):
        for label in side.incomplete:
            yield f"Not every rank of the {name} {label} finished: its times end early."
        for label in side.failed:
            yield f"The {name} {label} failed, and may not have done all its work."
    if shared := sorted(filter(None, set(baseline.files).intersection(candidate.files))):
        yield f"Both sides have {listed(shared)}."
    if len({*baseline.num_ranks, *candidate.num_ranks}) > 1:
        yield "The runs differ in their number of ranks: compare rank_mean or rank_max, not sums."
    unmeasured: dict[str, set[str]] = {}
    for change in changes:
        if change.status == "unmeasured" and not change.code:
            unmeasured.setdefault(change.metric, set()).add(change.region)
    for metric, regions in unmeasured.items():
        yield f"{metric} was measured on one side only in {counted(len(regions), 'region')}."


def _lacks(views: list[View], quantities: list[Quantity], changes: list[Change]) -> Iterator[str]:
    for option, quantity in {it.option: it for it in quantities if it.option}.items():
        if names := _names(view for view in views if not quantity.is_in(view)):
            yield f"There is no data of {option} in {listed(names)}."
    codes = (change.code for change in changes if change.code and not change.code.text)
    if any(code.baseline_line or code.candidate_line for code in codes):
        yield "Lines without source text are matched by their number, which an edit can move."
