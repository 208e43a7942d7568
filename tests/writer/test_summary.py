"""The summary of real runs. tests/unit/writer/test_summary.c checks its arithmetic and layout."""

import os
import re
from pathlib import Path

import pytest

from support.harness import mpirun, run, started
from support.profile import ROOT
from support.writing import OUTPUT, leave_dead_job, load

NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


def test_the_numbers_are_those_of_the_file(steps):
    script = ["mpi", "!0:begin:wait", "@1:sleep:5", "@2:sleep:40", "!0:end:wait", "own:500"]
    summary = run(*mpirun(3), "scope-launch", "-g", "OS", steps, *script, "mpi-end").stderr
    profile = load()
    times = {
        row["rank"]: row["total_ns"]
        for row in profile.stats
        if profile.paths[row["path"]] == (ROOT, "wait")
    }
    row = re.search(r"^    wait +(.*)", summary, re.MULTILINE)[1].split()
    assert row[:2] == ["2", "2"]
    assert float(row[2]) * NANOSECONDS[row[3]] == pytest.approx(sum(times.values()) / 2, rel=0.006)
    assert float(row[4]) * NANOSECONDS[row[5]] == pytest.approx(max(times.values()), rel=0.006)
    assert int(row[6]) == max(times, key=times.get)
    assert re.search(r"^    rank-2 +1,500 +1 ", summary, re.MULTILINE)
    assert summary.count("3 ranks on 1 node") == 1
    assert "Group OS (os)" in summary
    assert summary.endswith(f" {Path.cwd() / OUTPUT}\n")


def test_quiet_prints_nothing(steps):
    assert run(*mpirun(2), "scope-launch", "-q", steps, "mpi", "mpi-end").stderr == ""


def test_dead_ranks_are_grouped_by_where_they_were(steps):
    leave_dead_job(steps, "!1:begin:barrier", "@1:begin:\x1b[2Jloop", size=5, ranks=range(4))
    summary = run("scope-merge", OUTPUT).stderr
    assert f"ranks 0,2-3: unfinished, inside {ROOT} > barrier; last heard from " in summary
    assert f"rank 1: unfinished, inside {ROOT} > \\x1b[2Jloop; " in summary
    assert "rank 4: missing" in summary
    assert "\x1b" not in summary
    assert summary.endswith(f"{OUTPUT}\n")


def test_a_closed_stderr_does_not_harm_the_job(steps):
    reader, writer = os.pipe()
    os.close(reader)
    with started("scope-launch", steps, "mpi", "own:1", "mpi-end", stderr=writer) as job:
        os.close(writer)
        assert job.wait(60) == 0
    assert load().region_calls()["rank-0"] == 1


@pytest.mark.timing
def test_metrics_of_very_short_calls_are_marked(play):
    # So many that a time slice lost in one of them does not make them long.
    script = ["calls:50000:short", "+long", "sleep:50", "-long"]
    lines = run("scope-launch", "-g", "OS", play, *script).stderr.splitlines()
    assert [line.split()[0] for line in lines if line.endswith("~")] == ["short"]
    assert any(line.startswith("  ~ calls so short") for line in lines)
    assert next(line for line in lines if line.endswith("~")).split()[-4] == "-"
