"""Profiles of every kind to export, and what their exports must add up to."""

import contextlib
import functools
import os
from collections import Counter
from pathlib import Path

import pytest

from support.commands import command
from support.constructed import Job
from support.harness import PYTHON, PYTHON_PACKAGE, SOURCE, mpirun, run
from support.namesake import run_release
from support.profile import Profile

NAMES = ["</script><b>", "$x_1$", "[red]", "=1+1", "a;b", "a/b", "温度", 'say "a,b" & \\', "step 3"]
WITH_TIMELINE = ["mpi", "killed", "tasks", "instant", "foreign"]
ALL = [*WITH_TIMELINE, "dropped", "aggregated"]

_REGIONS = f"""
import scope_profiler as sp

def descend(depth):
    with sp.region("descend"):
        if depth:
            with sp.region("between"):
                descend(depth - 1)

def regions():
    with sp.region("solve"):
        descend(3)
        for name in {NAMES!a}:
            with sp.region(name):
                descend(0)
"""
_MPI = """
import asyncio, threading
import numpy as np
from mpi4py import MPI

async def fetch():
    with sp.region("fetch"):
        await asyncio.sleep(0.01)

async def gather():
    await asyncio.gather(fetch(), fetch())

world = MPI.COMM_WORLD
rank, left, right = world.rank, (world.rank - 1) % 3, (world.rank + 1) % 3
with sp.session(output="mpi.h5", track_async=True, profile_mpi_calls=True, verbose=False):
    regions()
    thread = threading.Thread(target=regions, name="helper")
    thread.start()
    thread.join()
    with sp.region("loop"), sp.metadata(step=7, residual=float("nan")):
        asyncio.run(gather())
    backwards = world.Split(0, -rank)
    with sp.region("halo"):
        for tag in range(3):
            first, second = (world.Irecv(np.empty(9), left, tag) for _ in range(2))
            with sp.region("early"):
                world.Send(np.zeros(1), right, tag)
            with sp.region("late"):
                world.Isend(np.zeros(2), right, tag).Wait()
            with sp.region("late"):
                second.Wait()
            with sp.region("early"):
                first.Wait()
        backwards.Sendrecv(np.zeros(4), 2 - right, 9, np.empty(4), 2 - left, 9)
    backwards.Bcast(np.zeros(5), root=0)
    summed = world.Iallreduce(MPI.IN_PLACE, values := np.ones(3))
    world.Barrier()
    summed.Wait()
    window = MPI.Win.Allocate(64, comm=world)
    window.Fence()
    window.Put(values, right)
    window.Fence()
    window.Free()
"""
_SESSION = "with sp.session(file_path={!r}, verbose=False, {}):\n    for _ in range({}): regions()"


def _run(name, body, *under, **variables):
    Path("app.py").write_text(_REGIONS + body)
    run(*under, PYTHON, "app.py", env={"PYTHONPATH": PYTHON_PACKAGE} | variables)
    return f"{name}.h5"


def _instant_calls():
    """Calls that take no time, at the start and the end of others, where times give no order."""
    job = Job(2)
    for _ in range(5):
        with job.region("step"):
            with job.region("nothing"), job.region("less"):
                pass
            job.collective()
            job.work("work", [1, 2])
            job.send(0, 1)
            with job.region("nothing"):
                pass
        job.collective("MPI_Barrier")
    job.count(["step"], FLOPS=[100, 200])
    job.count(["step", "work"], FLOPS=[70, 150])
    job.begin("hang", 1)
    job.work(None, 3)
    return job.write("instant.h5", dead=[1])


def _foreign():
    run_release(_REGIONS + _SESSION.format("foreign.h5", "", 2))
    return "foreign.h5"


_MAKERS = {
    "mpi": lambda: _run("mpi", _MPI, *mpirun(3)),
    "killed": lambda: SOURCE / "tests/formats/1/killed-merged.h5",
    "tasks": lambda: SOURCE / "tests/formats/1/modes-merged.h5",
    "instant": _instant_calls,
    "foreign": _foreign,
    "dropped": lambda: _run(
        "dropped", _SESSION.format("dropped.h5", "", 30), SCOPE_PROFILER_MAX_SIZE="8K"
    ),
    "aggregated": lambda: _run("all", _SESSION.format("all.h5", "aggregation_mode=True", 2)),
}


class Sample(Profile):
    """`file` is what gets exported. The tables of a foreign one are those of its conversion."""

    def __init__(self, file, ours):
        super().__init__(ours)
        self.file, self.size = str(file), len(self.ranks)
        self.every_rank = ["-r", f"0-{self.size - 1}"]

    def _stack(self, row):
        """A task's begins at its own outermost region."""
        path = self.paths[row["path"]]
        if self.lanes[row["lane"]]["kind"] in ("task", "greenlet"):
            own = (self.paths[it["path"]] for it in self.stats if it["lane"] == row["lane"])
            return path[min(map(len, own)) - 1 :]
        return path

    def totals(self, rank=None):
        """Calls and nanoseconds by (rank, stack). An open call lasts until its rank's end."""
        calls, times = Counter(), Counter()
        for row in self.stats:
            if rank in (None, row["rank"]):
                key, end = (row["rank"], self._stack(row)), self.ranks[row["rank"]]["end_ns"]
                calls[key] += row["calls"] + row["open_calls"]
                times[key] += row["total_ns"] + row["open_calls"] * (end - row["open_since_ns"])
        return {key: (calls[key], times[key]) for key in calls}

    def times(self, rank=None):
        return {key: time for key, (_, time) in self.totals(rank).items()}

    def messages(self, kind):
        return [row for row in self.tables.get("messages", []) if row["kind"] == kind]


def add_up(calls):
    """From (rank, stack, nanoseconds) for each call, to the shape of Sample.totals()."""
    totals = {}
    for rank, stack, time in calls:
        count, before = totals.get((rank, tuple(stack)), (0, 0))
        totals[rank, tuple(stack)] = count + 1, before + time
    return totals


def inclusive(rank, weighted_stacks):
    """From (stack, own nanoseconds), to the shape of Sample.times()."""
    times = Counter()
    for stack, weight in weighted_stacks:
        times.update({(rank, tuple(stack[:end])): weight for end in range(1, len(stack) + 1)})
    return dict(times)


def without_zeros(times):
    return {key: time for key, time in times.items() if time}


@contextlib.contextmanager
def _inside(folder):
    before = os.getcwd()
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


@pytest.fixture(scope="session")
def sample(sp, tmp_path_factory):
    """Makes the profile of a kind, once."""

    @functools.cache
    def make(kind):
        with _inside(tmp_path_factory.mktemp("exported")):
            file = Path(_MAKERS[kind]()).absolute()
            is_ours = kind != "foreign"
            return Sample(file, file if is_ours else sp.write_profile(sp.load(file), "ours.h5"))

    return make


@pytest.fixture
def export():
    """Runs the command in this process. Returns its files, and keeps what it `said`."""

    def call(kind, *words, status=0):
        shown = command("export", kind, "-o", "out", *words, status=status)
        call.said = shown.errors
        return shown.splitlines()

    return call
