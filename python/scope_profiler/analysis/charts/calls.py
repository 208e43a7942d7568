"""The durations of single calls, over time and as a histogram.

A region is a row of `view.regions`. The events are streamed, so memory does not grow with a run.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...base.errors import NoDataError
from ...base.progress import progress
from ...base.words import counted, name_ranks
from ...format.stream import Stream, open_stream
from ...format.tables import Rows, Tables
from ...model.arrays import ordinals, run_starts
from ...model.coverage import timeline_coverage
from ...model.view import View

_BATCH_ROWS = 1 << 16
_SPREAD_FOR_LOG = 8  # longest call over shortest; beyond it, one outlier squeezes the rest


@dataclass(frozen=True)
class _Batch:
    """Calls by `place`, an index into the regions asked for, then by lane and end."""

    place: Rows
    lane: Rows
    start: Rows
    duration: Rows


def lane_pieces(stream: Stream, lanes: Rows) -> Iterator[list[tuple[int, Rows]]]:
    """Lanes with their events. Short ones come together, so that the cost goes by the call."""
    pieces, count = [], 0
    for lane in lanes.tolist():
        for events in stream.events(lane):
            pieces.append((lane, events))
            if (count := count + len(events)) >= _BATCH_ROWS:
                yield pieces
                pieces, count = [], 0
    if pieces:
        yield pieces


def require_timeline(view: View) -> None:
    view.tables.require_events()
    if not view.event_count:
        raise NoDataError(f"{view.label} has no timeline, only totals")


def _batches(view: View, regions: Sequence[int]) -> Iterator[_Batch]:
    require_timeline(view)
    tables = view.tables
    counts = tables.lanes["event_count"] * view.has_rank[tables.lanes["rank"]]
    place_of = np.full(len(view.regions) + 1, len(regions), np.min_scalar_type(len(regions)))
    place_of[list(regions)] = np.arange(len(regions))
    place_of = place_of[view.regions.row_of_path]
    with open_stream(tables) as stream, progress("Reading the calls", counts.sum()) as advance:
        for pieces in lane_pieces(stream, np.flatnonzero(counts)):
            path, start, duration = (
                np.concatenate([events[column] for _, events in pieces])
                for column in ("path", "start_ns", "duration_ns")
            )
            lane = np.repeat([lane for lane, _ in pieces], [len(events) for _, events in pieces])
            place = place_of[path]
            rows = np.argsort(place, kind="stable")[: np.count_nonzero(place < len(regions))]
            if len(rows):
                yield _Batch(place[rows].astype(int), lane[rows], start[rows], duration[rows])
            advance(len(path))


def dropped_notes(tables: Tables, ranks: Rows) -> list[str]:
    """Sentences on the calls that the timeline of these ranks lacks."""
    if not (dropped := np.maximum(tables.rank_info["dropped_events"][ranks], 0)).any():
        return []
    lost = f"{counted(dropped.sum(), 'call')} of {name_ranks(ranks[dropped > 0].tolist())}"
    return [f"The timeline lacks {lost}.", *timeline_coverage(tables, ranks)]


def loss_notes(view: View) -> list[str]:
    notes = ["Calls that never ended are left out."] if view.regions.open_calls.any() else []
    return notes + dropped_notes(view.tables, np.array(view.ranks))


@dataclass(frozen=True)
class Series:
    """A point pools `size` consecutive calls of each lane, from `call_index`. In seconds."""

    size: int
    call_index: Rows
    start: Rows
    least: Rows
    mean: Rows
    most: Rows
    count: Rows


def _numbered(batches: Iterator[_Batch], count: int) -> Iterator[tuple[_Batch, Rows]]:
    """With each call's number among those of its region and lane."""
    last_lane, seen = np.full(count, -1), np.zeros(count, int)
    for batch in batches:
        numbers = ordinals(batch.place, batch.lane)
        numbers += seen[batch.place] * (batch.lane == last_lane[batch.place])
        ends = np.append(run_starts(batch.place)[1:], len(numbers)) - 1
        last_lane[batch.place[ends]], seen[batch.place[ends]] = batch.lane[ends], numbers[ends] + 1
        yield batch, numbers


def duration_series(view: View, regions: Sequence[int], max_points: int = 400) -> list[Series]:
    by_lane = (np.bincount(it["lane"], it["calls"]) for it in map(view.regions.rows, regions))
    most_calls = np.array([calls.max() for calls in by_lane], int)
    sizes = np.maximum(-(-most_calls // max_points), 1)
    cells = len(regions) * max_points
    sums, least, most = np.zeros((3, cells)), np.full(cells, np.inf), np.zeros(cells)
    for batch, numbers in _numbered(_batches(view, regions), len(regions)):
        keys = batch.place * max_points + np.minimum(numbers // sizes[batch.place], max_points - 1)
        for total, weights in zip(sums, (None, batch.start, batch.duration), strict=True):
            total += np.bincount(keys, weights, cells)
        starts = run_starts(keys)
        np.minimum.at(least, keys[starts], np.minimum.reduceat(batch.duration, starts))
        np.maximum.at(most, keys[starts], np.maximum.reduceat(batch.duration, starts))
    series = []
    for place, size in enumerate(sizes.tolist()):
        points = np.flatnonzero(sums[0, place * max_points : (place + 1) * max_points])
        count, start, total = sums[:, (at := place * max_points + points)]
        seconds = np.array([start / count, least[at], total / count, most[at]]) / 1e9
        series.append(Series(size, points * size, *seconds, count.astype(int)))  # type: ignore[call-arg]
    return series


def histogram_edges(shortest: float, longest: float, bins: int) -> tuple[Rows, bool]:
    """In seconds, and whether they are geometric, as they are for a wide spread."""
    if longest > _SPREAD_FOR_LOG * shortest > 0:
        return np.geomspace(shortest, longest, bins + 1), True
    margin = max(0.05 * longest, 1e-9) * (longest <= shortest)
    return np.linspace(max(shortest - margin, 0), longest + margin, bins + 1), False


def histograms(view: View, regions: Sequence[int], edges: Sequence[Rows]) -> list[Rows]:
    """For each region, the number of calls between each two of its edges."""
    counts = [np.zeros(len(own) - 1, int) for own in edges]
    for batch in _batches(view, regions):
        bounds = np.searchsorted(batch.place, np.arange(len(regions) + 1))
        for place, total in enumerate(counts):
            seconds = batch.duration[bounds[place] : bounds[place + 1]] / 1e9
            bins = np.searchsorted(edges[place][1:-1], seconds, side="right")
            total += np.bincount(bins, minlength=len(total))
    return counts
