"""Likely leaks, ranks that hold far more than the rest, and what a killed rank held."""

from __future__ import annotations

from collections.abc import Iterator
from statistics import median
from typing import Any

from ...base.words import brief, counted, duration, name_ranks, size
from ...format.tables import ROOT_REGION
from ...model.findings import Finding
from ...model.running import liveness
from ...model.view import View
from .data import Memory
from .data import memory as memory_of
from .records import MemoryUse, ProcessMemory

_MOST_LEAKS = 3
_MOST_LINES = 3
_LEAST_LEAK = 16 << 20
_LEAST_LEAK_SHARE = 0.05  # of the rank's peak
_LEAST_EXCESS = 64 << 20  # over the other ranks' median peak, or held by a rank that was killed
_FAR_MORE = 1.5  # times that median


def _region(line: MemoryUse) -> str | None:
    return line.regions[-1] if line.regions and line.regions[-1] != ROOT_REGION else None


def _place(line: MemoryUse) -> str:
    assert line.frame
    function = f" in {brief(line.frame.function)}" if line.frame.line else ""
    return f"{line.name}{function}" if function else brief(line.name)


def _with_text(line: MemoryUse) -> str:
    assert line.frame
    return _place(line) + (f": {text}" if (text := line.frame.text.strip()) else "")


def _up_to(most: float, ranks: list[int]) -> str:
    return f"up to {size(most)}" if len(ranks) > 1 else size(most)


def _values(line: MemoryUse) -> dict[str, Any]:
    assert line.frame
    return {name: getattr(line.frame, name) for name in ("file", "line", "function")}


def _leak(memory: Memory, line: MemoryUse) -> Finding | None:
    leaked = line.per_rank("leaked")
    ranks = [
        rank
        for rank, amount in leaked.items()
        if amount >= max(_LEAST_LEAK, _LEAST_LEAK_SHARE * memory.by_rank[rank].peak)
    ]
    if not ranks:
        return None
    worst = max(ranks, key=leaked.__getitem__)
    figures = line.by_rank[worst]
    is_rough = figures.unfreed_error > figures.unfreed / 100
    error = f" ± {size(figures.unfreed_error)}" if is_rough else ""
    evidence = [
        _with_text(line),
        f"On rank {worst} it grew {counted(figures.growth_steps or 0, 'time')}, from "
        f"{duration(max(figures.growth_start or 0, 0))} to "
        f"{duration(max(figures.growth_end or 0, 0))} after the start, and kept "
        f"{size(figures.unfreed)}{error} of the {size(figures.allocated)} that it allocated.",
    ]
    if others := [each.unfreed for rank, each in line.by_rank.items() if rank not in ranks]:
        kept = f"at most {size(max(others))}" if max(others) else "nothing"
        evidence.append(f"On the other ranks it kept {kept}.")
    return Finding(
        "memory_leak",
        _region(line),
        ranks,
        None,
        f"{line.name} likely leaks {_up_to(leaked[worst], ranks)} on {name_ranks(ranks)}",
        evidence,
        "Free it, or find what still refers to it. If it is meant to stay, check that a longer run "
        "fits in the node's memory.",
        _values(line) | {"bytes": leaked[worst], "error_bytes": figures.unfreed_error},
    )


def _imbalance(memory: Memory, leaks: list[Finding]) -> Iterator[Finding]:
    """Ranks whose peak, less their leaks, is far above the median of the rest."""
    peaks = {rank: process.peak for rank, process in memory.by_rank.items()}
    worst = max(peaks, key=peaks.__getitem__)
    usual = median(peak for rank, peak in peaks.items() if rank != worst or len(peaks) == 1)
    leaked = sum(leak.values["bytes"] for leak in leaks if worst in leak.ranks)
    least = max(_FAR_MORE * usual, usual + _LEAST_EXCESS)
    if peaks[worst] - leaked < least:
        return
    ranks = [rank for rank, peak in peaks.items() if peak >= least]

    def elsewhere(line: MemoryUse) -> float:
        return median(f.at_peak for rank, f in line.by_rank.items() if rank not in ranks)

    lines = memory.lines(threshold=2, sort="at_peak")
    lines = [line for line in lines if line.by_rank[worst].at_peak > elsewhere(line)]
    lines.sort(key=lambda line: elsewhere(line) - line.by_rank[worst].at_peak)
    yield Finding(
        "memory_imbalance",
        _region(lines[0]) if lines else None,
        ranks,
        None,
        f"{name_ranks(ranks, 'hold')} {_up_to(peaks[worst], ranks)} at the "
        f"peak, and the median of the rest {size(usual)}",
        [
            f"{size(line.by_rank[worst].at_peak)}, against {size(elsewhere(line))} on the rest, "
            f"from {_with_text(line)}"
            for line in lines[:_MOST_LINES]
        ],
        "Spread that data over the ranks: the largest one decides how much memory a node needs.",
        {"bytes": peaks[worst], "usual_bytes": usual} | (_values(lines[0]) if lines else {}),
    )


def _at_kill(memory: Memory, dead: list[ProcessMemory]) -> Iterator[Finding]:
    worst = max(dead, key=lambda process: process.unfreed, default=None)
    if worst is None or worst.unfreed < _LEAST_EXCESS:
        return
    lines = memory.of_process(worst).lines(_MOST_LINES, threshold=5, sort="unfreed")
    evidence = [f"{size(line.max('unfreed'))} from {_with_text(line)}" for line in lines]
    if worst.last_rss is not None:
        evidence.append(f"Its RSS was {size(worst.last_rss)} at {duration(worst.times[-1])}.")
    if others := [process.unfreed for process in dead if process.rank != worst.rank]:
        evidence.append(f"The other ranks that stopped held at most {size(max(others))}.")
    source = f", {size(lines[0].max('unfreed'))} of it from {lines[0].name}" if lines else ""
    yield Finding(
        "memory_at_kill",
        _region(lines[0]) if lines else None,
        [worst.rank],
        None,
        f"rank {worst.rank} held {size(worst.unfreed)} when it stopped{source}",
        evidence,
        "If sacct or dmesg shows an out-of-memory kill, make those lines hold less, or ask for "
        "more memory.",
        {"bytes": worst.unfreed, "rss_bytes": worst.last_rss}
        | (_values(lines[0]) if lines else {}),
    )


def findings(view: View) -> Iterator[Finding]:
    if not (memory := memory_of(view)):
        return
    info, running = view.rank_info, liveness(view).running
    dead = [
        process
        for process in memory.processes
        if process.rank not in running
        and (
            (process.is_rank and info[process.rank]["status"] == "unfinished")
            or (not process.has_ended and info[process.rank].get("exit_status") != 0)
        )
    ]
    candidates = memory.lines(_MOST_LEAKS, sort="leaked")
    leaks = [finding for line in candidates if (finding := _leak(memory, line))]
    yield from _at_kill(memory, dead)
    yield from leaks
    yield from _imbalance(memory, leaks)
