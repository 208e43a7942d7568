"""A crash of one rank and a stop of the whole job leave a fast loop's ranks in the same places."""

import json
import signal
from pathlib import Path

import pytest

from support.harness import mpirun, run, started, wait_until
from support.writing import OUTPUT

STEP = ["+work", "sleep:1", "-work", "mpi:barrier"]


def first_finding():
    finding = json.loads(run("scope-profiler", "inspect", "--json", OUTPUT).stdout)["findings"][0]
    return finding["kind"], finding["ranks"]


def tells_signals():
    """Before Linux 6.15 the launcher may take a rank's status before the observer has seen it."""
    release = Path("/proc/sys/kernel/osrelease").read_text().split(".")
    return (int(release[0]), int(release[1])) >= (6, 15)


@pytest.mark.parametrize("number", [signal.SIGSEGV, signal.SIGKILL])
def test_the_rank_that_died_first_is_blamed(play_mpi, number):
    script = ["mpi:init", *STEP * 3, "+work", f"@1:kill:{number:d}", "-work", "mpi:barrier"]
    run(*mpirun(3), "scope-launch", "-q", play_mpi, *script, status=None)
    summary = run("scope-merge", OUTPUT).stderr
    if tells_signals() or f"signal {number:d}" in summary:
        assert f"rank 1: ended by signal {number:d}" in summary
    is_told = f"signal {number:d}" in summary and "ranks 0,2: ended by signal 15" in summary
    assert first_finding()[1] in ([[1]] if is_told else [[1], [0, 1, 2]])


def test_a_cancelled_job_blames_no_rank(play_mpi):
    script = ["mpi:init", *STEP * 3, "touch:a", "@0:+work", "@0:await:never", "mpi:barrier"]
    with started(*mpirun(3), "scope-launch", "-q", play_mpi, *script) as job:
        wait_until(lambda: all(Path(f"a{rank}").exists() for rank in range(3)))
        job.send_signal(signal.SIGINT)
        job.communicate(timeout=60)
    assert "All ranks stopped before their end" in run("scope-merge", OUTPUT).stderr
    assert first_finding() == ("dead_ranks", [0, 1, 2])


def test_ranks_that_fail_before_mpi_init(play_mpi):
    run("scope-launch", "-q", "-o", "good.h5", play_mpi)
    run(
        *mpirun(2),
        "scope-launch",
        "-q",
        play_mpi,
        "touch:a",
        "await:a0",
        "await:a1",
        "exit:1",
        status=1,
    )
    assert first_finding()[0] == "failed_ranks"
    assert (
        "ended with an error" in run("scope-profiler", "check", "good.h5", OUTPUT, status=1).stdout
    )
