"""Dead and missing ranks, and data that the profile lacks."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from .._words import counted, duration_ns, name_ranks
from .findings import SECOND, Finding
from .running import Liveness
from .times import Times

_MOST_PLACES = 5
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


def _innermost_open(times: Times) -> dict[int, int]:
    """By rank, the path that its main thread was in."""
    stats = times.tables.stats
    stats = stats[stats["open_calls"] > 0]
    stats = stats[times.tables.lanes["kind"][stats["lane"]] == b"main"]
    return dict(np.sort(stats[["rank", "path"]], order="path").tolist())


def _dead_ranks(times: Times, alive: Liveness) -> Iterator[Finding]:
    unfinished = np.flatnonzero(times.tables.rank_info["status"] == b"unfinished")
    dead = np.setdiff1d(unfinished, alive.running).tolist()
    if not dead:
        return
    innermost = _innermost_open(times)
    ranks_in: dict[int, list[int]] = defaultdict(list)
    for rank in dead:
        ranks_in[innermost.get(rank, -1)].append(rank)

    def region_of(path: int) -> int:
        return int(times.region_of[path]) if path >= 0 else times.root

    # Ranks inside MPI wait for another, and the odd one out is the likeliest cause.
    places = sorted(ranks_in, key=lambda path: (times.is_mpi[region_of(path)], len(ranks_in[path])))
    evidence = [
        f"{name_ranks(ranks_in[path]).capitalize()}: "
        f"in {' > '.join(times.tables.path_names(path)) or 'no region'}, "
        f"last heard from at {duration_ns(max(times.end[ranks_in[path]].max(), 0))}."
        for path in places[:_MOST_PLACES]
    ]
    if len(places) > _MOST_PLACES:
        evidence.append(f"The rest were in {counted(len(places) - _MOST_PLACES, 'other place')}.")
    suspects, region = ranks_in[places[0]], region_of(places[0])
    status = times.rank_column("exit_status")
    if failed := [rank for rank in dead if status[rank] > 0]:
        first = min(failed, key=lambda rank: times.end[rank])
        path = innermost.get(first, -1)
        suspects, region = [rank for rank in ranks_in[path] if status[rank] > 0], region_of(path)
        evidence.insert(0, f"Rank {first} was the first to exit, with status {status[first]:.0f}.")
    total = f"; {len(dead)} of {times.rank_count} ranks did not finish" * (
        len(dead) > len(suspects)
    )
    verb = "stopped"
    if set(suspects) <= set(alive.unknown):
        verb = f"stopped, or {'is' if len(suspects) == 1 else 'are'} still running,"
    yield Finding(
        "dead_ranks",
        times.names[region],
        suspects,
        max(float(times.end.max()), 0) / SECOND,
        f"{name_ranks(suspects)} {verb} {times.place(region)}{total}",
        evidence,
        "See the job's output and sacct for a crash, a kill or the time limit. If the job still "
        "runs, use scope-profiler watch.",
        {"unfinished_ranks": dead},
    )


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
    """It costs the run no time."""
    columns = {name: np.maximum(times.rank_column(name), 0) for name in _LOSSES}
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


def findings(times: Times, alive: Liveness) -> Iterator[Finding]:
    yield from _dead_ranks(times, alive)
    yield from _missing_ranks(times)
    yield from _dropped_data(times)
