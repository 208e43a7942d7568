"""Tasks in numbers, under the launcher and MPI, with other modes, and in a job that is killed."""

import json
import os
import signal

import pytest

from support.concurrency import AWAITING, lanes_of, record, script
from support.harness import mpirun, run
from support.profile import ROOT, Profile

TRACKED = "track_async=True"
BOTH_WAYS = pytest.mark.parametrize("settings", ["", TRACKED], ids=["untracked", "tracked"])


@BOTH_WAYS
def test_a_hundred_thousand_short_tasks_stay_small(python, settings):
    profile = record(
        python,
        """
        import glob, resource

        async def job():
            with sp.region("job"):
                await asyncio.sleep(0)

        async def main():
            for _ in range(1000):
                await asyncio.gather(*(job() for _ in range(100)))

        before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        asyncio.run(main())
        assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 30 << 10
        # The mapping doubles, to 32 MiB if a slow machine makes every event a wide one.
        assert sum(map(os.path.getsize, glob.glob("p.h5.journal/*/*/*"))) < 40 << 20
        """,
        settings,
    )
    assert profile.region_calls()["job"] == 100_000 and profile.ranks[0]["dropped_events"] == 0
    assert len(profile.lanes) <= (10_101 if settings else 101)
    assert ("past the first 10000 are not listed" in profile.notes()) == bool(settings)
    assert os.path.getsize("p.h5") < (9 if settings else 3) << 20


@BOTH_WAYS
def test_a_kill_keeps_what_each_task_did_and_where_it_was(python, settings):
    body = """
        async def job(calls):
            for _ in range(calls):
                with sp.region("step"):
                    pass
            with sp.region("stuck"):
                await asyncio.sleep(60)

        async def main():
            tasks = [asyncio.create_task(job(n), name=f"job {n}") for n in (3, 300, 30_000)]
            await asyncio.sleep(0)
            os.kill(os.getpid(), 9)

        with sp.region("serve"):
            asyncio.run(main())
    """
    python.run(script(body, settings), status=-signal.SIGKILL)
    shown = run("scope-profiler", "watch", "--once", "p.h5", status=None).stdout
    assert "3 tasks:" in shown and "stuck" in shown
    run("scope-merge", "p.h5", status=None)
    profile = Profile("p.h5").check()
    tasks = [lane for lane in lanes_of(profile, "task") if lane["calls"]]
    assert [(lane["calls"]["step"], lane["event_count"]) for lane in tasks] == [
        (n, n) for n in (3, 300, 30_000)
    ]
    assert profile.calls(column="open_calls")[ROOT, "serve", "stuck"] == 3
    if settings:
        assert (tasks[0]["name"], tasks[0]["end_ns"]) == ("job 3", -1)
        assert lanes_of(profile, "main")[0]["name"] == "MainThread"


FAULTS = """
    async def toucher():
        await asyncio.sleep(0)
        with sp.region("touch"):
            bytearray(b"x") * (16 << 20)

    async def sleeper():
        with sp.region("sleep"):
            await asyncio.sleep(0.02)

    async def main():
        await asyncio.gather(sleeper(), toucher())

    asyncio.run(main())
"""


def test_counters_leave_out_what_other_tasks_do(python):
    profile = record(python, FAULTS, f"{TRACKED}, group='OS', aggregation_mode=True")
    touch, sleep = (profile.values("counter", 0, (ROOT, name)) for name in ("touch", "sleep"))
    (faults,) = (name for name in touch if "MINOR" in name)
    assert 0 <= sleep[faults] < touch[faults] / 2
    assert len(profile.events) == 0 and profile.calls()[ROOT, "sleep", AWAITING] == 1


def test_without_tracking_a_suspended_region_has_no_counts_and_says_why(python):
    done = python.run(script(FAULTS, "group='OS'"))
    profile = Profile("p.h5").check()
    assert profile.values("counter", 0, (ROOT, "touch"))
    assert not profile.values("counter", 0, (ROOT, "sleep"))
    assert "track_async" in done.stderr and "track_async" in profile.notes()


@BOTH_WAYS
def test_mpi_calls_of_tasks_reach_the_launcher_and_the_session(python, settings):
    body = """
        from mpi4py import MPI
        world = MPI.COMM_WORLD
        peer = 1 - world.rank

        async def job(tag):
            with sp.region("job"):
                await asyncio.sleep(0)
                with sp.region("swap"):
                    for _ in range(200):
                        world.Sendrecv_replace(bytearray(8), peer, tag, peer, tag)

        async def main():
            await asyncio.gather(job(1), job(2))

        asyncio.run(main())
        world.Barrier()
    """
    launcher = [*mpirun(2), "scope-launch", "-q", "-o", "all.h5"]
    session = record(python, body, settings, under=launcher)
    launched = Profile("all.h5").check()
    for profile in (session, launched):
        assert profile.calls()[ROOT, "job", "swap"] == 4
        assert profile.region_calls().get(AWAITING, 0) == (4 if settings else 0)
    assert launched.calls()[ROOT, "job", "swap", "MPI_Sendrecv_replace"] == 800
    tagged = [row for row in launched.tables["messages"] if row["tag"] in (1, 2)]
    assert len(tagged) == 1600 and launched.ranks[0]["dropped_messages"] == 0
    assert len({(row["lane"], row["tag"]) for row in tagged}) == 4
    assert {launched.lanes[row["lane"]]["kind"] for row in tagged} == {"task"}
    barriers = [row for row in launched.stats if launched.paths[row["path"]][-1] == "MPI_Barrier"]
    assert {launched.lanes[row["lane"]]["kind"] for row in barriers} == {"main"}


@pytest.mark.parametrize("slow", ["awaits", "works"])
@BOTH_WAYS
@pytest.mark.timing
def test_work_in_a_task_is_imbalance_and_awaiting_is_not(python, settings, slow):
    body = f"""
        from mpi4py import MPI
        extra = 0.05 * (MPI.COMM_WORLD.rank == 1)

        async def fetch():
            with sp.region("fetch"):
                await asyncio.sleep(0.005 + extra * {slow == "awaits"})

        async def solve():
            with sp.region("solve"):
                time.sleep(0.02 + extra * {slow == "works"})

        async def step():
            await asyncio.gather(*(fetch() for _ in range(20)))
            await asyncio.create_task(solve())

        for _ in range(10):
            with sp.region("step"):
                asyncio.run(step())
            MPI.COMM_WORLD.Barrier()
    """
    launcher = [*mpirun(2, "--bind-to", "none"), "scope-launch", "--pin", "none", "-o", "all.h5"]
    summary = python.run(script(body, settings), under=launcher).stderr
    report = json.loads(run("scope-profiler", "inspect", "--json", "all.h5").stdout)
    found = [(f["region"], f["ranks"]) for f in report["findings"] if f["kind"] == "imbalance"]
    if slow == "works":
        assert found[0] == ("solve", [1])
        assert "Widest spread: rank 1 spends " in summary
    else:
        assert found == []
    assert "+ summed over tasks" in summary
