"""Writes the profile of an imagined job, whose times a test can work out by hand.

Times are milliseconds. Messages take no time, so a rank leaves a call when its partner arrives.
"""

import contextlib

import h5py
import numpy as np

from support.profile import ROOT

MS = 1_000_000
SEND, RECEIVE, COLLECTIVE = range(3)

_TEXT = h5py.string_dtype()
_KIND = h5py.enum_dtype({"send": SEND, "receive": RECEIVE, "collective": COLLECTIVE}, "i4")
_PLACE = "rank:i4 lane:i4 path:i4"
_COLUMNS = {
    "regions": "name:s tags:s file:s line",
    "paths": "parent:i4 region:i4",
    "rank_info": "status:s host:s cpus:s start_ns end_ns startup_ns cpu_time_ns main_cpu_ns "
    "cpu_wait_ns clock_error_ns node_cpus numa_nodes dropped_events dropped_messages "
    "overflow_calls unmatched_ends exit_status signal",
    "lanes": "rank:i4 kind:s first_event event_count",
    "stats": f"{_PLACE} calls open_calls total_ns self_ns min_ns max_ns open_since_ns",
    "events": "start_ns duration_ns path:i4",
    "counter_names": "name:s scope:s",
    "metric_names": "name:s scope:s",
    "counters": f"{_PLACE} counter:i4 value:f8",
    "metrics": f"{_PLACE} metric:i4 value:f8",
    "notes": "rank:i4 text:s",
    "communicators": "size:i4",
    "messages": f"{_PLACE} end_path:i4 kind:k peer:i4 tag:i4 communicator:i4 bytes "
    "posted_ns start_ns end_ns",
    "mpi_stats": f"{_PLACE} sent_messages sent_bytes received_messages received_bytes "
    "collective_messages collective_bytes",
}


def dtype_of(table):
    columns = (f"{column}:i8".split(":")[:2] for column in _COLUMNS[table].split())
    return np.dtype([(name, {"s": _TEXT, "k": _KIND}.get(kind, kind)) for name, kind in columns])


def write_tables(file, tables, metadata):
    """A table is an array, or a list of tuples. One that is not given is empty."""
    with h5py.File(file, "w") as h5:
        h5.attrs.update(format="scope-profiler", format_version=1)
        h5.create_group("metadata").attrs.update(metadata)
        for name in _COLUMNS:
            h5[name] = np.asarray(tables.get(name, []), dtype_of(name))
    return file


class Job:
    """By default each rank has a core of its own on one node, and never waits for it."""

    def __init__(self, size, *, start=0, startup=0, records_mpi=True, **rank_info):
        self.size = size
        self.metadata = {"event_cost_ns": 25.0, "clock_alignment": "mpi"}
        self._records_mpi = records_mpi
        self._info = rank_info
        self._start, self._startup = self._each(start), self._each(startup)
        self._now = self._start + self._startup
        self._paths = {(ROOT,): 0}
        self._open = [[((ROOT,), self._start[rank])] for rank in range(size)]
        self._events = [[] for _ in range(size)]
        self._messages = [[] for _ in range(size)]
        self._communicators = {tuple(range(size)): 0}
        self._counter_names, self._counters = {}, []

    def _each(self, milliseconds):
        return np.round(np.broadcast_to(milliseconds, self.size) * MS).astype(int)

    def begin(self, name, rank):
        path = (*self._open[rank][-1][0], name)
        self._open[rank].append((path, self._now[rank]))
        return self._paths.setdefault(path, len(self._paths))

    def _end(self, rank):
        path, start = self._open[rank].pop()
        self._events[rank].append((start, self._now[rank] - start, self._paths[path]))

    @contextlib.contextmanager
    def region(self, name, ranks=None):
        ranks = range(self.size) if ranks is None else ranks
        for rank in ranks:
            self.begin(name, rank)
        yield
        for rank in ranks:
            self._end(rank)

    def work(self, name, milliseconds):
        """Ranks with no time stay out of the region. With no name, there is no region."""
        times = self._each(milliseconds)
        with self.region(name, np.flatnonzero(times) if name else []):
            self._now = self._now + times

    def _call(self, name, rank, until, *rows):
        start, end = self._now[rank], max(self._now[rank], until)
        path = self.begin(name, rank) if self._records_mpi else None
        self._now[rank] = end
        if self._records_mpi:
            self._end(rank)
            self._messages[rank] += [(rank, rank, path, path, *r, start, start, end) for r in rows]

    def collective(self, name="MPI_Allreduce", ranks=None, root=None, cost=0):
        """With a `root`, the members wait only for that one."""
        ranks = tuple(range(self.size) if ranks is None else ranks)
        communicator = self._communicators.setdefault(ranks, len(self._communicators))
        until = self._now[list(ranks) if root is None else root].max() + round(cost * MS)
        for rank in ranks:
            self._call(name, rank, until, (COLLECTIVE, -1, -1, communicator, 8))

    def send(self, sender, receiver, size=100_000, *, cost=0, synchronous=False):
        sent = self._now[sender] + round(cost * MS)
        until = max(sent, self._now[receiver]) if synchronous else sent
        self._call("MPI_Send", sender, until, (SEND, receiver, 0, 0, size))
        self._call("MPI_Recv", receiver, sent, (RECEIVE, sender, 0, 0, size))

    def halo(self):
        """Each rank of a ring exchanges with both neighbours in one call."""
        arrivals = self._now.copy()
        for rank in range(self.size):
            peers = [(rank - 1) % self.size, (rank + 1) % self.size]
            rows = [(kind, peer, 0, 0, 100_000) for kind in (SEND, RECEIVE) for peer in peers]
            self._call("MPI_Waitall", rank, arrivals[peers].max(), *rows)

    def count(self, path, **values):
        for name, by_rank in values.items():
            counter = self._counter_names.setdefault((name, "rank"), len(self._counter_names))
            number = self._paths[(ROOT, *path)]
            self._counters += [(r, r, number, counter, value) for r, value in enumerate(by_rank)]

    def _stats(self, rank, parents):
        events = np.array(self._events[rank], dtype_of("events"))
        totals = np.bincount(events["path"], events["duration_ns"], len(parents))
        inner = np.bincount(parents[1:], totals[1:], len(parents))
        since = {self._paths[path]: start for path, start in self._open[rank]}
        for path in sorted({*events["path"], *since}):
            times = events["duration_ns"][events["path"] == path]
            extremes = (times.min(), times.max()) if len(times) else (0, 0)
            own = max(totals[path] - inner[path], 0)
            counts = len(times), path in since
            yield rank, rank, path, *counts, totals[path], own, *extremes, since.get(path, -1)

    def _mpi_stats(self, rank):
        rows = np.array(self._messages[rank], dtype_of("messages"))
        for path in np.unique(rows["path"]):
            sizes = [rows["bytes"][(rows["path"] == path) & (rows["kind"] == k)] for k in range(3)]
            yield rank, rank, path, *(n for part in sizes for n in (len(part), part.sum()))

    def _rank_info(self, dead):
        window = self._now - self._start - self._startup
        columns = {
            "status": ["unfinished" if rank in dead else "finished" for rank in range(self.size)],
            "host": "n1",
            "cpus": [str(rank) for rank in range(self.size)],
            "start_ns": self._start,
            "end_ns": self._now,
            "startup_ns": self._startup,
            "cpu_time_ns": window,
            "main_cpu_ns": window - self._info.get("cpu_wait_ns", 0),
            "node_cpus": max(self.size, 64),
            "numa_nodes": 1,
        }
        rows = np.zeros(self.size, dtype_of("rank_info"))
        for name, values in (columns | self._info).items():
            rows[name] = values
        return rows

    def write(self, file="job.h5", *, timeline=True, dead=()):
        """The ranks in `dead` stay inside their open regions."""
        ranks = range(self.size)
        for rank in set(ranks) - set(dead):
            while self._open[rank]:
                self._end(rank)
        names = list(dict.fromkeys(path[-1] for path in self._paths))
        parents = np.array([self._paths.get(path[:-1], -1) for path in self._paths])
        counts = [len(events) * timeline for events in self._events]
        tables = {
            "regions": [(name, "mpi" * name.startswith("MPI_"), "", -1) for name in names],
            "paths": [(parents[id], names.index(path[-1])) for path, id in self._paths.items()],
            "rank_info": self._rank_info(dead),
            "lanes": [(rank, "main", sum(counts[:rank]), counts[rank]) for rank in ranks],
            "stats": [row for rank in ranks for row in self._stats(rank, parents)],
            "mpi_stats": [row for rank in ranks for row in self._mpi_stats(rank)],
            "communicators": [(len(members),) for members in self._communicators],
            "counter_names": list(self._counter_names),
            "counters": self._counters,
            "events": [row for rows in self._events for row in rows if timeline],
            "messages": [row for rows in self._messages for row in rows if timeline],
        }
        return write_tables(file, tables, self.metadata | {"wall_time_ns": self._now.max()})


def _table(name, shape, **columns):
    rows = np.zeros(shape, dtype_of(name))
    for column, values in columns.items():
        rows[column] = values
    return rows.ravel()


def write_large_job(file, size, steps):
    """In each step another rank takes 4 ms and not 1 in "refine", and all meet in a collective."""
    rank, step = np.arange(size)[:, None], np.arange(steps)
    work = np.where(rank == step % size, 4 * MS, MS)
    begin, end = 4 * MS * step, 4 * MS * steps
    arrival, wait = begin + work, 4 * MS - work
    place = {"rank": rank, "lane": rank}
    totals = np.stack([np.full(size, end), work.sum(axis=1), wait.sum(axis=1)], axis=1)
    times = {"total_ns": totals, "self_ns": totals * [0, 1, 1], "max_ns": [end, 4 * MS, 3 * MS]}
    events = {
        "start_ns": np.dstack([arrival - work, arrival]),
        "duration_ns": np.dstack([work, wait]),
    }
    instants = {"posted_ns": arrival, "start_ns": arrival, "end_ns": arrival + wait}
    lanes = {"first_event": 2 * steps * rank, "event_count": 2 * steps}
    tables = {
        "regions": [(ROOT, "", "", -1), ("refine", "", "", -1), ("MPI_Barrier", "mpi", "", -1)],
        "paths": [(-1, 0), (0, 1), (0, 2)],
        "rank_info": _table("rank_info", size, status="finished", host="", cpus="", end_ns=end),
        "lanes": _table("lanes", (size, 1), rank=rank, kind="main", **lanes),
        "stats": _table(
            "stats", (size, 3), path=range(3), calls=[1, steps, steps], **place, **times
        ),
        "events": _table("events", (size, steps, 2), path=[1, 2], **events),
        "communicators": [(size,)],
        "messages": _table(
            "messages", work.shape, path=2, end_path=2, kind=COLLECTIVE, **place, **instants
        ),
    }
    return write_tables(file, tables, {"wall_time_ns": end})
