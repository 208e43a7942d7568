"""Missing ranks, and data that the profile lacks."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from ..base.words import counted, name_ranks
from ..model.findings import Finding
from ..model.main_threads.times import Times

_AT_BUDGET = b"the timeline reached its default size"  # how the recorder's note begins
_LOSSES = {
    "dropped_events": ("event", "dropped from the timeline", "Raise --max-size, or free space."),
    "dropped_messages": (
        "message",
        "dropped from the timeline",
        "Raise --max-size, or free space.",
    ),
    "overflow_calls": ("call", "past the limits on depth, paths or regions", "Use fewer names."),
    "unmatched_ends": ("end", "without a matching begin", "End regions in reverse order."),
}


def _missing_ranks(times: Times) -> Iterator[Finding]:
    if ranks := np.flatnonzero(times.tables.rank_info["status"] == b"missing").tolist():
        yield Finding(
            "missing_ranks",
            None,
            ranks,
            None,
            f"{name_ranks(ranks, 'are')} missing from the profile",
            ["There is no journal, so nothing is known of the time spent there."],
            "Start all ranks under scope-launch. If journals are node-local, run scope-merge on "
            "every node.",
        )


def _dropped_data(times: Times) -> Iterator[Finding]:
    """It costs the run no time. A timeline that ends at its default size is as it should be."""
    columns = {name: np.maximum(times.rank_column(name), 0) for name in _LOSSES}
    notes = times.tables.notes[["rank", "text"]].tolist()
    at_budget = [rank for rank, text in notes if text.startswith(_AT_BUDGET)]
    # Other notes on the timeline tell of a loss, such as that to a full disk.
    harmed = [rank for rank, text in notes if b"timeline" in text and _AT_BUDGET not in text]
    is_normal = np.isin(np.arange(times.rank_count), np.setdiff1d(at_budget, harmed))
    columns["dropped_events"][is_normal] = columns["dropped_messages"][is_normal] = 0
    counts = {name: int(column.sum()) for name, column in columns.items() if column.any()}
    if not counts:
        return
    ranks = np.flatnonzero(sum(columns.values())).tolist()
    parts = [f"{counted(n, _LOSSES[name][0])} {_LOSSES[name][1]}" for name, n in counts.items()]
    is_timeline_only = all(name.startswith("dropped") for name in counts)
    yield Finding(
        "dropped_data",
        None,
        ranks,
        0.0,
        f"{name_ranks(ranks, 'have')} {', and '.join(parts)}",
        ["The statistics are exact." if is_timeline_only else "Some time is in the wrong region."],
        " ".join(dict.fromkeys(_LOSSES[name][2] for name in counts)),
        counts,
    )


def findings(times: Times) -> Iterator[Finding]:
    yield from _missing_ranks(times)
    yield from _dropped_data(times)
