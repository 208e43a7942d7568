"""What samples add to the findings: the line at fault, and hot code that no region covers."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ...base.words import brief, duration, name_ranks
from ...model.findings import Finding
from ...model.main_threads.times import Times, times_of
from ...model.view import View
from .data import HotSpot, Samples
from .data import samples as samples_of

_OF_UNEVEN_WORK = ("imbalance", "late_sender", "late_receiver", "collective_wait")
_ADVICE_WITHOUT_SAMPLES = " Add regions to see which code that is."
_LEAST_SAMPLES = 10
_AT_FAULT_SHARE = 0.3  # of all that the culprits compute beyond the others
_HOT_SHARE = 0.25  # of all CPU time, in one line or function outside any region
_HOT_SECONDS = 0.25  # on one rank
_CANDIDATES = 50
_MOSTLY = 0.6  # of a line's time


def _name(spot: HotSpot) -> str:
    place, function = spot.frame.place, brief(spot.frame.function)
    if spot.frame.line is None:
        return f"{function} in {place}" if place else function
    return f"{place} in {function}"


def _values(spot: HotSpot) -> dict[str, Any]:
    return {
        "file": spot.frame.file or None,
        "line": spot.frame.line,
        "function": spot.frame.function,
    }


def _quote(spot: HotSpot) -> list[str]:
    source = spot.frame.text.strip()
    return [f"That line is: {source}"] if source else []


def _working_in(samples: Samples, times: Times, region: int) -> Samples:
    """The samples of work in a region. They include the regions inside, but for the root."""
    is_own = times.region_of == region
    is_inside = is_own if region == times.root else samples._view.tree.below(is_own)[:-1]
    paths = np.flatnonzero(is_inside & ~times.is_wait[times.region_of])
    return samples.on_paths([*paths.tolist(), -1] if region == times.root else paths.tolist())


def with_line_at_fault(finding: Finding, samples: Samples, times: Times) -> Finding:
    """Adds the line on which the culprits spend most of their extra time, if there is one."""
    if finding.kind not in _OF_UNEVEN_WORK or finding.region not in times.names:
        return finding
    culprits = [rank for rank in finding.ranks if rank in samples.ranks]
    others = sorted({rank for rank in samples.ranks if times.compared[rank]} - set(culprits))
    spots = _working_in(samples, times, times.names.index(finding.region)).lines(_CANDIDATES)
    if not culprits or not others or not spots:
        return finding
    own, usual = (
        np.array([[spot.rank_times[rank] for rank in ranks] for spot in spots]).mean(axis=1)
        for ranks in (culprits, others)
    )
    extra = np.maximum(own - usual, 0)
    at = int(extra.argmax())
    least = max(
        _AT_FAULT_SHARE * extra.sum(), _LEAST_SAMPLES * samples.time / max(samples.count, 1)
    )
    if extra[at] < max(least, (finding.seconds or 0) * _AT_FAULT_SHARE / 2):
        return finding
    by_rank = spots[at].rank_times
    culprits = [rank for rank in culprits if by_rank[rank] >= own[at] / 2]
    seconds = float(np.mean([by_rank[rank] for rank in culprits]))
    sentence = (
        f"The extra time is at {_name(spots[at])}: {duration(seconds)} of CPU time on "
        f"{name_ranks(culprits)}, {duration(usual[at]) if usual[at] else 'none'} on the others."
    )
    return replace(
        finding,
        evidence=[sentence, *_quote(spots[at]), *finding.evidence],
        next_step=finding.next_step.removesuffix(_ADVICE_WITHOUT_SAMPLES),
        values=finding.values | _values(spots[at]),
    )


def _nature(spot: HotSpot) -> tuple[list[str], str]:
    """Evidence on what its time consists of, and the next step."""
    if spot.system_time >= _MOSTLY * spot.time:
        step = "Make fewer and larger system calls there, and reuse large buffers."
        return [f"{spot.system_time / spot.time:.0%} of that is system time."], step
    if spot.python_time >= _MOSTLY * spot.time:
        step = "Move that work into numpy or compiled code."
        return [f"{spot.python_time / spot.time:.0%} of that is in the Python interpreter."], step
    callee = spot.innermost.function
    evidence = [f"Its hottest callee is {brief(callee)}."] if callee != spot.frame.function else []
    return evidence, "Tune that code first. A region around it gives its calls and counters."


def _hot_code(samples: Samples, times: Times, others: list[Finding]) -> Iterator[Finding]:
    """What it would save to tune the code is unknown, so the finding has no cost.

    There is none if one of the `others` already blames that line for uneven work.
    """
    outside = _working_in(samples, times, times.root)
    for spots in (outside.lines, outside.functions):
        for spot in spots(1):
            share = spot.time / samples.time
            if share < _HOT_SHARE or spot.max_time < _HOT_SECONDS or spot.samples < _LEAST_SAMPLES:
                continue
            place = _values(spot).items()
            if any(f.kind in _OF_UNEVEN_WORK and place <= f.values.items() for f in others):
                return
            is_line = spots == outside.lines
            whole = f"{brief(spot.frame.function)} (most at {spot.frame.place})"
            name = _name(spot) if is_line else whole
            ranks = [rank for rank, time in spot.rank_times.items() if time >= spot.max_time / 2]
            evidence, step = _nature(spot)
            yield Finding(
                "hot_code",
                None,
                ranks,
                None,
                f"{name} takes {share:.0%} of the CPU time, outside any region",
                [
                    f"That is up to {duration(spot.max_time)}, on {name_ranks(ranks)}.",
                    *evidence,
                    *(_quote(spot) if is_line else []),
                ],
                step,
                _values(spot) | {"share": share, "cpu_seconds": spot.time},
            )
            return


def refine_findings(view: View, found: list[Finding]) -> list[Finding]:
    if not (samples := samples_of(view)):
        return found
    times = times_of(view)
    found = [with_line_at_fault(finding, samples, times.workers) for finding in found]
    return [*found, *_hot_code(samples, times, found)]
