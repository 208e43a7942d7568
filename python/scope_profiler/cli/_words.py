"""Numbers and lists, as short text."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def duration(seconds: float) -> str:
    """As a clock gives it: 4.2s, 3m05s, 2h10m."""
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def some_of(items: Sequence[str], most: int = 3, separator: str = ", ") -> str:
    return separator.join([*items[:most], *["..."] * (len(items) > most)])


def number_list(numbers: Sequence[int]) -> str:
    """Ascending numbers as 0-3,8. A long list is cut."""
    runs = groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    spans = [[number for _, number in run] for _, run in runs]
    return some_of([f"{s[0]}-{s[-1]}" if len(s) > 1 else str(s[0]) for s in spans], 5, ",")


def job_number(job_id: str, step_id: str) -> str:
    """As Slurm writes it; empty outside Slurm."""
    return f"{job_id}.{step_id}" if job_id and step_id else job_id
