"""Compares lines, functions and memory. What a side has no sample of is 0 there, not new."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import replace
from statistics import fmean

from ..model.stacks import Frame
from ..results.profile import ProfilingResults
from .changes import Change, Code, change_of
from .line_matching import LineMatching
from .quantities import Quantity
from .sampled_values import Estimates, LineFilters, SampledRun

_Sides = list[list[Estimates]]  # the baseline's runs that measured a metric, and the candidate's


def _frames(runs: list[ProfilingResults]) -> list[Frame]:
    return [frame for run in runs if run._stacks for frame in run._stacks.frames]


def _frame(side: list[Estimates], key: Hashable) -> Frame | None:
    return next((run.by_key[key].frame for run in side if key in run.by_key), None)


def _named(sides: _Sides, key: Hashable, subject: str) -> tuple[str, Code | None]:
    old, new = (_frame(side, key) for side in sides)
    if (frame := new or old) is None:
        return str(key), None
    file = frame.file or frame.module
    if subject == "function" or not frame.line:
        return frame.function, Code(frame.function, file, None, None, "")
    lines = (it.line if it else None for it in (old, new))
    return frame.place, Code(frame.function, file, next(lines), next(lines), frame.text.strip())


def _change(quantity: Quantity, sides: _Sides, key: Hashable, rank: int | None) -> Change:
    found = [[run.value(key, rank) for run in side] for side in sides]
    before, after = ([value for value, _ in side] for side in found)
    variance = sum(fmean(variance for _, variance in side) / len(side) for side in found if side)
    name, code = _named(sides, key, quantity.subject)
    change = change_of(
        quantity.name, name, rank, before, after, quantity.higher_is_better, variance
    )
    return replace(change, code=code)


class SampledComparison:
    def __init__(self, runs: list[list[ProfilingResults]], filters: LineFilters) -> None:
        matching, self._min_share = LineMatching(*map(_frames, runs)), filters.min_share
        self._runs = [
            [SampledRun(run, number, matching, filters) for run in side]
            for number, side in enumerate(runs)
        ]

    def changes(self, quantity: Quantity, by_rank: bool) -> Iterator[Change]:
        """Of what has the least share, on either side, of the larger whole."""
        sides = [[it for run in side if (it := run.estimates(quantity))] for side in self._runs]
        runs = sides[0] + sides[1]
        least = max((run.total for run in runs), default=0) * self._min_share / 100
        keys = dict.fromkeys(
            k for run in runs for k in run.by_key if run.value(k, None)[0] >= least
        )
        if not by_rank:
            yield from (_change(quantity, sides, key, None) for key in keys)
            return
        ranks = {id(run): set(run.ranks) for run in runs}
        for rank in sorted(set().union(*ranks.values())):
            having = [[run for run in side if rank in ranks[id(run)]] for side in sides]
            changes = (_change(quantity, having, key, rank) for key in keys)
            yield from (change for change in changes if change.baseline or change.candidate)
