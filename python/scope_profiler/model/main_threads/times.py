"""Where each rank's main thread spent its time: the base of all findings. Times are nanoseconds."""

from __future__ import annotations

import re
from copy import copy
from functools import cached_property

import numpy as np

from ...format.tables import ROOT_REGION, Rows
from ..arrays import Groups, max_by, optional_column, pair_keys, sum_by
from ..tree import Tree
from ..view import View
from .cells import Cells
from .tasks import TaskTimes, task_times

# A cost is notable from this share of the run and this time. Most findings need that much.
NOTABLE_SHARE, NOTABLE_NS = 0.05, 20e6
ONE_OFF_NS = 1e9  # a single delay that costs less is taken for start-up or noise
_SURVIVED_SHARE = 0.8  # of the run; a rank that died earlier is not compared
_POLL_NS = 5000  # a region with less own time for each poll in it does nothing but poll
NEXT_TO_NONE = 0.05  # of another rank's time in the same place
_MINORITY = 0.45  # of the ranks
_MANAGERS_SHARE = 1 / 3  # of the work of any other rank
_WAKING = 4  # how much longer than its sleep a nap may last on a busy node
_POLLS = re.compile("MPI_(Test|Iprobe|Improbe)")
_SOUNDS_LIKE_WAITING = re.compile(
    "^mpi|reduce|barrier|wait|recv|receive|send|halo|exchange|bcast|broadcast|gather|scatter|"
    "alltoall|sync|communicat",
    re.IGNORECASE,
)


class Times:
    """Arrays named for a quantity are indexed by rank. A region is an index into `names`.

    `window` is a rank's recorded run after start-up: `useful` plus `waiting`. Waiting is the time
    in regions whose category says so, which are `is_wait`, and the time between polls. If no MPI
    call was recorded, they hide in regions of work. We then guess that those are waiting which are
    named like communication, unless `is_holdup`: the data show that others wait for them. The time
    that an event loop is idle is neither. Other threads are not compared.
    """

    def __init__(self, tree: Tree) -> None:
        self.tables = tables = tree.tables
        self.stats = tree.stats_with_awaits
        self.rank_count = len(tables.rank_info)
        self._name_regions()
        self.finished = tables.rank_info["status"] == b"finished"
        self.start, self.end = self.rank_column("start_ns"), self.rank_column("end_ns")
        self.startup = np.maximum(self.rank_column("startup_ns"), 0)
        self.off = np.maximum(self.rank_column("off_ns"), 0)
        self.window = np.maximum(self.end - self.start - self.startup - self.off, 0)
        self.run_ns = float(self.window.max(initial=0))
        self.notable_ns = max(NOTABLE_SHARE * self.run_ns, NOTABLE_NS)
        # A rank that died early did less work than the others, which is not their imbalance.
        survived = self.finished | (self.window >= _SURVIVED_SHARE * self.run_ns)
        self.compared = survived & (self.window > 0)
        self.compared_count = int(self.compared.sum())
        tasks = task_times(tree)
        self.paths = self._with_tasks(self._main_thread_cells(), tasks)
        self.has_mpi = bool(self.is_mpi[self.region_of][tables.stats["path"]].any())
        self.is_holdup = np.zeros(len(self.names), bool)
        if not self.has_mpi:
            everything = self._by_region(np.ones(len(self.paths.id), bool), self.window)
            self.is_holdup = _find_holdups(self, everything) & ~self.is_wait
        self._is_poll = (self.is_mpi & self.regions_matching(_POLLS))[self.region_of][self.paths.id]
        self.is_waiting = self._find_waiting()
        self.waiting = self.by_rank(self.paths.own * self.is_waiting)
        idle = self._take_out_idle_time(tasks)
        self.useful = np.maximum(self.window - self.waiting - idle, 0)
        if self._is_poll.any() and self.compared_count > 1:
            self._move_naps_to_polls()

    @cached_property
    def manager(self) -> int | None:
        return _find_manager(self)

    @property
    def workers(self) -> Times:
        """The same run, with its manager left out of the comparisons."""
        return self if self.manager is None else self._without_manager

    @cached_property
    def _without_manager(self) -> Times:
        rest = copy(self)
        for cached in ("work", "named", "end_skew"):
            vars(rest).pop(cached, None)
        rest.compared = self.compared & (np.arange(self.rank_count) != self.manager)
        rest.compared_count = int(rest.compared.sum())
        return rest

    def _name_regions(self) -> None:
        numbers = {ROOT_REGION: 0}
        ids = [numbers.setdefault(name, len(numbers)) for name in self.tables.names]
        self.names, self.root = list(numbers), 0
        self.region_of = np.array(ids, int)[self.tables.paths["region"]]
        self.parent_of = self.tables.paths["parent"]
        self.is_mpi, self.is_wait = np.zeros((2, len(numbers)), bool)
        self.is_mpi[ids], self.is_wait[ids] = self.tables.is_mpi, self.tables.categories != "work"

    def rank_column(self, name: str) -> Rows:
        """A column of /rank_info, or -1 throughout if the file lacks it."""
        return optional_column(self.tables.rank_info, name).astype(float)

    def regions_matching(self, pattern: re.Pattern[str]) -> Rows:
        return np.array([bool(pattern.search(name)) for name in self.names])

    def by_rank(self, values: Rows) -> Rows:
        """Sums values that belong to the rows of `paths`."""
        return sum_by(self.paths.rank, values, self.rank_count)

    def _main_thread_cells(self) -> Cells:
        is_main = self.tables.lanes["kind"] == b"main"
        stats = self.stats if is_main.all() else self.stats[is_main[self.stats["lane"]]]
        times = stats["total_ns"], stats["self_ns"], stats["max_ns"]
        cells = Cells(stats["path"], stats["rank"], stats["calls"] + stats["open_calls"], *times)
        return cells.regrouped(self.rank_count)

    def _by_host(self, cells: Cells, tasks: TaskTimes, values: Rows) -> Rows:
        """For each row of path cells, the sum over the tasks that ran directly inside it."""
        keys = pair_keys(cells.id, cells.rank, self.rank_count)
        wanted = pair_keys(tasks.host, tasks.stats["rank"], self.rank_count)
        rows = np.isin(wanted, keys)
        return sum_by(np.searchsorted(keys, wanted[rows]), values[rows], len(keys))

    def _with_tasks(self, cells: Cells, tasks: TaskTimes) -> Cells:
        """The time that a task ran in a region moves there, from the region around the task."""
        if not len(tasks.stats):
            return cells
        running = tasks.stats["self_ns"] * tasks.is_running
        cells.own = np.maximum(cells.own - self._by_host(cells, tasks, running), 0)
        rows = tasks.stats[tasks.is_running]
        own = rows["self_ns"].astype(float)
        longest = rows["max_ns"] * own / np.maximum(rows["total_ns"], 1)
        added = rows["path"], rows["rank"], rows["calls"] + rows["open_calls"], own, own, longest
        cells = Cells(*map(np.concatenate, zip(vars(cells).values(), added, strict=True)))
        return cells.regrouped(self.rank_count)

    def _take_out_idle_time(self, tasks: TaskTimes) -> Rows:
        """By rank. A loop was idle no longer than its tasks awaited, or its region had left."""
        if not len(tasks.stats):
            return np.zeros(self.rank_count)
        cells = self.paths
        is_named = (self.region_of[cells.id] != self.root) & ~self.is_waiting
        outside = np.maximum(self.window - self.waiting - self.by_rank(cells.own * is_named), 0)
        idle = np.minimum(self._by_host(cells, tasks, tasks.awaited), cells.own) * is_named
        cells.own = cells.own - idle
        is_outside = np.append(self.region_of == self.root, True)[tasks.host]
        awaited_outside = sum_by(tasks.stats["rank"], tasks.awaited * is_outside, self.rank_count)
        by_rank: Rows = self.by_rank(idle) + np.minimum(awaited_outside, outside)
        return by_rank

    def sum_children(self, cells: Cells, values: Rows) -> Rows:
        """For each row of path cells, the sum over the paths directly inside it on its rank."""
        rows = np.flatnonzero(values)
        callers = self.caller_rows(cells, rows)
        return sum_by(callers[callers >= 0], values[rows[callers >= 0]], len(cells.id))

    def caller_rows(self, cells: Cells, rows: Rows | slice) -> Rows:
        """For these rows of path cells, the row of the parent on the same rank, or -1."""
        return cells.find(self.parent_of[cells.id[rows]], cells.rank[rows], self.rank_count)

    def _find_waiting(self) -> Rows:
        """For each row of `paths`. A region that only polls is waiting too."""
        cells = self.paths
        is_wait = self.is_wait
        if not self.has_mpi:
            is_wait = is_wait | (self.regions_matching(_SOUNDS_LIKE_WAITING) & ~self.is_holdup)
        waiting: Rows = is_wait[self.region_of][cells.id]
        if self._is_poll.any():
            polls = self.sum_children(cells, cells.calls * self._is_poll)
            waiting |= (cells.own < _POLL_NS * polls) & (self.region_of[cells.id] != self.root)
        return waiting

    def _move_naps_to_polls(self) -> None:
        """Sleep between polls becomes the polls' own time, out of the regions that call them."""
        cells = self.paths
        calls = cells.calls * self._is_poll
        is_named = (self.region_of[cells.id] != self.root) & ~self.is_waiting
        inside = cells.own * is_named * (self.sum_children(cells, calls) > 0)
        outside = np.maximum(self.useful - self.by_rank(cells.own * is_named), 0)
        is_at_root = np.append(self.region_of == self.root, True)[self.parent_of[cells.id]]
        calls_outside = self.by_rank(calls * is_at_root)
        outside *= calls_outside > 0
        polling = self.by_rank(inside) + outside
        naps = _find_naps(self, polling)
        share = naps / np.maximum(polling, 1)
        per_call = inside / np.maximum(self.sum_children(cells, calls), 1)
        per_call_outside = outside / np.maximum(calls_outside, 1)
        callers = self.caller_rows(cells, slice(None))
        per_call = np.where(is_at_root, per_call_outside[cells.rank], per_call[callers])
        cells.own = cells.own + (calls * per_call - inside) * share[cells.rank]
        self.waiting, self.useful = self.waiting + naps, self.useful - naps

    @cached_property
    def work(self) -> Cells:
        """Useful time by region, on the compared ranks. The root has what no other region has."""
        return self._by_region(~self.is_waiting, self.useful)

    @cached_property
    def named(self) -> Rows:
        """The useful time inside the program's own regions."""
        named: Rows = self.useful - self.spread(self.work, self.root, self.work.own)
        return named

    @cached_property
    def in_mpi(self) -> Rows:
        """The part of `waiting` that is MPI calls and polling."""
        is_other = (self.is_wait & ~self.is_mpi)[self.region_of]
        if not is_other.any():
            return self.waiting
        in_mpi: Rows = self.waiting - self.by_rank(self.paths.own * is_other[self.paths.id])
        return in_mpi

    def _by_region(self, rows: Rows, whole: Rows) -> Cells:
        cells = self.paths
        is_named = (self.region_of != self.root)[cells.id] & rows & self.compared[cells.rank]
        ranks = np.flatnonzero(self.compared)
        outside = np.maximum(whole - self.by_rank(cells.own * is_named), 0)[ranks]
        root = np.full_like(ranks, self.root), ranks, np.ones(len(ranks)), outside, outside, outside
        pairs = zip(root, vars(cells).values(), strict=True)
        cells = Cells(*(np.concatenate([first, column[is_named]]) for first, column in pairs))
        cells.id[len(ranks) :] = self.region_of[cells.id[len(ranks) :]]
        return cells.regrouped(self.rank_count)

    def spread(self, cells: Cells, id: int, column: Rows) -> Rows:
        """One path's or region's part of a column, indexed by rank."""
        rows = cells.span(id)
        values = np.zeros(self.rank_count)
        values[cells.rank[rows]] = column[rows]
        return values

    def mean(self, values: Rows) -> float:
        """Over the compared ranks."""
        return float(values[self.compared].mean()) if self.compared_count else 0.0

    @cached_property
    def end_skew(self) -> float:
        """How long the average rank had ended before the last did."""
        if not self.compared_count or not self.finished[self.compared].all():
            return 0.0
        return float(self.end[self.compared].max()) - self.mean(self.end)

    @cached_property
    def longest_wait(self) -> Rows:
        cells = self.paths
        return max_by(cells.rank[self.is_waiting], cells.longest[self.is_waiting], self.rank_count)

    def busiest_region(self, ranks: Rows) -> str | None:
        """The named region with the most useful time on these ranks."""
        rows = np.isin(self.work.rank, ranks) & (self.work.id != self.root)
        own = sum_by(self.work.id[rows], self.work.own[rows], len(self.names))
        return self.names[int(own.argmax())] if rows.any() else None

    def place(self, region: int) -> str:
        return "outside any region" if region == self.root else f"in {self.names[region]}"

    def caller_of(self, path: int) -> int:
        parent = self.parent_of[path]
        return int(self.region_of[parent]) if parent >= 0 else self.root

    def call_site(self, path: int) -> str:
        """Such as `MPI_Allreduce under dot`."""
        caller = self.caller_of(path)
        under = "" if caller == self.root else f" under {self.names[caller]}"
        return self.names[int(self.region_of[path])] + under


def _find_holdups(times: Times, cells: Cells) -> Rows:
    """By region: whether the other ranks seem to wait for it. For runs without MPI calls.

    If a few ranks are slow in A and the others in B, we assume that the others wait in B, and
    blame A. `cells` are the compared ranks' own times by region, whether work or waiting.
    """
    count, groups = len(times.names), Groups(cells.id)
    is_shared = np.bincount(cells.id, minlength=count) == times.compared_count
    most, least = max_by(cells.id, cells.own, count), np.zeros(count)
    least[groups.keys] = groups.min(cells.own) * is_shared[groups.keys]
    mean = sum_by(cells.id, cells.own, count) / max(times.compared_count, 1)
    gap, has_floor = most - least, least >= NEXT_TO_NONE * most
    is_root = np.arange(count) == times.root
    is_mirror = is_shared & (mean - least > (1 - _MINORITY) * gap)
    is_quickest = cells.own == least[cells.id]

    def widest_gap(among: Rows) -> Rows:
        """For each row, of the regions in which its rank is the quickest."""
        rows = among[cells.id] & is_quickest
        widest: Rows = max_by(cells.rank[rows], gap[cells.id[rows]], times.rank_count)[cells.rank]
        return widest

    # A region in which some rank spends no time looks more like waiting than one with a floor.
    mirrored = np.where(
        has_floor[cells.id], widest_gap(is_mirror), widest_gap(is_mirror & ~has_floor & ~is_root)
    )
    rows = (cells.own > (most + mean)[cells.id] / 2) & (mirrored >= gap[cells.id] / 2)
    is_holdup: Rows = np.isin(np.arange(count), cells.id[rows]) & ~is_root
    is_holdup &= (mean - least < _MINORITY * gap) & (most - mean >= times.notable_ns)
    return is_holdup


def _find_naps(times: Times, polling: Rows) -> Rows:
    """By rank, the part of `polling`, its useful time in regions that poll, that is waiting.

    That is what it has more of than the rank with the least, as far as it has less other work
    than the rank with the most, and slept.
    """
    rest = times.useful - polling
    naps = np.minimum(polling - polling[times.compared].min(), rest[times.compared].max() - rest)
    cpu, cpu_wait = times.rank_column("main_cpu_ns"), times.rank_column("cpu_wait_ns")
    off_cpu = np.where(cpu >= 0, times.window - cpu, times.window)
    # A rank that wakes up may wait for a CPU, so that counts if the rank slept at all.
    slept = np.minimum(off_cpu, _WAKING * (off_cpu - np.maximum(cpu_wait, 0)))
    waiting: Rows = np.maximum(np.minimum(naps, slept), 0) * times.compared
    return waiting


def _find_manager(times: Times) -> int | None:
    """The one rank, of three or more, that has little of the work that each of the others has."""
    ranks, named = np.flatnonzero(times.compared), times.named
    if len(ranks) < 3 or times.is_holdup.any():
        return None
    cpu = times.rank_column("main_cpu_ns")
    is_asleep = (cpu >= 0) & (cpu < _MANAGERS_SHARE * times.useful)
    tests = [(times.useful if times.has_mpi else named, _MANAGERS_SHARE, times.compared)]
    tests.append((named, NEXT_TO_NONE, is_asleep))  # as when a thread of its own hands out work
    for work, share, is_eligible in tests:
        least, second = ranks[np.argsort(work[ranks], kind="stable")[:2]]
        is_light = work[least] < share * work[second] and work[second] >= times.notable_ns
        if is_light and is_eligible[least]:
            return int(least)
    return None


def times_of(view: View) -> Times:
    """Of the whole profile, whatever the view leaves out."""
    return view.tree.measured(Times)
