"""The timeline in the Trace Event format: a process for each rank, and a thread for each lane.

Their ids are one more than ours. A call's metadata are its arguments.
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._core import VERSION
from ..base.output_files import text_file
from ..base.progress import progress
from ..format.tables import Rows
from ..measurements import offered
from ..measurements.mpi.waits import can_pair, match_messages
from .timeline import Advance, Timeline, open_timeline
from .view import ExportView

_MOST_IN_FLIGHT = 1 << 19


def _compact(value: Any) -> str:
    """Perfetto shows most escapes as they are, and rejects the file if a text ends in `\\\\`."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return re.sub(r'\\\\(?=")|(\\.)', lambda found: found[1] or r"\u005c", text)


def _place(rank: int, lane: int) -> str:
    """Perfetto takes 0 for the kernel's idle task."""
    return f'"pid":{rank + 1},"tid":{lane + 1}'


def _track_names(view: ExportView) -> Iterator[str]:
    def record(name: str, place: str, /, **args: Any) -> str:
        return f'{{"ph":"M","name":"{name}",{place},"args":{_compact(args)}}}'

    for rank, lanes in view.lanes.items():
        place = _place(rank, lanes[0])
        yield record("process_name", place, name=f"rank {rank}")
        yield record("process_sort_index", place, sort_index=rank)
        if host := view.host(rank):
            yield record("process_labels", place, labels=host)
        for index, lane in enumerate(lanes):
            yield record("thread_name", _place(rank, lane), name=view.tables.lane_name(lane))
            yield record("thread_sort_index", _place(rank, lane), sort_index=index)


class _Slices:
    """Times are microseconds, with the three decimals that keep every nanosecond."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._view = timeline, timeline.view
        tables = self._view.tables
        self._heads = [
            _compact({"ph": "X", "name": name, "cat": ",".join(self._view.tags(id)) or "region"})
            for id, name in enumerate(self._view.names)
        ]
        self._readers = offered("call_arguments")
        self._annotations = (
            self._view.tree.annotations if tables.records("annotation_texts") else None
        )

    def of_lane(self, rank: int, lane: int, advance: Advance) -> Iterator[list[str]]:
        if self._timeline.is_crossed(rank):
            pieces = self._timeline.calls(lane, advance)
        else:  # where two calls start together, viewers want the outer one first
            pieces = (steps[steps["is_entry"]] for steps in self._timeline.steps(lane, advance))
        for calls in pieces:
            yield self._records(calls, lane, _place(rank, lane))

    def _records(self, calls: Rows, lane: int, place: str) -> list[str]:
        regions = self._view.region_of[calls["path"]].tolist()
        heads = {region: f"{self._heads[region][:-1]},{place}" for region in set(regions)}
        times = ((calls["start"] / 1e3).tolist(), ((calls["end"] - calls["start"]) / 1e3).tolist())
        records = [
            f'{heads[region]},"ts":{start:.3f},"dur":{duration:.3f}}}'
            for region, start, duration in zip(regions, *times, strict=True)
        ]
        measured: dict[str, Rows] = {}
        for read in self._readers:
            measured |= read(self._view, lane, calls)
        is_measured = np.isfinite(list(measured.values())).any(axis=0)
        for row in np.flatnonzero(
            calls["is_open"] | is_measured | bool(self._annotations)
        ).tolist():
            values = {key: it[row].item() for key, it in measured.items() if np.isfinite(it[row])}
            if args := self._arguments(calls[row], lane, values):
                records[row] = f'{records[row][:-1]},"args":{args}}}'
        return records

    def _arguments(self, call: Any, lane: int, measured: dict[str, Any]) -> str:
        values = {"unfinished": True} | measured if call["is_open"] else measured
        if self._annotations:
            start = int(call["start"]) + self._view.tables.origin_ns
            values = self._annotations.of_call(lane, int(call["path"]), start) | values
        # JSON has no NaN, though Python writes one.
        return _compact(json.loads(json.dumps(values), parse_constant=str)) if values else ""


def _matched(timeline: Timeline, advance: Advance) -> Iterator[tuple[Rows, Rows]]:
    """Sends and their receives. The filters come last, since every message has a turn."""
    view, waiting = timeline.view, None
    # A rank that was switched off has missed turns.
    can_match = view.has_rank & (view.losses("off_ns") == 0)
    for slab in timeline.message_slabs():
        peers = np.where(
            (slab["peer"] >= 0) & (slab["peer"] < len(view.has_rank)), slab["peer"], -1
        )
        is_usable = can_pair(slab) & (peers >= 0) & can_match[peers]
        rows = slab[is_usable & can_match[slab["rank"]]]
        rows = rows if waiting is None else np.append(waiting, rows)
        sends, receives = match_messages(rows)
        is_kept = view.is_kept[rows["end_path"]]
        is_drawn = is_kept[sends] & is_kept[receives]
        yield rows[sends[is_drawn]], rows[receives[is_drawn]]
        # Once a rank's timeline is full, nothing that is sent to it finds its receive.
        waiting = np.delete(rows, np.append(sends, receives))
        if len(waiting) > _MOST_IN_FLIGHT:
            waiting = waiting[view.losses("dropped_messages")[waiting["peer"]] == 0]
        waiting = waiting[:_MOST_IN_FLIGHT]
        advance(len(slab))


def _arrows(timeline: Timeline, advance: Advance) -> Iterator[list[str]]:
    """From the start of the sending call to a mark at the last instant of the receiving one.

    Perfetto draws an arrow from the slice that began first, and a receiver often waits.
    """
    count, head = 0, '"name":"message","cat":"message"'
    for sends, receives in _matched(timeline, advance):
        arrivals = np.maximum(receives["end_ns"] - 1, receives["start_ns"])
        starts = sends[["rank", "lane", "start_ns", "bytes", "tag"]].tolist()
        ends = zip(receives[["rank", "lane"]].tolist(), arrivals.tolist(), strict=True)
        records = []
        for (rank, lane, start, size, tag), (receiver, end) in zip(starts, ends, strict=True):
            count += 1
            sent = f'{head},{_place(rank, lane)},"ts":{start / 1e3:.3f}'
            received = f'{head},{_place(*receiver)},"ts":{end / 1e3:.3f}'
            args = f'"sender":{rank},"bytes":{size},"tag":{tag}'
            records.append(
                f'{{"ph":"s","id":{count},{sent}}},\n'
                f'{{"ph":"i","s":"t",{received},"args":{{{args}}}}},\n'
                f'{{"ph":"f","bp":"e","id":{count},{received}}}'
            )
        yield records


def _records(timeline: Timeline, advance: Advance) -> Iterator[list[str]]:
    slices = _Slices(timeline)
    for rank, lanes in timeline.view.lanes.items():
        for lane in lanes:
            yield from slices.of_lane(rank, lane, advance)
    yield from _arrows(timeline, advance)
    for tracks in offered("counter_tracks"):
        for points in tracks(timeline.view):
            yield [
                f'{{"ph":"C","name":"{name}","pid":{rank + 1},"ts":{at / 1e3:.3f},'
                f'"args":{{"value":{value:.1f}}}}}'
                for name, rank, at, value in points
            ]


def write_chrome_trace(view: ExportView, path: str) -> None:
    about = {"name": view.label, "exporter": f"scope-profiler@{VERSION}"}
    with open_timeline(view) as timeline:
        timeline.require_calls()
        work = timeline.call_count + timeline.message_count
        with progress(f"Writing {path}", work) as advance, text_file(path) as file:
            file.write(f'{{"displayTimeUnit":"ms","metadata":{_compact(about)},"traceEvents":[\n')
            file.write(",\n".join(_track_names(view)))
            for records in filter(None, _records(timeline, advance)):
                file.write(",\n")
                file.write(",\n".join(records))
            file.write("\n]}\n")
