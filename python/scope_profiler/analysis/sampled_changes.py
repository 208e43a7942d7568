"""Compares what was sampled, such as lines. What a side has no sample of is 0 there, not new."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from statistics import fmean

import numpy as np

from ..model.estimates import Estimate, Estimates
from ..model.quantities import Quantity
from ..model.stacks import FileFilters, Frame
from ..model.view import View
from .changes import Change, Code, change_of
from .line_matching import LineMatching

_NEGLIGIBLE = 0.05  # of the least share that is shown


class _Run:
    """One run's estimates of a quantity, by keys that are equal for the same code on both sides."""

    def __init__(self, found: Estimates, key_of: Callable[[Frame], Hashable], is_summed: bool):
        self.whole, self._is_summed = found.whole, is_summed
        self.column_of = {rank: column for column, rank in enumerate(found.ranks)}
        self.by_key: dict[Hashable, Estimate] = {}
        for subject, values, variances in found.rows:
            key = subject if isinstance(subject, str) else key_of(subject)
            first = self.by_key.get(key, Estimate(subject, np.zeros(1), np.zeros(1)))
            sums = first.values + values, first.variances + variances
            self.by_key[key] = Estimate(first.subject, *sums)

    def value(self, key: Hashable, rank: int | None) -> tuple[float, float]:
        """The value and its variance on one rank, or over all for None."""
        if (found := self.by_key.get(key)) is None:
            return 0.0, 0.0
        if rank is None and self._is_summed:
            return float(found.values.sum()), float(found.variances.sum())
        at = found.values.argmax() if rank is None else self.column_of[rank]
        return float(found.values[at]), float(found.variances[at])


_Sides = list[list[_Run]]  # the baseline's runs that measured a quantity, and the candidate's


def _frame(side: list[_Run], key: Hashable) -> Frame | None:
    subject = next((run.by_key[key].subject for run in side if key in run.by_key), None)
    return subject if isinstance(subject, Frame) else None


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
    change = change_of(quantity.key, name, rank, before, after, quantity.higher_is_better, variance)
    return replace(change, code=code)


class SampledComparison:
    """`min_share` is the percentage of the largest whole that something needs, in any run."""

    def __init__(self, sides: list[list[View]], files: FileFilters, min_share: float) -> None:
        self._sides, self._files, self._min_share = sides, files, min_share

    @cached_property
    def _matching(self) -> LineMatching:
        frames = ([it for view in side for it in view.tree.stacks.frames] for side in self._sides)
        return LineMatching(*frames)

    def _runs(self, quantity: Quantity, side: int) -> Iterator[_Run]:
        assert quantity.estimates
        key = self._matching.function if quantity.subject == "function" else self._matching.line
        for view in self._sides[side]:
            if found := quantity.estimates(view, self._files, self._min_share * _NEGLIGIBLE):
                yield _Run(found, partial(key, side), quantity.fold == "sum")

    def changes(self, quantity: Quantity, by_rank: bool) -> Iterator[Change]:
        sides = [list(self._runs(quantity, side)) for side in (0, 1)]
        runs = sides[0] + sides[1]
        least = max((run.whole for run in runs), default=0) * self._min_share / 100
        keys = dict.fromkeys(
            key for run in runs for key in run.by_key if run.value(key, None)[0] >= least
        )
        if not by_rank:
            yield from (_change(quantity, sides, key, None) for key in keys)
            return
        for rank in sorted({rank for run in runs for rank in run.column_of}):
            having = [[run for run in side if rank in run.column_of] for side in sides]
            changes = (_change(quantity, having, key, rank) for key in keys)
            yield from (change for change in changes if change.baseline or change.candidate)
