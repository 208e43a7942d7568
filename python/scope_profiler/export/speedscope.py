"""speedscope's own format: a profile for each lane of a timeline, or for each set of stacks."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import numpy as np

from .._core import VERSION
from ..base.output_files import text_file
from ..base.progress import progress
from ..format.tables import Rows
from ..model.weighted_stacks import Frame, Stacks
from .call_tree import CallTree, stacks_by_rank
from .selection import ExportSelection
from .timeline import Timeline, open_timeline


class Writer:
    def __init__(self, file: TextIO) -> None:
        self._file = file
        self._frames: dict[Frame, int] = {}
        self._separator = ""

    def _id(self, frame: Frame) -> int:
        return self._frames.setdefault(frame, len(self._frames))

    def _begin(self, **head: Any) -> None:
        self._file.write(self._separator + json.dumps(head)[:-1])
        self._separator = ",\n"

    def add_stacks(self, stacks: Stacks) -> None:
        weights = [stack[-1].own for stack in stacks.walk() if stack[-1].own > 0]
        head = {"name": stacks.root.frame.name, "unit": stacks.unit, "weights": weights}
        self._begin(type="sampled", startValue=0, endValue=sum(weights), **head)
        self._file.write(',"samples":[')
        for index, stack in enumerate(it for it in stacks.walk() if it[-1].own > 0):
            ids = [self._id(node.frame) for node in stack]
            self._file.write(f",{ids}" if index else str(ids))
        self._file.write("]}")

    def add_steps(self, name: str, selection: ExportSelection, pieces: Iterable[Rows]) -> None:
        self._begin(type="evented", name=name, unit="nanoseconds")
        self._file.write(',"events":[')
        times: list[int] = []
        for steps in filter(len, pieces):
            kinds = 2 * selection.region_of[steps["path"]] + steps["is_entry"]
            heads = {
                kind: f'{{"type":"{"CO"[kind % 2]}","frame":{self._id(selection.frames[kind // 2])}'
                for kind in np.unique(kinds).tolist()
            }
            rows = zip(kinds.tolist(), steps["time"].tolist(), strict=True)
            self._file.write("," if times else "")
            self._file.write(",".join([f'{heads[kind]},"at":{time}}}' for kind, time in rows]))
            times[1:] = steps["time"][[-1] if times else [0, -1]].tolist()
        start, end = times or (0, 0)
        self._file.write(f'],"startValue":{start},"endValue":{end}}}')

    def frames(self) -> list[dict[str, Any]]:
        return [
            {"name": frame.label}
            | ({"file": frame.file} if frame.file else {})
            | ({"line": frame.line} if frame.line > 0 else {})
            for frame in self._frames
        ]


@contextmanager
def speedscope_file(path: str, name: str) -> Iterator[Writer]:
    head = {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": f"scope-profiler@{VERSION}",
        "name": name,
        "activeProfileIndex": 0,
    }
    with text_file(path) as file:
        file.write(json.dumps(head)[:-1] + ',"profiles":[\n')
        yield (writer := Writer(file))
        file.write(f'\n],"shared":{json.dumps({"frames": writer.frames()})}}}\n')


def _whole_timelines(timeline: Timeline) -> set[int]:
    selection = timeline.selection
    lanes, lost = selection.tables.lanes, selection.losses("dropped_events")
    has_calls = np.bincount(lanes["rank"], lanes["event_count"], len(lost)) > 0
    return {
        rank
        for rank in selection.ranks
        if has_calls[rank] and not lost[rank] and not timeline.is_crossed(rank)
    }


def write_speedscope(selection: ExportSelection, path: str, sum_ranks: bool = False) -> None:
    """A rank whose timeline is not whole has its totals instead, which are."""
    if selection.sampled:
        with speedscope_file(path, selection.label) as writer:
            for _, stacks in stacks_by_rank(selection, sum_ranks):
                writer.add_stacks(stacks)
        return
    with open_timeline(selection) as timeline, speedscope_file(path, selection.label) as writer:
        if sum_ranks:
            name = f"sum of {len(selection.ranks)} ranks"
            writer.add_stacks(CallTree(selection).stacks(name, selection.ranks))
            return
        whole = _whole_timelines(timeline)
        tree = CallTree(selection) if len(whole) < len(selection.ranks) else None
        with progress(f"Writing {path}", timeline.call_count) as advance:
            for rank, lanes in selection.lanes.items():
                if tree and rank not in whole:
                    writer.add_stacks(tree.stacks(f"rank {rank}, totals", [rank]))
                    continue
                for lane in lanes:
                    name = f"rank {rank}, {selection.tables.lane_name(lane)}".removesuffix(", main")
                    writer.add_steps(name, selection, timeline.steps(lane, advance))
