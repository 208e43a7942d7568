"""scope-merge."""

import contextlib
import shutil
from pathlib import Path

import numpy as np
import pytest

from support.harness import mpirun, run, started, wait_until
from support.profile import ROOT
from support.writing import OUTPUT, files, leave_dead_job, load, own_calls

JOURNALS = Path(f"{OUTPUT}.journal")


def test_a_dead_job_is_merged_and_merging_again_is_harmless(steps):
    leave_dead_job(steps, "own:4", "begin:stuck", size=2)
    assert run("scope-merge", OUTPUT).stdout == ""
    profile = load()
    assert profile.attrs["writer"] == "merge"
    assert own_calls(profile) == {0: 4, 1: 8}
    assert profile.calls(column="open_calls") == {(ROOT,): 2, (ROOT, "stuck"): 2}
    assert all((row["open_since_ns"] >= 0) == bool(row["open_calls"]) for row in profile.stats)
    assert [rank["status"] for rank in profile.ranks] == ["unfinished"] * 2
    assert files() == [OUTPUT]

    content = Path(OUTPUT).read_bytes()
    assert "no journals left to merge" in run("scope-merge", OUTPUT).stderr
    assert Path(OUTPUT).read_bytes() == content


@pytest.mark.parametrize(("tasks", "options"), [(3, []), (7, ["--compress"])])
def test_serial_and_collective_merges_give_the_same_tables(steps, tasks, options):
    script = ["@3:call:late", "!1:own:4000", "call:shared", "call:late", "@4:begin:stuck"]
    leave_dead_job(steps, *script, size=5, ranks=[0, 1, 3, 4], options=["-g", "OS"])
    serial_summary = run("scope-merge", "--keep", OUTPUT).stderr
    serial = load()
    Path(OUTPUT).unlink()
    summary = run(*mpirun(tasks), "scope-merge", "--ended", *options, OUTPUT).stderr
    collective = load()
    assert collective.tables == serial.tables
    assert np.array_equal(collective.events, serial.events)
    assert summary == serial_summary
    assert files() == [OUTPUT]


def test_the_newest_run_is_merged_and_runs_are_not_mixed(steps):
    leave_dead_job(steps, "call:older", job="a")
    older = files(JOURNALS)
    leave_dead_job(steps, "call:newer", job="b")
    run("scope-merge", f"{JOURNALS}/")
    assert load().region_calls() == {"newer": 1}
    assert files(JOURNALS) == older


def test_journals_stay_while_a_missing_rank_may_come(steps):
    leave_dead_job(steps, "own:1", size=2, ranks=[1])
    assert "may yet come" in run("scope-merge", OUTPUT).stderr
    assert [rank["status"] for rank in load().ranks] == ["missing", "unfinished"]
    leave_dead_job(steps, "own:1", size=2, ranks=[0])
    run("scope-merge", OUTPUT)
    assert own_calls(load()) == {0: 1, 1: 2}
    assert files() == [OUTPUT]


def test_a_running_job_keeps_its_journals_and_replaces_the_snapshot(steps):
    with started("scope-launch", steps, "own:3", "touch:ready", "await:go", "own:2") as job:
        wait_until(Path("ready").exists)
        assert "still running" in run("scope-merge", "--ended", OUTPUT).stderr
        assert own_calls(load()) == {0: 3}
        Path("go").touch()
        job.communicate(timeout=60)
    assert own_calls(load()) == {0: 5}
    assert files() == ["go", OUTPUT, "ready"]


def test_damaged_journals_are_kept_and_spoil_no_good_file(steps):
    leave_dead_job(steps, "own:1", size=2)
    run("scope-merge", "--keep", OUTPUT)
    for journal in JOURNALS.glob("*/rank-1/*"):
        journal.write_bytes(journal.read_bytes()[:100])
    assert "already holds more" in run("scope-merge", "--ended", OUTPUT).stderr
    assert own_calls(load()) == {0: 1, 1: 2}

    Path(OUTPUT).unlink()
    assert "could not be read" in run("scope-merge", "--ended", OUTPUT).stderr
    assert own_calls(load()) == {0: 1}
    assert JOURNALS.exists()


def test_concurrent_merges_all_succeed(steps):
    leave_dead_job(steps, "own:100000", size=2)
    with contextlib.ExitStack() as stack:
        command = ["scope-merge", "--print-file", OUTPUT]
        merges = [stack.enter_context(started(*command)) for _ in range(4)]
        assert {merge.communicate(timeout=60)[0] for merge in merges} == {
            f"{Path.cwd()}/{OUTPUT}\n"
        }
    assert own_calls(load()) == {0: 100_000, 1: 200_000}
    assert files() == [OUTPUT]


def test_moved_journals_can_be_merged(steps):
    leave_dead_job(steps, "own:1")
    shutil.move(JOURNALS, "-odd name.h5.journal")
    assert run("scope-merge", "-q", "--", "-odd name.h5").stderr == ""
    assert files() == ["-odd name.h5"]


@pytest.mark.parametrize("mpi", ["pmix", "none"])
def test_tasks_bring_the_journals_of_their_nodes(cluster, steps, mpi):
    local = f"journals-{mpi}"
    launcher = ["scope-launch", "-o", OUTPUT, "--journal-dir", cluster.local / local]
    cluster.srun("-N2", "-n4", *launcher, steps, "own:2", "kill", status=None)

    alone = cluster.run("scope-merge", "--ended", OUTPUT)
    assert "may be on other nodes" in alone.stderr
    cluster.srun(f"--mpi={mpi}", "-N2", "-n3", "scope-merge", "--ended", OUTPUT)
    assert own_calls(load()) == {0: 2, 1: 4, 2: 6, 3: 8}
    assert files() == [OUTPUT]
    assert [files(cluster.local_on(node) / local) for node in ("n1", "n2")] == [[], []]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([], 2, "give the name of one profile"),
        (["--frobnicate", "a.h5"], 2, "unknown option --frobnicate"),
        (["-xq", "a.h5"], 2, "unknown option -x"),
        (["a.h5", "--run"], 2, "--run needs a value"),
        (["--run", "../x", "a.h5"], 2, "not the id of a run"),
        (["."], 2, "is a folder"),
        (["a.h5"], 1, "there are no journals"),
        (["notes.txt"], 1, "not its profile"),
    ],
)
def test_mistakes_get_one_clear_line(arguments, status, message):
    Path("notes.txt").write_text("mine")
    result = run("scope-merge", *arguments, status=status)
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert files() == ["notes.txt"]
