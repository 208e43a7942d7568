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
from .timeline import Timeline, open_timeline
from .view import ExportView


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

    def add_steps(self, name: str, view: ExportView, pieces: Iterable[Rows]) -> None:
        self._begin(type="evented", name=name, unit="nanoseconds")
        self._file.write(',"events":[')
        times: list[int] = []
        for steps in filter(len, pieces):
            kinds = 2 * view.region_of[steps["path"]] + steps["is_entry"]
            heads = {
                kind: f'{{"type":"{"CO"[kind % 2]}","frame":{self._id(view.frames[kind // 2])}'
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
    view = timeline.view
    lanes, lost = view.tables.lanes, view.losses("dropped_events")
    has_calls = np.bincount(lanes["rank"], lanes["event_count"], len(lost)) > 0
    return {
        rank
        for rank in view.ranks
        if has_calls[rank] and not lost[rank] and not timeline.is_crossed(rank)
    }


def write_speedscope(view: ExportView, path: str, sum_ranks: bool = False) -> None:
    """A rank whose timeline is not whole has its totals instead, which are."""
    if view.sampled:
        with speedscope_file(path, view.label) as writer:
            for _, stacks in stacks_by_rank(view, sum_ranks):
                writer.add_stacks(stacks)
        return
    with open_timeline(view) as timeline, speedscope_file(path, view.label) as writer:
        if sum_ranks:
            name = f"sum of {len(view.ranks)} ranks"
            writer.add_stacks(CallTree(view).stacks(name, view.ranks))
            return
        whole = _whole_timelines(timeline)
        tree = CallTree(view) if len(whole) < len(view.ranks) else None
        with progress(f"Writing {path}", timeline.call_count) as advance:
            for rank, lanes in view.lanes.items():
                if tree and rank not in whole:
                    writer.add_stacks(tree.stacks(f"rank {rank}, totals", [rank]))
                    continue
                for lane in lanes:
                    name = f"rank {rank}, {view.tables.lane_name(lane)}".removesuffix(", main")
                    writer.add_steps(name, view, timeline.steps(lane, advance))
