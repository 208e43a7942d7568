"""Switching a running job on and off, and keeping its profile current."""

import json
import subprocess
from pathlib import Path

import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run, started, wait_until
from support.play import statuses
from support.writing import OUTPUT, load


def phase(name):
    """Ten calls, and then a stop until the test lets the job go on."""
    return [f"calls:10:{name}", f"touch:did-{name}", f"await:after-{name}"]


def reach(name, ranks=1):
    wait_until(lambda: len(list(Path().glob(f"did-{name}*"))) == ranks, timeout=60)


def leave(name):
    Path(f"after-{name}").touch()


def switch(*words, status=0):
    return run("scope-profiler", *words, status=status)


def counts(profile, rank=0):
    calls = profile.region_calls(rank)
    return {name: count for name, count in calls.items() if count and len(name) == 1}


def test_only_what_runs_while_it_is_on_is_recorded(play_mpi):
    steps = ["mpi:init", *phase("a"), "mpi:barrier", *phase("b"), "calls:7:b", "mpi:barrier"]
    steps += [*phase("c"), "calls:3:b", "mpi:finalize"]
    with started(*mpirun(2), "scope-launch", "--off", play_mpi, *steps) as job:
        reach("a", 2)
        assert switch("on", OUTPUT).stdout == "recording is now on for 2 ranks\n"
        assert switch("on", "--pid", job.pid).stdout == "recording was already on for 2 ranks\n"
        leave("a")
        reach("b", 2)
        assert switch("off", OUTPUT, "--ranks", "1").stdout == "recording is now off for 1 rank\n"
        leave("b")
        reach("c", 2)
        leave("c")
        summary = job.communicate(timeout=60)[1]
    profile = load()
    assert job.returncode == 0 and "recording was switched off" in summary
    assert [counts(profile, rank) for rank in (0, 1)] == [{"b": 20, "c": 10}, {"b": 10}]
    assert [profile.region_calls(rank)["MPI_Barrier"] for rank in (0, 1)] == [2, 1]
    assert 0 < profile.ranks[0]["off_ns"] < profile.ranks[1]["off_ns"]
    assert not Path(f"{OUTPUT}.journal").exists()


def test_a_region_on_the_fast_path_notices_and_open_regions_go_on(play):
    steps = [
        "+o",
        *phase("a"),
        *phase("b"),
        "calls:99:a",
        "-o",
        "+i",
        *phase("c"),
        "-i",
        "calls:2:a",
    ]
    with started("scope-launch", "-q", play, *steps) as job:
        reach("a")
        leave("a")
        reach("b")
        switch("off", "--pid", job.pid)
        leave("b")
        reach("c")
        switch("on", "--pid", job.pid)
        leave("c")
        assert job.communicate(timeout=60)[1] == ""
    assert counts(load()) == {"o": 1, "a": 12, "b": 10}
    assert load().ranks[0]["unmatched_ends"] == 0


@pytest.mark.parametrize(
    ("launch", "position", "expected"),
    [(["--off"], "on", {"f": 4, "e": 5}), ([], "off", {"a": 10})],
)
def test_later_processes_take_the_ranks_position(play, launch, position, expected):
    steps = [*phase("a"), "fork:calls:4:f", f"sh:{play} calls:5:e"]
    with started("scope-launch", "-q", *launch, "--journal-dir", "local", play, *steps) as job:
        reach("a")
        switch(position, OUTPUT)
        leave("a")
        job.communicate(timeout=60)
    assert counts(load()) == expected


def test_a_session_keeps_its_position_over_a_checkpoint():
    script = """if True:
        import sys
        import scope_profiler as sp
        sp.setup(output="p.h5")
        with sp.region("a"):
            print(flush=True)
            sys.stdin.readline()
        sp.finalize(verbose=False)
        with sp.region("b"):
            pass
        sp.finalize(verbose=False)
    """
    env = {"SCOPE_PROFILER_OFF": "1", "PYTHONPATH": PYTHON_PACKAGE}
    with started(PYTHON, "-c", script, env=env, stdin=subprocess.PIPE) as job:
        job.stdout.readline()
        switch("on", "p.h5")
        job.communicate("\n", timeout=60)
    assert counts(load("p.h5")) == {"b": 1}


def test_time_that_was_off_is_no_imbalance(play_mpi):
    steps = ["mpi:init", "@0:sleep:600", "mpi:barrier", *phase("a"), "mpi:barrier", "mpi:finalize"]
    with started(*mpirun(2), "scope-launch", "--off", play_mpi, *steps) as job:
        reach("a", 2)
        switch("on", OUTPUT)
        leave("a")
        job.communicate(timeout=60)
    report = json.loads(run("scope-profiler", "inspect", "--json", OUTPUT).stdout)
    assert report["efficiency"]["seconds"] < report["wall_clock_seconds"] - 0.6
    assert min(row["off_ns"] for row in load().ranks) >= 0.6e9


def test_a_missed_message_gives_no_wrong_arrow():
    script = """if True:
        import os, subprocess
        from mpi4py.MPI import COMM_WORLD as world
        for position in "off", "on", "on":
            if world.rank == 0:
                subprocess.run(["scope-profiler", position, "--pid", str(os.getpid())], check=True)
                world.Send(b"x", 1)
            else:
                world.Recv(bytearray(1), 0)
    """
    run(*mpirun(2), "scope-launch", "-q", PYTHON, "-c", script)
    assert [load().region_calls()[name] for name in ("MPI_Send", "MPI_Recv")] == [2, 3]
    done = run("scope-profiler", "export", "chrome-trace", OUTPUT, "-o", "out")
    (trace,) = Path("out").iterdir()
    assert "do not pair" in done.stderr
    assert not [row for row in json.loads(trace.read_text())["traceEvents"] if row["ph"] == "s"]


def test_a_slurm_job_is_switched_from_a_step_beside_it(cluster, play):
    launch = ["srun", "-N2", "-n2", "scope-launch", "--off", "-o", OUTPUT, play]
    with cluster.started(*launch, *phase("a"), "calls:2:b") as job:
        reach("a", 2)
        job_id = cluster.run("squeue", "-h", "-o", "%A").stdout.strip()
        step = ["--overlap", f"--jobid={job_id}", "--nodes=2", "--ntasks-per-node=1"]
        cluster.srun(*step, "scope-profiler", "on", OUTPUT)
        leave("a")
        job.communicate(timeout=60)
    assert [counts(load(), rank) for rank in (0, 1)] == [{"b": 2}] * 2


def test_a_wrong_target_is_named(play):
    with started("sleep", "60") as other:
        assert "is being profiled" in switch("on", "--pid", other.pid, status=1).stderr
    assert "there is no process" in switch("on", "--pid", other.pid, status=1).stderr
    assert "no journals" in switch("off", "absent.h5", status=1).stderr
    run("scope-launch", "-q", play, "calls:1:a", "kill:9", status=-9)
    assert "is running on this node" in switch("on", OUTPUT, status=1).stderr
    switch("on", status=2)


def interim_counts():
    return counts(load()) if Path(OUTPUT).exists() else None


@pytest.mark.parametrize("dies", [False, True])
def test_a_file_is_kept_current_until_the_job_ends(play, dies):
    with started("scope-merge", "--every", "0.2", OUTPUT) as merge:
        assert "waiting for a job" in merge.stderr.readline()
        steps = [*phase("a"), *phase("b"), "calls:1:c", *["kill:9"] * dies]
        with started("scope-launch", "-q", play, *steps) as job:
            wait_until(lambda: interim_counts() == {"a": 10})
            leave("a")
            wait_until(lambda: interim_counts() == {"a": 10, "b": 10})
            leave("b")
            job.communicate(timeout=60)
        assert merge.wait(60) == 0
    assert interim_counts() == {"a": 10, "b": 10, "c": 1}
    assert statuses(load()) == ["unfinished" if dies else "finished"]
    assert Path(f"{OUTPUT}.journal").exists() == dies


@pytest.mark.parametrize("words", [["0"], ["soon"], ["nan"], ["5", "--ended"]])
def test_a_wrong_interval_is_refused(words):
    assert "--every" in run("scope-merge", "--every", *words, OUTPUT, status=2).stderr
