"""Which part of a run its timeline covers. A lane that lost calls keeps those that ended first."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np

from ..base.words import counted, duration_ns
from ..format.stream import open_stream
from ..format.tables import ROOT_REGION, Rows, Tables
from .arrays import optional_column


def covered_until_ns(tables: Tables, lanes: Rows) -> Rows:
    """For each of these lanes, until when it has every call that ended: infinity if it is whole."""
    info, count = tables.rank_info, len(tables.lanes)
    if (optional_column(info, "dropped_events") <= 0).all():
        return np.full(len(lanes), np.inf)
    calls = np.bincount(tables.stats["lane"], tables.stats["calls"], count)
    polls = optional_column(tables.mpi_stats, "empty_polls", 0)
    calls = calls - np.bincount(tables.mpi_stats["lane"], polls, count)
    rows = tables.lanes[lanes]
    has_losses = info["dropped_events"][rows["rank"]] > 0
    is_short = has_losses & (rows["event_count"] < calls[lanes])
    until = np.where(is_short, 0.0, np.inf)
    # The run's own call is added at its end, whatever was lost before.
    is_root = np.array([name == ROOT_REGION for name in tables.names], bool)[tables.paths["region"]]
    with open_stream(tables) as stream:
        for at in np.flatnonzero(is_short):
            last = stream.last_events(lanes[at], 2)
            last = last[~is_root[last["path"]]]
            until[at] = (last["start_ns"] + last["duration_ns"]).max(initial=0)
    return until


def timeline_coverage(tables: Tables, ranks: Collection[int] | Rows) -> list[str]:
    """Sentences on the part that the timeline of these ranks covers, unless that is all."""
    until = covered_until_ns(tables, np.flatnonzero(np.isin(tables.lanes["rank"], list(ranks))))
    until_ns, empty = until[until > 0].min(initial=np.inf), (until == 0).sum()
    sentences = []
    if np.isfinite(until_ns):
        part = f"{duration_ns(until_ns)} of {duration_ns(tables.rank_info['end_ns'].max())}"
        sentences.append(f"The timeline covers the calls that ended in the first {part}.")
    if empty:
        sentences.append(f"The timeline lacks all calls of {counted(empty, 'thread')}.")
    return sentences
