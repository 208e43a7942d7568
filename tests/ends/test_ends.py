"""However a job ends, its completed calls are there, and its exit status is its own."""

import random
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run, started, wait_until
from support.play import assert_every_call_is_an_event, merged, open_regions, statuses
from support.profile import ROOT
from support.writing import OUTPUT, files, load

RANKS = 4
STEPS = 20_000  # more than one window holds
SRUN = ["--mpi=pmix", "-N2", f"-n{RANKS}"]
LAUNCH = ["scope-launch", "-o", OUTPUT]
# Once a rank is past the barrier, all are inside "stuck".
WORK = ["mpi:init", f"calls:{STEPS}:step", "+solve", "+stuck", "mpi:barrier"]
BARRIER = (ROOT, "solve", "stuck", "MPI_Barrier")
PYTHON_WORK = f"""
import os, time, mpi4py, scope_profiler as sp
mpi4py.rc.finalize = FINALIZE
from mpi4py.MPI import COMM_WORLD as world
for _ in range({STEPS}):
    with sp.region("step"):
        pass
with sp.region("solve"), sp.region("stuck"):
    world.Barrier()
    if world.rank == 1:
        ENDING
    time.sleep(SLEEP)
"""


def python_program(ending="pass", sleep=0, finalize=True):
    code = PYTHON_WORK.replace("ENDING", ending).replace("SLEEP", str(sleep))
    return [PYTHON, "-c", code.replace("FINALIZE", str(finalize))]


def is_past_the_barrier(profile, rank):
    """Asserts where the rank died. Another may have ended the job before it left the barrier."""
    is_past = BARRIER in profile.calls(rank)
    assert open_regions(profile, rank) == set(BARRIER[:-1] if is_past else BARRIER)
    return is_past


def assert_all_died_inside(profile):
    assert statuses(profile) == ["unfinished"] * RANKS
    for rank in range(RANKS):
        past = {BARRIER: 1} if is_past_the_barrier(profile, rank) else {}
        assert profile.calls(rank) == {(ROOT, "step"): STEPS} | past
    assert_every_call_is_an_event(profile)


def assert_all_completed(profile):
    assert statuses(profile) == ["finished"] * RANKS
    for rank in range(RANKS):
        assert profile.region_calls(rank) == {"step": STEPS} | dict.fromkeys(BARRIER, 1)


def all_ranks_are_stuck():
    return all(Path(f"stuck{rank}").exists() for rank in range(RANKS))


@pytest.fixture(params=[pytest.param("srun", marks=pytest.mark.slurm), "mpirun"])
def job(request):
    """Runs a command on all ranks, and returns the result whatever its status."""
    options = {"env": {"PYTHONPATH": PYTHON_PACKAGE}, "status": None}
    if request.param == "mpirun":
        return lambda *command: run(*mpirun(RANKS), *command, **options)
    cluster = request.getfixturevalue("cluster")

    def srun(*command):
        # MPI_Abort ends the step itself, and srun's own signal would race it for the exit status.
        aborts = any("mpi:abort" in str(word) for word in command)
        return cluster.srun(*SRUN, *([] if aborts else ["--kill-on-bad-exit"]), *command, **options)

    return srun


@pytest.mark.parametrize(
    "ending",
    ["@1:kill:9", "kill:9", "@1:crash:segv", "@1:crash:bus", "@1:mpi:abort 7", "@1:exit:2"],
    ids=["kill-one", "kill-all", "segfault", "bus-error", "abort", "exit"],
)
def test_a_rank_dies(job, play_mpi, ending):
    program = [play_mpi, *WORK, ending, "await:never"]
    plain = job(*program)
    assert job(*LAUNCH, *program).returncode == plain.returncode != 0
    assert_all_died_inside(merged())


def test_os_exit_on_one_rank(job):
    program = python_program("os._exit(5)", sleep=50)
    plain = job(*program)
    assert job(*LAUNCH, *program).returncode == plain.returncode != 0
    profile = merged()
    assert_all_died_inside(profile)
    assert profile.ranks[1]["exit_status"] == 5


def test_os_exit_without_mpi_needs_no_merge():
    code = """
import os, scope_profiler as sp
with sp.region("a"): pass
with sp.region("b"): os._exit(5)
"""
    run("scope-launch", PYTHON, "-c", code, status=5)
    assert (load().region_calls(), open_regions(load(), 0)) == ({"a": 1}, {ROOT, "b"})
    assert files() == [OUTPUT]


def test_ranks_without_mpi_that_fail_together_leave_a_profile(play):
    meet = ["touch:here", "await:here0", "await:here1", "await:here2"]
    run(*mpirun(3), *LAUNCH, play, "calls:2:a", *meet, "exit:1", status=1)
    assert load().region_calls() == {ROOT: 3, "a": 6}


def test_a_rank_that_fails_alone_says_how_to_get_the_profile(play):
    script = ["calls:2:a", "touch:here", "await:here0", "@1:exit:1", "await:never"]
    result = run(*mpirun(2), *LAUNCH, play, *script, status=1)
    assert result.stderr.count(f"scope-merge {Path.cwd() / OUTPUT}") == 1
    assert merged().region_calls()["a"] == 4


def test_an_uncaught_exception_on_one_rank(job):
    result = job(*LAUNCH, *python_program("raise ValueError('planted')"))
    assert result.returncode == 1
    assert "Traceback" in result.stderr
    assert "ValueError: planted" in result.stderr
    assert_all_completed(load())


def test_an_uncaught_exception_that_aborts_the_job(job):
    _, *arguments = python_program("raise ValueError('planted')", sleep=50)
    program = [PYTHON, "-m", "mpi4py", *arguments]
    plain = job(*program)
    result = job(*LAUNCH, *program)
    assert result.returncode == plain.returncode != 0
    assert "ValueError: planted" in result.stderr
    profile = merged()
    assert [profile.region_calls(rank)["step"] for rank in range(RANKS)] == [STEPS] * RANKS
    assert open_regions(profile, 0) == set(BARRIER[:-1] if BARRIER in profile.calls(0) else BARRIER)


def test_mpi4py_never_finalizes(job):
    program = python_program(finalize=False)
    plain = job(*program)
    assert job(*LAUNCH, *program).returncode == plain.returncode
    # The launcher takes the first exit for a failure, and may kill the other ranks.
    profile = merged()
    assert [profile.region_calls(rank)["step"] for rank in range(RANKS)] == [STEPS] * RANKS
    assert "finished" in statuses(profile)


@pytest.mark.parametrize("launcher", ["srun --mpi=pmix", "mpirun"])
def test_scancel(cluster, play_mpi, launcher):
    command = " ".join([launcher, *LAUNCH, str(play_mpi), *WORK, "touch:stuck", "await:never"])
    with cluster.submitted("-N2", f"-n{RANKS}", "--wrap", command) as batch:
        wait_until(all_ranks_are_stuck)
        cluster.run("scancel", batch.id)
        batch.wait(status=None)
        assert batch.field("JobState") == "CANCELLED"
    assert_all_died_inside(merged())


def test_time_limit(cluster, play_mpi):
    command = " ".join(["srun", *SRUN, *LAUNCH, str(play_mpi), *WORK, "touch:stuck", "await:never"])
    with cluster.submitted("-N2", f"-n{RANKS}", "--time=10", "--wrap", command) as batch:
        wait_until(all_ranks_are_stuck)
        # A limit is whole minutes, and Slurm looks at it twice a minute.
        cluster.run("scontrol", "update", f"JobId={batch.id}", "EndTime=now+1")
        batch.wait(timeout=120, status=None)
        assert batch.field("JobState") == "TIMEOUT"
    result = cluster.run("scope-merge", "--ended", OUTPUT)
    assert "stuck" in result.stderr and "wall time at least" in result.stderr
    assert "MPI calls take" not in result.stderr
    assert_all_died_inside(load())
    assert f"{OUTPUT}.journal" not in files()


def test_a_kill_in_the_middle_of_the_collective_write(play_mpi, disk):
    run(*LAUNCH, play_mpi, "calls:1:earlier")
    program = [play_mpi, *WORK, "-stuck", "-solve", "calls:200000:more", "mpi:finalize"]
    fault = ["-x", f"LD_PRELOAD={disk}", "-x", "DISK_FAULT=death"]
    run(*mpirun(RANKS, *fault), *LAUNCH, *program, status=128 + signal.SIGKILL)
    assert load().region_calls() == {ROOT: 1, "earlier": 1}
    profile = merged()
    assert profile.region_calls()["step"] == RANKS * STEPS
    assert profile.region_calls()["more"] == RANKS * 200_000
    assert_every_call_is_an_event(profile)
    assert files() == [OUTPUT]


def test_a_death_in_a_region_after_mpi_finalize(play_mpi):
    script = ["+main", "mpi:init", "calls:2:a", "mpi:finalize", "+after", "kill:9"]
    run(*mpirun(1), *LAUNCH, play_mpi, *script, status=128 + signal.SIGKILL)
    assert statuses(load()) == ["finished"]
    profile = merged()
    assert (statuses(profile), profile.region_calls()) == (["unfinished"], {"a": 2})
    assert open_regions(profile, 0) == {ROOT, "main", "after"}
    assert files() == [OUTPUT]


def test_last_heard_from_is_the_last_call(play):
    script = ["calls:1:a", "sleep:300", "+a", "sleep:300", "kill:9"]
    run("scope-launch", play, *script, status=-signal.SIGKILL)
    profile = merged()
    since = profile.region_calls(column="open_since_ns")["a"]
    assert 300e6 <= since <= profile.ranks[0]["end_ns"] < since + 250e6


def test_sigkill_at_200_random_moments(build):
    program = build("ends/programs/until_killed.c")
    generator = random.Random(200)
    for _ in range(200):
        with started("scope-launch", program, "progress") as process:
            assert process.stdout.readline() == "started\n"
            time.sleep(generator.expovariate(1 / 0.003))
            process.kill()
            assert process.wait(60) == -signal.SIGKILL
        profile = merged()
        assert statuses(profile) == ["unfinished"]
        assert_every_call_is_an_event(profile)
        assert profile.notes() == ""
        for tid, outer, inner in np.fromfile("progress", np.int64).reshape(-1, 8)[:, :3]:
            calls = {"outer": 0, "inner": 0}
            for row in profile.stats:
                if profile.lanes[row["lane"]]["tid"] == tid:
                    calls[profile.paths[row["path"]][-1]] = row["calls"]
            # The journal may hold a call that the thread had no time to count.
            assert (calls["outer"] - outer, calls["inner"] - inner) in [(0, 0), (1, 0), (0, 1)]
        assert files() == [OUTPUT, "progress"]
        Path("progress").unlink()
