"""Compares a candidate with a baseline, each one run or several. noise.py gives the verdicts."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeAlias

from ..base.filters import as_ranks, as_tuple
from ..base.progress import progress
from ..base.words import counted, listed, one_of
from ..model.endings import has_failed
from ..results.profile import ProfilingResults
from .changes import Change, change_of
from .environment import EnvironmentChange, environment_changes
from .quantities import Measurements, Quantity, find_quantity, quantities_of, usual_metrics
from .sampled_changes import SampledComparison
from .sampled_values import LineFilters
from .selection import Selection

if TYPE_CHECKING:
    from ..base.filters import Patterns, Ranks

Runs: TypeAlias = "ProfilingResults | Sequence[ProfilingResults]"
_Values: TypeAlias = "dict[tuple[str, str, int | None], list[float]]"  # by metric, region and rank

ORDERS = ("delta", "pct", "name")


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
    """A metric is a key of quantities.BUILT_IN, a counter or a derived metric; else ValueError.

    `sort` is one of ORDERS. `higher_is_better` overrides what the metrics' names suggest.
    None for `metrics` is the total, and the main ones of what all runs sampled. The last three
    choose the lines; `min_share` is in percent.
    """
    runs = [[s] if isinstance(s, ProfilingResults) else list(s) for s in (baseline, candidate)]
    if not all(runs):
        raise ValueError("a comparison needs a run on each side")
    one_of(ORDERS, sort, "order")
    include, exclude = (None if it is None else [*as_tuple(it)] for it in (include, exclude))
    ranks = as_ranks(ranks)
    sides = [[Selection(run, include, exclude, ranks) for run in side] for side in runs]
    known = quantities_of(sides[0] + sides[1])
    names = usual_metrics(runs[0] + runs[1]) if metrics is None else as_tuple(metrics)
    quantities = list(dict.fromkeys(find_quantity(name, known) for name in names))
    if higher_is_better is not None:
        quantities = [replace(q, higher_is_better=higher_is_better) for q in quantities]
    paths = as_tuple(files), as_tuple(exclude_files)
    filters = LineFilters(include, exclude, ranks, *paths, min_share)
    changes = [
        c for own in _by_metric(sides, quantities, by_rank, filters) for c in _sorted(own, sort)
    ]
    old, new = map(_describe, runs)
    notes = [*_notes(old, new, changes), *_sampling_notes(runs, quantities, changes)]
    chosen = max((selection.ranks for side in sides for selection in side), key=len)
    return Comparison(
        old, new, chosen, quantities, _wall_time(*runs), changes, environment_changes(*runs), notes
    )


def _by_metric(
    sides: list[list[Selection]], quantities: list[Quantity], by_rank: bool, filters: LineFilters
) -> Iterator[Iterable[Change]]:
    of_regions = [quantity for quantity in quantities if not quantity.is_sampled]
    before, after = (_measure(side, of_regions, by_rank) if of_regions else {} for side in sides)
    sampled = None
    for quantity in quantities:
        if quantity.is_sampled:
            runs = [[selection.results for selection in side] for side in sides]
            sampled = sampled or SampledComparison(runs, filters)
            yield sampled.changes(quantity, by_rank)
        else:
            yield _changes(quantity, before, after)


def _measure(side: list[Selection], quantities: list[Quantity], by_rank: bool) -> _Values:
    """A region that was entered has a list, with a value from each run that measured it."""
    values: _Values = {}
    steps = sum(len(whole.ranks) if by_rank else 1 for whole in side)
    with progress("Comparing", steps) as advance:
        for part in (part for whole in side for part in (whole.by_rank() if by_rank else [whole])):
            measured, rank = Measurements(part, quantities), part.ranks[0] if by_rank else None
            for quantity in quantities:
                for region in measured.regions:
                    found = values.setdefault((quantity.name, region.name, rank), [])
                    value = measured.value(region, quantity)
                    if value is not None and math.isfinite(value):
                        found.append(value)
            advance(1)
    return values


def _changes(quantity: Quantity, before: _Values, after: _Values) -> Iterator[Change]:
    for key in before | after:
        if key[0] == quantity.name and (before.get(key), after.get(key)) != ([], []):
            yield change_of(*key, before.get(key), after.get(key), quantity.higher_is_better)


def _sorted(changes: Iterable[Change], order: str) -> list[Change]:
    by_name = sorted(changes, key=lambda change: (change.region, change.rank or 0))
    if order == "pct":
        return sorted(by_name, key=lambda change: -change.size_pct)
    return sorted(by_name, key=lambda change: -_size(change)) if order == "delta" else by_name


def _size(change: Change) -> float:
    if change.status == "unmeasured":
        return -1.0
    return abs((change.candidate or 0) - (change.baseline or 0))


def _wall_time(baseline: list[ProfilingResults], candidate: list[ProfilingResults]) -> Change:
    before, after = (
        [run.total_time for run in runs if run.total_time is not None and run.total_time >= 0]
        for runs in (baseline, candidate)
    )
    return change_of("wall_time", "", None, before, after, higher_is_better=False)


def _is_incomplete(run: ProfilingResults) -> bool:
    tables = run._load()._tables
    return bool(tables and (tables.rank_info["status"] != b"finished").any())


def _has_failed(run: ProfilingResults) -> bool:
    tables = run._load()._tables
    return bool(tables and has_failed(tables.rank_info).any())


def _describe(runs: list[ProfilingResults]) -> Side:
    return Side(
        [str(run.file_path) if run.file_path else None for run in runs],
        [run.display_label for run in runs],
        [run.num_ranks for run in runs],
        [str(run.file_path or run.display_label) for run in runs if _is_incomplete(run)],
        [str(run.file_path or run.display_label) for run in runs if _has_failed(run)],
    )


def _notes(baseline: Side, candidate: Side, changes: list[Change]) -> Iterator[str]:
    for name, side in (("baseline", baseline), ("candidate", candidate)):
        for label in side.incomplete:
            yield f"Not every rank of the {name} {label} finished: only completed calls count."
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


def _has_data(run: ProfilingResults, source: str) -> bool:
    return (
        any(region.has_gpu_timing for region in run)
        if source == "gpu"
        else bool(getattr(run, source))
    )


def _sampling_notes(
    runs: list[list[ProfilingResults]], quantities: list[Quantity], changes: list[Change]
) -> Iterator[str]:
    for source, flag in (("samples", "--sample"), ("memory", "--memory"), ("gpu", "--gpu")):
        if any(quantity.source == source for quantity in quantities):
            lacking = [run for side in runs for run in side if not _has_data(run, source)]
            if names := [str(run.file_path or run.display_label) for run in lacking]:
                yield f"There is no data of {flag} in {listed(names)}."
    codes = (change.code for change in changes if change.code and not change.code.text)
    if any(code.baseline_line or code.candidate_line for code in codes):
        yield "Lines without source text are matched by their number, which an edit can move."
