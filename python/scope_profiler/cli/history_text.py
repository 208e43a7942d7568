"""The tables of `history`."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator

from ..base.words import clock_time, job_number
from ..model.blocks import Column, Section, Table
from ..model.text import print_sections
from .records import Record

Columns = dict[str, list[str]]

_BAR_WIDTH = 10
_SPARE = {"File": 3, "Calls": 2, "User": 1}
_NUMBERS = ("Ranks", "Wall", "Calls", "Seconds", "Change")


def print_history(records: list[Record], region: str | None) -> None:
    cells = _identities(records) | (_outcomes(records) if region is None else _trend(records))
    cells["File"] = [os.path.basename(record.file) for record in records]
    columns = [
        Column(name, own.__getitem__, "" if name in _NUMBERS else "text", spare=_SPARE.get(name, 0))
        for name, own in cells.items()
        if any(own)
    ]
    title = "" if region is None else f"{region}: seconds on its slowest rank"
    print_sections([Section("history", title, [Table(title, columns, range(len(records)))])])


def _identities(records: list[Record]) -> Columns:
    users = [record.user or "" for record in records]
    return {
        "Job": [job_number(record.job_id or "", record.step_id or "") for record in records],
        "Label": [record.label or record.job_name or "" for record in records],
        "User": users if len(set(users)) > 1 else [],
        "Date": [time.strftime("%F %H:%M", time.localtime(r.start_time_ns / 1e9)) for r in records],
        "Ranks": [str(record.ranks) for record in records],
    }


def _outcomes(records: list[Record]) -> Columns:
    return {
        "Wall": [_wall_time(record) for record in records],
        "Status": [record.status for record in records],
    }


def _trend(records: list[Record]) -> Columns:
    times = [record.region for record in records]
    longest = max((r.region.max_seconds for r in records if r.region and _is_whole(r)), default=0)
    return {
        "Calls": [str(region.calls) if region else "-" for region in times],
        "Seconds": [_figure(region.max_seconds) if region else "-" for region in times],
        "Change": list(_changes(records)),
        "Trend": [_bar(r, longest) if _is_whole(r) else r.status for r in records],
    }


def _is_whole(record: Record) -> bool:
    """Any other run did less work, so its times cannot be compared."""
    return record.status == "finished"


def _figure(seconds: float) -> str:
    return f"{seconds:.0f}" if seconds >= 999.95 else f"{seconds:#.4g}"


def _bar(record: Record, longest: float) -> str:
    share = record.region.max_seconds / longest if record.region and longest else 0
    return "#" * round(_BAR_WIDTH * min(share, 1))


def _changes(records: list[Record]) -> Iterator[str]:
    before = 0.0
    for record in records:
        if record.region and _is_whole(record):
            yield f"{record.region.max_seconds / before - 1:+.0%}" if before else ""
            before = record.region.max_seconds
        else:
            yield ""


def _wall_time(record: Record) -> str:
    if record.wall_seconds is None:
        return "-"
    return (">" if record.status == "unfinished" else "") + clock_time(record.wall_seconds)
