"""The samples of CPU time or of memory as weighted stacks, under the regions that they were in."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..format.tables import ROOT_REGION, Rows, Tables, plain
from ..measurements.memory.data import Memory, memory
from ..measurements.samples.data import Samples, samples
from ..model import stacks as recorded
from ..model.arrays import pair_keys
from ..model.view import View
from ..model.weighted_stacks import Frame, Stacks, Unit

_ROW = np.dtype([(name, "i8") for name in ("rank", "path", "stack", "weight", "count")])


class Weight(NamedTuple):
    meaning: str
    unit: Unit
    counted: str
    flag: str  # which records it


SAMPLED = {
    "samples": Weight("sampled CPU time", "nanoseconds", "sample", "--sample"),
    "allocated": Weight("bytes allocated", "bytes", "allocation", "--memory"),
    "at_peak": Weight("bytes live at the peak", "bytes", "", "--memory"),
    "unfreed": Weight("bytes never freed", "bytes", "", "--memory"),
}


def usual_weight(view: View) -> str:
    """Regions, unless the program has none of its own, and something was sampled."""
    if any(view.names[region] != ROOT_REGION for region in np.flatnonzero(~view.is_waiting)):
        return "regions"
    return "samples" if samples(view) else "at_peak" if memory(view) else "regions"


def _weighted(rows: Rows, weights: Rows, counts: Rows | int) -> Rows:
    weighted: Rows = np.zeros(len(rows), _ROW)
    for name in ("rank", "path", "stack"):
        weighted[name] = rows[name]
    weighted["weight"], weighted["count"] = weights, counts
    weighted = weighted[weighted["weight"] > 0]
    return weighted


def time_rows(samples: Samples) -> Rows:
    rows = samples.rows
    if samples._stacks:
        rows = samples._charged_rows(samples._stacks.charged(*samples._files))
    nanoseconds = rows["python_ns"] + rows["native_ns"] + rows["system_ns"]
    return _weighted(rows, nanoseconds, rows["samples"])


def memory_rows(memory: Memory, weight: str) -> Rows:
    """What is held is that of each rank's process with the most: they need not live together."""
    if not (file := memory._file):
        return np.zeros(0, _ROW)
    rows = file.rows[memory._chosen]
    if weight == "allocated":
        return _weighted(rows, rows["allocated_bytes"], rows["allocations"])
    held = [(p.peak if weight == "at_peak" else p.unfreed, p.is_rank) for p in file.processes]
    most = {file.processes[at].rank: at for at in sorted(range(len(held)), key=held.__getitem__)}
    rows = rows[np.isin(file.sums["process"][memory._chosen], list(most.values()))]
    return _weighted(rows, rows[f"{weight}_bytes"], 0)


def region_frames(tables: Tables) -> list[Frame]:
    places = tables.regions[["name", "file", "line"]].tolist()
    return [Frame(plain(name), plain(file), line) for name, file, line in places]


def code_frame(frame: recorded.Frame) -> Frame:
    place = "" if frame.function.startswith(f"{frame.place}+") else frame.place
    file = frame.file if frame.line else frame.module
    return Frame(frame.function, file, frame.line or -1, place, is_code=True)


class SampledTree:
    """`weight` is a key of SAMPLED, and `rows` are from time_rows() or memory_rows()."""

    def __init__(self, view: View, weight: str, rows: Rows) -> None:
        tables, stacks = view.tables, view.tree.stacks
        self.weight, self._recorded = SAMPLED[weight], stacks
        self._rows = rows[np.argsort(rows["rank"], kind="stable")]
        self.ranks: list[int] = np.unique(rows["rank"]).tolist()
        self._starts = np.searchsorted(self._rows["rank"], range(len(tables.rank_info) + 1))
        self._code = [code_frame(frame) for frame in stacks.frames]
        self._regions = region_frames(tables)
        self._paths = tables.paths[["parent", "region"]].tolist()

    def _frames(self, path: int, stack: int) -> list[Frame]:
        regions = []
        while path >= 0:
            path, region = self._paths[path]
            regions.append(self._regions[region])
        return regions[::-1] + [self._code[frame] for frame in self._recorded.frame_ids(stack)]

    def stacks(self, name: str, ranks: Collection[int]) -> Stacks:
        """Summed over these ranks and their threads."""
        rows = np.concatenate([self._rows[self._starts[r] : self._starts[r + 1]] for r in ranks])
        keys = pair_keys(rows["path"] + 1, rows["stack"] + 1, len(self._recorded) + 1)
        _, firsts, index = np.unique(keys, return_index=True, return_inverse=True)
        sums = rows[firsts]
        for column in ("weight", "count"):
            sums[column] = 0
            np.add.at(sums[column], index, rows[column])
        stacks = Stacks(f"{name}, {self.weight.meaning}", self.weight.unit, self.weight.counted)
        for _, path, stack, weight, count in sums.tolist():
            stacks.add(self._frames(path, stack), weight, count)
        return stacks
