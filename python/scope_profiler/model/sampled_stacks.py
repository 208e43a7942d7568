"""The samples of CPU time or of memory as weighted stacks, under the regions that they were in."""

from __future__ import annotations

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ..format.tables import Rows, Tables, plain
from . import stacks as recorded
from .arrays import Groups, pair_keys
from .view import View
from .weighted_stacks import Frame, Stacks, Unit

ROW = np.dtype([(name, "i8") for name in ("rank", "path", "stack", "weight", "count")])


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


def weighted_rows(rows: Rows, weights: Rows, counts: Rows | int) -> Rows:
    """What SampledTree takes: those with some weight."""
    weighted: Rows = np.zeros(len(rows), ROW)
    for name in ("rank", "path", "stack"):
        weighted[name] = rows[name]
    weighted["weight"], weighted["count"] = weights, counts
    weighted = weighted[weighted["weight"] > 0]
    return weighted


def region_frames(tables: Tables) -> list[Frame]:
    places = tables.regions[["name", "file", "line"]].tolist()
    return [Frame(plain(name), plain(file), line) for name, file, line in places]


def code_frame(frame: recorded.Frame) -> Frame:
    place = "" if frame.function.startswith(f"{frame.place}+") else frame.place
    file = frame.file if frame.line else frame.module
    return Frame(frame.function, file, frame.line or -1, place, is_code=True)


class SampledTree:
    """`weight` is a key of SAMPLED, and `rows` are from weighted_rows()."""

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
        width = len(self._recorded) + 1
        groups = Groups(pair_keys(rows["path"] + 1, rows["stack"] + 1, width))
        paths, ids = np.divmod(groups.keys, width)
        sums = paths - 1, ids - 1, groups.count(rows["weight"]), groups.count(rows["count"])
        stacks = Stacks(f"{name}, {self.weight.meaning}", self.weight.unit, self.weight.counted)
        for path, stack, weight, count in np.transpose(sums).tolist():
            stacks.add(self._frames(path, stack), weight, count)
        return stacks
