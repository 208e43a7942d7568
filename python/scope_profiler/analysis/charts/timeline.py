"""The timeline as bars to draw: the single calls where they are few, and else bins of time.

The events are streamed. Memory grows with the limits that the caller sets, not with the run.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from ...base.progress import progress
from ...base.words import counted, duration, name_ranks
from ...format.stream import Stream, open_stream
from ...format.tables import Rows, Tables, plain
from ...model.arrays import optional_column
from ...model.calls import open_events
from ...model.coverage import covered_until_ns
from ...model.findings import SECOND
from ...model.lanes import AWAITING
from ...model.view import View
from .calls import dropped_notes, lane_pieces
from .time_bins import OTHER, Bars, Nesting, TimeBins

_MOST_BINNED_REGIONS = 64


@dataclass(frozen=True)
class Track:
    """One lane, or `lanes` of them pooled. `is_main` says that they are ranks' main threads.

    `bars` are its completed calls or, in a binned timeline, the region that takes the most time at
    each depth in each bin. `open_bars` are the calls that a dead rank was inside, up to when it was
    last heard from; a binned timeline has those in its bins too.

    `mix[k, b]` is the share of bin b in which `mix_regions[k]` was the innermost region, as a mean
    over the lanes. It has no rows unless the timeline is binned.
    """

    label: str
    ranks: list[int]
    lanes: int
    is_main: bool
    bars: Bars
    open_bars: Bars
    mix_regions: Rows
    mix: Rows

    @property
    def all_bars(self) -> Bars:
        """With the open calls, which come last unless they are in the bins."""
        return self.bars if len(self.mix) else Bars.concatenated([self.bars, self.open_bars])


@dataclass(frozen=True)
class Timeline:
    """Seconds from the run's start. A region is an index of `names`, or OTHER.

    `bins` is 0 if the bars are single calls. `notes` say what was binned, pooled or lost, or why
    there are no tracks; whoever draws the timeline shows them.
    """

    names: list[str] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)
    start: float = 0.0
    end: float = 0.0
    bins: int = 0
    calls: int = 0
    notes: list[str] = field(default_factory=list)

    def name(self, region: int) -> str:
        return "(other regions)" if region == OTHER else self.names[region]


@dataclass(frozen=True)
class _Group:
    label: str
    lanes: Rows
    is_main: bool


def timeline(
    view: View,
    *,
    most_tracks: int = 64,
    most_calls: int = 20_000,
    most_bins: int = 1_000,
    most_cells: int = 1 << 20,
    shortest: float = 0.0,
    deepest: int | None = None,
    only_whole: bool = False,
) -> Timeline:
    """A call inside a hidden region moves up a level.

    Beyond `most_tracks` lanes are pooled: first each rank's other threads, then neighbouring ranks.
    Then, or beyond `most_calls`, time is cut into `most_bins`, and all tracks together into at most
    `most_cells`. No call is outside the view's span, shorter than `shortest` or deeper than
    `deepest`.

    A timeline that was cut is drawn only as far as some lane has its calls, so that the rest does
    not look idle. With `only_whole`, or where lanes are pooled, as far as all have.
    """
    tables, names = view.tables, view.names
    if not tables.lanes["event_count"].any():
        return Timeline(notes=["The profile has no timeline, only totals."])
    nesting = Nesting(tables, view.is_shown & (np.array(names, object) != AWAITING))
    if deepest is not None:
        nesting.is_kept &= nesting.depth <= deepest
    stats = view.stats[nesting.is_kept[view.stats["path"]]]
    by_lane = np.bincount(stats["lane"], stats["calls"], len(tables.lanes))
    by_lane = np.minimum(by_lane, tables.lanes["event_count"])
    lanes = np.union1d(np.flatnonzero(by_lane), stats["lane"][stats["open_calls"] > 0])
    if not len(lanes):
        return Timeline(names, notes=["The timeline has no calls of these regions and ranks."])
    groups, calls = _groups(tables, lanes, most_tracks), int(by_lane.sum())
    start, end = _span_ns(view, lanes)
    until = covered_until_ns(tables, lanes)
    if len(covered := until[until > 0]):
        is_pooled = only_whole or len(groups) < len(lanes)
        end = int(min(end, covered.min() if is_pooled else covered.max()))
    if start >= end:
        return Timeline(names, notes=["The timeline has no calls in this span of time."])
    is_narrowed = shortest or (view.start, view.end) != (None, None) or np.isfinite(until).any()
    is_wanted = _chooser(start, end, shortest) if is_narrowed else None
    if is_wanted:
        calls = _count_calls(tables, lanes, nesting, is_wanted)
    is_binned = calls > most_calls or len(groups) < len(lanes)
    bins = max(min(most_bins, most_cells // len(groups)), 1) if is_binned else 0
    if is_binned:
        nesting.keep_longest(stats, _MOST_BINNED_REGIONS)
    tracks = list(_tracks(tables, stats, groups, nesting, (start, end, bins), is_wanted))
    notes = list(_notes(tables, tracks, calls, bins and (end - start) / bins / SECOND))
    return Timeline(names, tracks, start / SECOND, end / SECOND, bins, calls, notes)


def _span_ns(view: View, lanes: Rows) -> tuple[int, int]:
    info = view.tables.rank_info[np.unique(view.tables.lanes["rank"][lanes])]
    start = max(int(info["start_ns"].min()), 0)
    end = max(int(info["end_ns"].max()), start + 1)
    first, last = view.start, view.end
    start = start if first is None else max(start, round(first * SECOND))
    return start, end if last is None else min(end, round(last * SECOND))


def _chooser(start: int, end: int, shortest: float) -> Callable[[Rows], Rows]:
    def is_wanted(events: Rows) -> Rows:
        begins, durations = events["start_ns"], events["duration_ns"]
        is_inside: Rows = (begins < end) & (begins + durations > start)
        return is_inside & (durations >= round(shortest * SECOND))

    return is_wanted


def _count_calls(
    tables: Tables, lanes: Rows, nesting: Nesting, is_wanted: Callable[[Rows], Rows]
) -> int:
    """Reads the events an extra time, so that a short window of a long run gets single calls."""
    with open_stream(tables) as stream:
        batches = _batches(stream, lanes)
        return sum(int((is_wanted(rows) & nesting.is_kept[rows["path"]]).sum()) for rows in batches)


def _lane_label(tables: Tables, lane: int) -> str:
    row = tables.lanes[lane]
    if row["kind"] == b"main":
        return f"rank {row['rank']}"
    number = lane - np.searchsorted(tables.lanes["rank"], row["rank"])
    names = optional_column(tables.lanes, "name", 0)
    name = plain(names[lane]) or f"{plain(row['kind'])} {number}"
    # A thread that nobody names has the name of its process.
    if names[lane] and (names[tables.lanes["rank"] == row["rank"]] == names[lane]).sum() > 1:
        name = f"{plain(row['kind'])} {number} ({name})"
    return f"rank {row['rank']}, {name}"


def _groups(tables: Tables, lanes: Rows, most: int) -> list[_Group]:
    rank, is_main = tables.lanes["rank"][lanes], tables.lanes["kind"][lanes] == b"main"
    if len(lanes) <= most:
        return [
            _Group(_lane_label(tables, lanes[at]), lanes[at : at + 1], bool(is_main[at]))
            for at in np.lexsort((~is_main, rank))
        ]
    ranks, place = np.unique(rank, return_inverse=True)
    kinds = 1 + (is_main.any() and not is_main.all())
    keys = place // -(-len(ranks) // max(most // kinds, 1)) * 2 + ~is_main
    groups = []
    for key in np.unique(keys):
        members = keys == key
        label = name_ranks(np.unique(rank[members]).tolist())
        if key % 2:
            label += f", {counted(members.sum(), 'other lane')}"
        groups.append(_Group(label, lanes[members], not key % 2))
    return groups


def _batches(stream: Stream, lanes: Rows) -> Iterator[Rows]:
    for pieces in lane_pieces(stream, lanes):
        yield np.concatenate([rows for _, rows in pieces]) if pieces[1:] else pieces[0][1]


def _tracks(
    tables: Tables,
    stats: Rows,
    groups: list[_Group],
    nesting: Nesting,
    axis: tuple[int, int, int],
    is_wanted: Callable[[Rows], Rows] | None,
) -> Iterator[Track]:
    group_of = np.full(len(tables.lanes), len(groups))
    for number, group in enumerate(groups):
        group_of[group.lanes] = number
    order = np.argsort(group_of[stats["lane"]], kind="stable")
    bounds = np.searchsorted(group_of[stats["lane"][order]], np.arange(len(groups) + 1))
    total = tables.lanes["event_count"][group_of < len(groups)].sum()
    with open_stream(tables) as stream, progress("Reading the timeline", total) as advance:
        for number, group in enumerate(groups):
            rows = stats[order[bounds[number] : bounds[number + 1]]]
            is_open = (rows["open_calls"] > 0) & (rows["open_since_ns"] >= 0)
            still_open = open_events(tables, rows[is_open])
            still_open = still_open[is_wanted(still_open)] if is_wanted else still_open
            top = int(nesting.depth[rows["path"]].min())  # a task lacks its thread's regions
            time_bins = TimeBins(nesting, rows["path"], *axis) if axis[2] else None
            kept = [still_open[:0]]
            for batch in _batches(stream, group.lanes):
                events = batch[is_wanted(batch)] if is_wanted else batch
                if time_bins:
                    time_bins.add(events)
                else:
                    kept.append(events[nesting.is_kept[events["path"]]])
                advance(len(batch))
            if time_bins:
                time_bins.add(still_open)
                bars, mix = time_bins.bars(len(group.lanes), top), time_bins.mix(len(group.lanes))
            else:
                bars = nesting.bars(np.concatenate(kept), top)
                mix = np.zeros(0, int), np.zeros((0, 0), np.float32)
            ranks = np.unique(rows["rank"]).tolist()
            open_bars = nesting.bars(still_open, top)
            yield Track(group.label, ranks, len(group.lanes), group.is_main, bars, open_bars, *mix)


def _notes(tables: Tables, tracks: list[Track], calls: int, bin_seconds: float) -> Iterator[str]:
    if bin_seconds:
        yield f"The {counted(calls, 'call')} are binned into steps of {duration(bin_seconds)}."
    if (ranks := max(len(track.ranks) for track in tracks)) > 1:
        yield f"A row is the mean of up to {ranks:,} neighbouring ranks."
    elif any(track.lanes > 1 for track in tracks):
        yield "The other threads and tasks of each rank are averaged in one row."
    yield from dropped_notes(tables, np.unique(np.concatenate([track.ranks for track in tracks])))
