"""The threads and tasks of a profile, from /lanes. docs/python.md describes them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..format.tables import Rows, Tables, plain
from .arrays import Places, optional_column

AWAITING = "(awaiting)"
TASK_KINDS = (b"task", b"greenlet")


@dataclass(frozen=True)
class ThreadInfo:
    """Times are seconds. What was not measured is None."""

    rank: int
    index: int
    name: str
    ident: int | None
    native_id: int
    daemon: bool | None
    start_time: float | None
    end_time: float | None
    cpu_time: float | None

    @property
    def alive(self) -> bool:
        """Whether it was not seen to end."""
        return self.end_time is None

    @property
    def wall_time(self) -> float | None:
        return _between(self.start_time, self.end_time)


@dataclass(frozen=True)
class TaskInfo:
    """An asyncio task or a greenlet. Times are seconds."""

    rank: int
    index: int
    kind: str
    name: str
    coro_name: str
    thread_index: int
    steps: int
    running_time: float
    awaiting_time: float
    created_time: float
    done_time: float | None

    @property
    def done(self) -> bool:
        return self.done_time is not None

    @property
    def wall_time(self) -> float | None:
        return _between(self.created_time, self.done_time)


def _between(start: float | None, end: float | None) -> float | None:
    return None if start is None or end is None else end - start


def _seconds(ns: int) -> float | None:
    return ns / 1e9 if ns >= 0 else None


def awaiting_paths(tables: Tables) -> Rows:
    """For each path, whether it is the time that a task was suspended inside the path above."""
    is_awaiting: Rows = (tables.regions["name"] == AWAITING.encode())[tables.paths["region"]]
    return is_awaiting


def awaited_ns(tables: Tables, stats: Rows, among: Rows) -> Rows:
    """For each of these rows of /stats, how long its calls were suspended by the rows `among`."""
    if "await_ns" in (stats.dtype.names or ()):  # from the pure-Python package
        stored: Rows = np.maximum(stats["await_ns"], 0)
        return stored
    rows, places = among[awaiting_paths(tables)[among["path"]]], Places(stats)
    totals, paths = np.zeros(len(stats), np.int64), rows["path"]
    while len(rows):
        paths = tables.paths["parent"][paths]
        rows, paths = rows[paths >= 0], paths[paths >= 0]
        inner, outer = places.find(rows["lane"], paths)
        np.add.at(totals, outer, rows["total_ns"][inner])
    return totals


class Lanes:
    """`thread_of` and `task_of` give each lane's index in its rank's threads and tasks, or -1."""

    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.threads: dict[int, list[ThreadInfo]] = {}
        self.tasks: dict[int, list[TaskInfo]] = {}
        self.thread_of = np.full(len(tables.lanes), -1)
        self.task_of = np.full(len(tables.lanes), -1)
        self._thread_by_id: dict[tuple[int, int, int], int] = {}
        starts, ranks = optional_column(tables.lanes, "start_ns"), tables.lanes["rank"]
        tracked = np.flatnonzero(np.isin(ranks, ranks[starts >= 0]))
        is_task = np.isin(tables.lanes["kind"], TASK_KINDS)
        order = np.lexsort((starts, starts < 0, tables.lanes["kind"] != b"main", is_task))
        names = tables.lanes.dtype.names or ()
        for lane in order[np.isin(order, tracked)].tolist():
            row = dict(zip(names, tables.lanes[lane].item(), strict=True))
            (self._add_task if is_task[lane] else self._add_thread)(lane, row)
        self.threads = dict(sorted(self.threads.items()))
        self.tasks = dict(sorted(self.tasks.items()))

    def _add_thread(self, lane: int, row: dict[str, Any]) -> None:
        threads = self.threads.setdefault(row["rank"], [])
        key = row["rank"], row["pid"], row["tid"]
        thread = ThreadInfo(
            rank=row["rank"],
            index=len(threads),
            name=plain(row["name"]),
            ident=None if row["ident"] == -1 else row["ident"],
            native_id=row["tid"],
            daemon=bool(row["daemon"]) if row["daemon"] >= 0 else None,
            start_time=_seconds(row["start_ns"]),
            end_time=_seconds(row["end_ns"]),
            cpu_time=_seconds(row["cpu_ns"]),
        )
        earlier = threads[self._thread_by_id[key]] if key in self._thread_by_id else None
        if not earlier or not earlier.alive:
            self._thread_by_id[key] = thread.index
            threads.append(thread)
        elif thread.start_time is not None:  # it goes on after a checkpoint
            known = [part.cpu_time for part in (earlier, thread) if part.cpu_time is not None]
            threads[earlier.index] = replace(
                thread,
                index=earlier.index,
                start_time=earlier.start_time,
                cpu_time=sum(known) if known else None,
            )
        self.thread_of[lane] = self._thread_by_id[key]

    def _add_task(self, lane: int, row: dict[str, Any]) -> None:
        self.thread_of[lane] = self._thread_by_id.get((row["rank"], row["pid"], row["tid"]), -1)
        if row["start_ns"] < 0:
            return
        tasks = self.tasks.setdefault(row["rank"], [])
        self.task_of[lane] = len(tasks)
        tasks.append(
            TaskInfo(
                rank=row["rank"],
                index=len(tasks),
                kind=plain(row["kind"]),
                name=plain(row["name"]),
                coro_name=plain(row["coroutine"]),
                thread_index=int(self.thread_of[lane]),
                steps=row["steps"],
                running_time=row["running_ns"] / 1e9,
                awaiting_time=row["awaiting_ns"] / 1e9,
                created_time=row["start_ns"] / 1e9,
                done_time=_seconds(row["end_ns"]),
            )
        )

    @cached_property
    def numbers(self) -> Rows:
        """What label() takes, for each lane: a task's index, or -2 less a thread's, or -1."""
        return np.where(self.task_of >= 0, self.task_of, -2 - self.thread_of)

    def label(self, number: int, rank: int) -> str:
        threads, tasks = self.threads.get(rank, []), self.tasks.get(rank, [])
        if number == -1:
            return "unknown lane"
        if number < 0:
            index = -2 - number
            return threads[index].name if index < len(threads) else f"thread {index}"
        if number >= len(tasks):
            return f"task {number}"
        task = tasks[number]
        function = f" ({task.coro_name.rpartition('.')[2]})" if task.coro_name else ""
        thread = f" on {threads[task.thread_index].name}" if task.thread_index >= 0 else ""
        return task.name + function + thread

    def thread_summary(self, rank: int, stats: Rows) -> list[dict[str, Any]]:
        """`stats` are those of a view of this rank."""
        threads, stats = self.threads.get(rank, []), stats[self.thread_of[stats["lane"]] >= 0]
        thread, top = self.thread_of[stats["lane"]], np.ones(len(stats), bool)
        inner, _ = Places(stats).find(stats["lane"], self._tables.paths["parent"][stats["path"]])
        top[inner] = False
        calls = np.bincount(thread, stats["calls"], len(threads))
        in_regions = np.bincount(thread, stats["total_ns"] * top, len(threads))
        keys = ("index", "name", "alive", "wall_time", "cpu_time")
        return [
            {key: getattr(info, key) for key in keys}
            | {"num_calls": int(calls[index]), "region_time": float(in_regions[index]) / 1e9}
            for index, info in enumerate(threads)
        ]

    @cached_property
    def _is_awaiting(self) -> Rows:
        return awaiting_paths(self._tables)

    def knows_awaits(self, rank: int, stats: Rows) -> bool:
        """Whether all awaits inside these rows of a rank were measured."""
        hides = optional_column(self._tables.lanes, "hides_awaits", 0)[stats["lane"]]
        return not hides.any() and rank in self.tasks

    def await_ns(self, lane: int, path: int) -> Rows:
        """For each event of a path, how long it was suspended."""
        events, calls = self._tables.lane_events(lane), self._tables.events(lane, path)
        awaits = events[self._is_awaiting[events["path"]]]
        before = np.append(0, np.cumsum(awaits["duration_ns"]))
        ends = awaits["start_ns"] + awaits["duration_ns"]
        first = np.searchsorted(awaits["start_ns"], calls["start_ns"])
        last = np.searchsorted(ends, calls["start_ns"] + calls["duration_ns"], side="right")
        inside: Rows = before[np.maximum(last, first)] - before[first]
        inside += np.maximum(optional_column(calls, "await_ns"), 0)  # from the pure-Python package
        return inside
