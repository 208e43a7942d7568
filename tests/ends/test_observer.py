"""The observer sees what the rank cannot, and the job cannot tell that it is there."""

import os
import resource
import signal
import sys
from pathlib import Path

import pytest

from support.harness import PYTHON, mpirun, run, started, wait_until
from support.observers import observers
from support.play import merged, statuses
from support.profile import ROOT
from support.writing import OUTPUT, files, load

MIB = 1 << 20
PEAK_FIELD = slice(24, 32)  # peak_memory_bytes in struct sp_observations
LOST = "the observer process did not start or was killed"
# It waits for its child only once the observer has closed stderr, as a kernel before 6.15 needs to
# tell the status.
SLOW_PARENT = [
    PYTHON,
    "-c",
    "import os, subprocess, sys\n"
    "child = subprocess.Popen(sys.argv[1:], stderr=subprocess.PIPE)\n"
    "os.write(2, child.stderr.read())\n"
    "sys.exit(child.wait())",
]


@pytest.mark.parametrize(("status", "state"), [(0, "finished"), (3, "unfinished")])
def test_an_exit_that_nobody_announced(play, status, state):
    program = [play, "calls:5:a", "sleep:300", f"raw_exit:{status}"]
    result = run(*SLOW_PARENT, "scope-launch", *program, status=status)
    assert "without telling the profiler" in result.stderr
    profile = load()
    (rank,) = profile.ranks
    assert (rank["status"], rank["exit_status"], rank["cpu_time_ns"]) == (state, status, -1)
    assert profile.region_calls()["a"] == 5 and profile.metadata["wall_time_ns"] >= 3e8
    assert files() == [OUTPUT]


def test_such_exits_of_several_ranks_give_one_file_and_one_message(play):
    result = run(*mpirun(3), *SLOW_PARENT, "scope-launch", play, "calls:5:a", "raw_exit:0")
    assert result.stderr.count("\n") == 1
    assert load().region_calls() == {ROOT: 3, "a": 15}


def test_a_kill_is_no_exit(play):
    run(*SLOW_PARENT, "scope-launch", play, "calls:5:a", "kill:9", status=256 - 9)
    assert statuses(merged()) == ["unfinished"]


def assert_peak_is_seen(command, mebibytes, file=OUTPUT):
    """The processes hold their memory until "go" exists, so until the observer has seen it."""

    def is_seen():
        states = Path(f"{file}.journal").glob("*/rank-0/observer.state")
        peaks = (int.from_bytes(state.read_bytes()[PEAK_FIELD], sys.byteorder) for state in states)
        return max(peaks, default=0) >= mebibytes * MIB

    with started(*command) as job:
        wait_until(is_seen)
        Path("go").touch()
        job.communicate(timeout=60)
        assert job.returncode == 0
    assert mebibytes <= load(file).ranks[0]["peak_rss_bytes"] / MIB <= mebibytes + 30


def test_peak_memory_is_that_of_the_ranks_processes_together(play):
    assert_peak_is_seen(["scope-launch", play, "threads:3:fork:hold:100:await:go"], 300)


@pytest.mark.parametrize(
    ("script", "least", "most"),
    [
        ("hold:200:threads:4:fork:sleep:1000", 200, 230),
        ("repeat:3:fork:hold:100:sleep:300", 100, 130),
        ("hold:200:repeat:200:sh:true", 200, 230),
    ],
    ids=["shared", "in turn", "spawning"],
)
def test_peak_memory_counts_nothing_twice(play, script, least, most):
    run("scope-launch", play, script)
    assert least * MIB <= load().ranks[0]["peak_rss_bytes"] <= most * MIB


def test_peak_memory_of_several_processes_in_a_run_of_the_programs_own(play):
    script = ["sp:init own", "threads:2:fork:hold:100:await:go", "sp:finalize"]
    assert_peak_is_seen([play, *script], 200, "own.h5")
    wait_until(lambda: not observers())


def test_the_program_has_no_child_and_its_pipes_close_with_it():
    code = """
import os, sys
try:
    os.waitpid(-1, os.WNOHANG | 0x40000000)
except ChildProcessError:
    os.close(int(sys.argv[1]))
    os.close(1)
    sys.stdin.read()
"""
    reader, writer = os.pipe()
    command = ["scope-launch", "-q", PYTHON, "-c", code, writer]
    with started(*command, stdin=-1, pass_fds=[writer]) as job, open(reader) as pipe:
        os.close(writer)
        assert pipe.read() == job.stdout.read() == ""
        assert job.poll() is None and len(wait_until(observers)) == 1
        job.stdin.close()
        job.wait(30)
    wait_until(lambda: not observers())


def test_the_job_runs_on_if_its_observer_is_killed(play):
    with started("scope-launch", play, "touch:at", "await:go", "calls:5:a") as job:
        wait_until(Path("at0").exists)
        os.kill(*wait_until(observers), signal.SIGKILL)
        wait_until(lambda: not observers())
        Path("go").touch()
        assert job.wait(30) == 0
    assert load().region_calls()["a"] == 5 and LOST in load().notes()


def test_there_is_none_under_a_low_limit_on_processes(play):
    def set_limit():
        resource.setrlimit(resource.RLIMIT_NPROC, (500, 500))

    run("scope-launch", play, preexec_fn=set_limit)
    assert LOST in load().notes()


@pytest.mark.root
def test_there_is_none_where_it_would_be_the_programs_child():
    code = "import os\ntry: os.wait()\nexcept ChildProcessError: print(os.getpid())"
    result = run("unshare", "-fp", "--mount-proc", "scope-launch", PYTHON, "-c", code)
    assert result.stdout == "1\n" and LOST in load().notes()


@pytest.mark.parametrize("region", ["calls:1:a", ""], ids=["recording", "unmodified"])
def test_a_process_whose_parent_has_ended_counts(play, region):
    orphan = f"sh:{play} {region} hold:100:both:await:go\\&touch:{{}} &"
    script = [orphan.format("a"), orphan.format("b"), "await:a0", "await:b0"]
    assert_peak_is_seen(["scope-launch", play, *script], 200)
