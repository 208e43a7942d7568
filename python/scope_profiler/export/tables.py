"""A profile as flat tables that have names in place of ids, for CSV and Parquet."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from ..base.progress import progress
from ..base.words import one_of
from ..format.tables import Rows, checked, damage_reported
from ..measurements import COLUMNS
from ..measurements.counters.data import counters
from ..measurements.memory.data import memory
from ..measurements.mpi.data import KINDS
from ..measurements.samples.data import samples
from ..measurements.tables import module_tables
from ..model.arrays import known, pieces, texts
from ..model.quantities import Quantity
from ..model.sampled_stacks import code_frame
from ..model.view import View
from . import TABLES
from .table_files import Batch, write_table
from .timeline import PIECE_ROWS, Advance, Timeline

_TIMES = ("samples", "python_ns", "native_ns", "system_ns")
_SIZES = ("allocated", "peak", "at_peak", "unfreed", "unfreed_error")
_CELLS_AT_ONCE = 1 << 20  # pairs of a region and a rank


class FlatTables:
    """Each table is a method that yields its batches, and none if the profile lacks it."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._view = timeline, timeline.view
        self._tables = self._view.tables
        self._names = texts([*texts(self._view.names)[self._view.region_of], None])  # by path

    @cached_property
    def _call_paths(self) -> Rows:
        paths: list[str] = []
        for name, parent in zip(self._names, self._view.tree.parent_of.tolist(), strict=False):
            paths.append(f"{paths[parent]} > {name}" if parent >= 0 else name)
        return texts(paths)

    def _place(self, rows: Rows, path: str = "path") -> dict[str, Any]:
        ids = {"rank": rows["rank"], "lane": known(rows["lane"]), "path": known(rows[path])}
        return ids | {"region": self._names[rows[path]]}

    def regions(self, advance: Advance) -> Iterator[Batch]:
        """As the results have them: the registry's quantities that name a column."""
        view = replace(self._view, shows_awaits=False)
        shown = [it for it in COLUMNS.values() if it.column and it.is_in(view)]
        step = max(_CELLS_AT_ONCE // max(len(view.regions), 1), 1)
        for ranks in (view.ranks[at : at + step] for at in range(0, len(view.ranks), step)):
            cells = view.on_ranks(ranks).regions.by_rank()
            by_rank = np.arange(len(cells)).reshape(-1, len(ranks)).T.ravel()
            for rows in pieces(by_rank[cells.ranks[by_rank] > 0]):
                batch = {"rank": np.array(ranks, "i4")[rows % len(ranks)]}
                batch["region"] = texts(view.names)[cells.region_ids[rows]]
                yield batch | {it.column: _stored(it, it.of(cells)[rows]) for it in shown}
                advance(len(rows))

    def paths(self, advance: Advance) -> Iterator[Batch]:
        kinds, parents = texts(self._tables.lanes["kind"]), self._tables.paths["parent"]
        for rows in pieces(self._view.kept_stats):
            about = {"parent": known(parents[rows["path"]]), "lane_kind": kinds[rows["lane"]]}
            about["call_path"] = self._call_paths[rows["path"]]
            yield self._place(rows) | about | _statistics(rows)
            advance(len(rows))

    def ranks(self, advance: Advance) -> Iterator[Batch]:
        """Also those that are missing, or that the filters leave out."""
        info = self._tables.rank_info
        columns = (name for name in info.dtype.names or () if not _places_rows(name))
        yield {"rank": np.arange(len(info))} | {
            name: texts(info[name])
            if info.dtype[name].kind == "O"
            else known(info[name], info[name] == -1)
            for name in columns
        }

    def events(self, advance: Advance) -> Iterator[Batch]:
        if not self._timeline.call_count:
            return
        held: list[Rows] = []  # a batch for each of many short lanes would bloat Parquet
        count = 0
        for lane in self._timeline.lanes:
            for calls in self._timeline.calls(lane, advance):
                calls = calls[~calls["is_open"]]
                columns = np.full(len(calls), lane), calls["path"], calls["start"], calls["end"]
                held.append(np.stack(columns))
                if (count := count + len(calls)) >= PIECE_ROWS:
                    yield self._event_batch(held)
                    held, count = [], 0
        if count:
            yield self._event_batch(held)

    def _event_batch(self, held: list[Rows]) -> Batch:
        lane, path, start, end = np.concatenate(held, axis=1)
        ids = {"rank": self._tables.lanes["rank"][lane], "lane": lane.astype("i4")}
        ids |= {"path": path.astype("i4"), "region": self._names[path]}
        return ids | {"start_ns": start, "duration_ns": end - start}

    def messages(self, advance: Advance) -> Iterator[Batch]:
        for span in self._timeline.message_spans():
            if len(rows := self._timeline.messages(span)):
                with damage_reported(self._tables.source.path):
                    kinds = texts(KINDS)[checked(rows, "messages", kind=len(KINDS))["kind"]]
                batch = self._place(rows, "end_path") | {"kind": kinds}
                batch |= {name: known(rows[name]) for name in ("peer", "tag", "communicator")}
                yield batch | {it: rows[it] for it in ("bytes", "posted_ns", "start_ns", "end_ns")}
            advance(PIECE_ROWS)

    def counters(self, advance: Advance) -> Iterator[Batch]:
        return self._values("counter", self._tables.counters, self._tables.counter_names)

    def metrics(self, advance: Advance) -> Iterator[Batch]:
        return self._values("metric", counters(self._view).metric_rows, self._tables.metric_names)

    def _values(self, column: str, values: Rows, names: Rows) -> Iterator[Batch]:
        view, name, scope = self._view, texts(names["name"]), texts(names["scope"])
        is_kept = view.is_kept[values["path"]] & view.has_rank[values["rank"]]
        for rows in pieces(values[is_kept]):
            about = {column: name[rows[column]], "scope": scope[rows[column]]}
            yield self._place(rows) | about | {"value": rows["value"]}

    @cached_property
    def _by_stack(self) -> dict[str, Rows]:
        stacks = self._view.tree.stacks
        frames, charged = stacks.frames, stacks.charged()
        columns = {
            "function": texts(frame.function for frame in frames),
            "file": texts(frame.file or frame.module or None for frame in frames),
            "line": known(np.array([frame.line or -1 for frame in frames])),
            "source": texts(frame.text.strip() or None for frame in frames),
        }
        innermost = columns["function"][stacks.innermost()]
        return {name: it[charged] for name, it in columns.items()} | {"innermost": innermost}

    def _sampled_place(self, rows: Rows) -> dict[str, Any]:
        """With the line that each row is charged to."""
        charged = {name: column[rows["stack"]] for name, column in self._by_stack.items()}
        return self._place(rows) | {"stack": known(rows["stack"])} | charged

    def samples(self, advance: Advance) -> Iterator[Batch]:
        for rows in pieces(samples(self._view).rows):
            yield self._sampled_place(rows) | {name: rows[name] for name in _TIMES}

    def memory(self, advance: Advance) -> Iterator[Batch]:
        found = memory(self._view)
        pids = np.array([process.pid for process in found._file.processes])
        for rows in pieces(found.rows):
            sizes = {name: rows[name] for name in ("allocations", *(f"{s}_bytes" for s in _SIZES))}
            yield {"rank": 0, "pid": pids[rows["process"]]} | self._sampled_place(rows) | sizes

    def stacks(self, advance: Advance) -> Iterator[Batch]:
        view, stacks = self._view, self._view.tree.stacks
        used = np.append(samples(view).rows["stack"], memory(view).rows["stack"])
        if not len(used := np.unique(used[used >= 0])):
            return
        labels = [code_frame(frame).label for frame in stacks.frames]
        for ids in np.array_split(used, -(-len(used) // 4096)):  # a row can be long
            walks = (" > ".join(labels[frame] for frame in stacks.frame_ids(id)) for id in ids)
            yield {"stack": ids, "call_stack": texts(walks)}

    def rss(self, advance: Advance) -> Iterator[Batch]:
        processes = [process for process in memory(self._view).processes if len(process.times)]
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

    def _batches(self, table: str, advance: Advance) -> Iterator[Batch]:
        if table not in TABLES:
            return module_tables(self._view)[table].batches()
        batches: Iterator[Batch] = getattr(self, table)(advance)
        return batches

    def write(self, table: str, path: str, is_required: bool) -> bool:
        """Returns whether there was anything to write."""
        work = {"events": self._timeline.call_count, "messages": self._timeline.message_count}
        with progress(f"Writing {path}", work.get(table, len(self._view.stats))) as advance:
            batches = self._batches(table, advance)
            if (first := next(batches, None)) is not None:
                write_table(path, chain([first], batches))
            elif is_required:
                raise ValueError(f"{self._view.place} has no {table} to export")
        return first is not None


def _places_rows(column: str) -> bool:
    return column.startswith("first_") or column.endswith("_count")


def _stored(quantity: Quantity, values: Rows) -> Rows:
    """As the file would have them: times are whole nanoseconds."""
    if quantity.unit != "s":
        return values
    return known(np.rint(np.nan_to_num(values) * 1e9).astype(np.int64), np.isnan(values))


def _statistics(rows: Rows) -> dict[str, Rows]:
    no_calls = rows["calls"] == 0
    no_time = no_calls & (rows["total_ns"] == 0)
    unknown = {"total_ns": no_time, "self_ns": no_time, "min_ns": no_calls, "max_ns": no_calls}
    counts = {name: rows[name] for name in ("calls", "open_calls")}
    return counts | {name: known(rows[name], unknown[name]) for name in unknown}


def table_names(view: View, wanted: Iterable[str] | None) -> list[str]:
    """Those that are wanted, or all that the profile may have."""
    names = dict.fromkeys([*TABLES, *module_tables(view)])
    chosen = dict.fromkeys(names if wanted is None else wanted)
    return [one_of(names, name, "table") for name in chosen]
