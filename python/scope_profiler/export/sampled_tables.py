"""The tables of --sample and --memory, with the line that each row is charged to."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from ..format.tables import Rows
from ..measurements.memory.data import memory
from ..measurements.samples.data import samples
from ..model.arrays import known, pieces, texts
from ..model.sampled_stacks import code_frame
from ..model.stacks import Stacks
from .table_files import Batch
from .timeline import Advance
from .view import ExportView

_TIMES = ("samples", "python_ns", "native_ns", "system_ns")
_SIZES = ("allocated", "peak", "at_peak", "unfreed", "unfreed_error")


class SampledTables:
    """Like FlatTables, which offers these too."""

    def __init__(self, view: ExportView) -> None:
        self._view = view
        self._samples, self._memory = samples(view).rows, memory(view)

    @cached_property
    def _stacks(self) -> Stacks:
        return self._view.tree.stacks

    @cached_property
    def _by_stack(self) -> dict[str, Rows]:
        frames, charged = self._stacks.frames, self._stacks.charged()
        columns = {
            "function": texts(frame.function for frame in frames),
            "file": texts(frame.file or frame.module or None for frame in frames),
            "line": known(np.array([frame.line or -1 for frame in frames])),
            "source": texts(frame.text.strip() or None for frame in frames),
        }
        innermost = columns["function"][self._stacks.innermost()]
        return {name: it[charged] for name, it in columns.items()} | {"innermost": innermost}

    @cached_property
    def _region_names(self) -> Rows:
        """By path, and last for path -1."""
        return texts([*texts(self._view.names)[self._view.region_of], None])

    def _place(self, rows: Rows) -> dict[str, Any]:
        return {
            **{"rank": rows["rank"], "lane": known(rows["lane"]), "path": known(rows["path"])},
            **{"region": self._region_names[rows["path"]], "stack": known(rows["stack"])},
            **{name: column[rows["stack"]] for name, column in self._by_stack.items()},
        }

    def samples(self, advance: Advance) -> Iterator[Batch]:
        for rows in pieces(self._samples):
            yield self._place(rows) | {name: rows[name] for name in _TIMES}

    def memory(self, advance: Advance) -> Iterator[Batch]:
        if not (file := self._memory._file):
            return
        pids = np.array([process.pid for process in file.processes])
        for chosen in pieces(self._memory._chosen):
            rows = file.rows[chosen]
            sizes = {name: rows[name] for name in ("allocations", *(f"{s}_bytes" for s in _SIZES))}
            yield {"rank": 0, "pid": pids[file.sums["process"][chosen]]} | self._place(rows) | sizes

    def stacks(self, advance: Advance) -> Iterator[Batch]:
        used = self._samples["stack"]
        if file := self._memory._file:
            used = np.append(used, file.rows["stack"][self._memory._chosen])
        if not len(used := np.unique(used[used >= 0])):
            return
        labels = [code_frame(frame).label for frame in self._stacks.frames]
        for ids in np.array_split(used, -(-len(used) // 4096)):  # a row can be long
            walks = (" > ".join(labels[f] for f in self._stacks.frame_ids(id)) for id in ids)
            yield {"stack": ids, "call_stack": texts(walks)}

    def rss(self, advance: Advance) -> Iterator[Batch]:
        processes = [process for process in self._memory.processes if len(process.times)]
        for at in range(0, len(processes), 128):
            part = processes[at : at + 128]
            counts = [len(process.times) for process in part]
            yield {
                "rank": np.repeat([process.rank for process in part], counts),
                "pid": np.repeat([process.pid for process in part], counts),
                "at_ns": np.rint(np.concatenate([p.times for p in part]) * 1e9).astype("i8"),
                "rss_bytes": known(np.concatenate([process.rss for process in part])),
                "live_bytes": np.concatenate([process.live for process in part]),
            }
