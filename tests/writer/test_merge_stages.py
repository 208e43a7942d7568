"""Merges that are cut short, and merges of one node at a time."""

import os
import signal
import time
from pathlib import Path

import pytest

from support.harness import mpirun, run, wait_until
from support.writing import OUTPUT, files, leave_dead_job, load, own_calls

MANY = 400_000
PENDING = "the timeline is not in the profile yet"


def drafts():
    return list(Path().glob("**/draft-*"))


def merge_until_killed(disk, *options, launcher=()):
    """The kill comes with the first large write, which is of the timeline."""
    fault = ["env", f"LD_PRELOAD={disk}", "DISK_FAULT=death"]
    assert run(*launcher, *fault, "scope-merge", *options, OUTPUT, status=None).returncode != 0


def test_a_merge_that_is_killed_has_published_the_statistics(steps, disk):
    leave_dead_job(steps, f"own:{MANY}", size=2)
    merge_until_killed(disk, "--ended")
    profile = load()
    assert own_calls(profile) == {0: MANY, 1: 2 * MANY} and len(profile.events) == 0
    assert [row["dropped_events"] for row in profile.ranks] == [MANY, 2 * MANY]
    assert PENDING in profile.notes() and len(drafts()) == 1

    assert run("scope-merge", "-q", OUTPUT).stderr == ""
    profile = load()
    assert len(profile.events) == 3 * MANY and PENDING not in profile.notes()
    assert files() == [OUTPUT]


def test_tasks_publish_the_statistics_together(steps):
    leave_dead_job(steps, f"own:{MANY}", size=2)
    killer = ["strace", "-o/dev/null", "-einject=fallocate:signal=KILL:when=3"]
    assert run(*mpirun(2), *killer, "scope-merge", OUTPUT, status=None).returncode != 0
    assert own_calls(load()) == {0: MANY, 1: 2 * MANY} and PENDING in load().notes()


def test_the_statistics_never_replace_a_timeline(steps, disk):
    leave_dead_job(steps, f"own:{3 * MANY}")
    run("scope-merge", "--keep", OUTPUT)
    merge_until_killed(disk)
    assert len(load().events) == 3 * MANY


def test_a_merge_that_is_told_to_end_removes_its_draft(steps):
    leave_dead_job(steps, "own:5")
    killer = ["strace", "-o/dev/null", "-einject=fallocate:signal=TERM"]
    run(*killer, "scope-merge", OUTPUT, status=-signal.SIGTERM)
    assert not drafts()


def test_an_idle_draft_of_another_node_goes_though_the_journals_stay(cluster, steps):
    script = [steps, "own:1", "touch:in", "await:go"]
    with cluster.started("scope-launch", *script) as job:
        wait_until(Path("in").exists)
        (folder,) = Path(f"{OUTPUT}.journal").iterdir()
        busy, idle = folder / "draft-1-1-1.0", folder / "draft-1-1-2.0"
        busy.touch()
        idle.touch()
        os.utime(idle, (0, time.time() - 100))
        run("scope-merge", OUTPUT)
        assert drafts() == [busy]
        Path("go").touch()
        job.communicate(timeout=60)


def launch_on_nodes(cluster, steps, local, *script):
    launcher = ["scope-launch", "-o", OUTPUT, "--journal-dir", cluster.local / local]
    return ["-N2", "-n4", "--ntasks-per-node=2", *launcher, steps, *script]


def merge_on(cluster, node, *options):
    cluster.srun("--overlap", "-w", node, "-n1", "scope-merge", *options, OUTPUT)


@pytest.mark.parametrize("nodes", ["n1 n2", "n2 n2 n1"])
def test_nodes_are_merged_one_at_a_time(cluster, steps, nodes, tmp_path):
    cluster.srun(*launch_on_nodes(cluster, steps, tmp_path.name, "own:2", "kill"), status=None)
    for node in nodes.split():
        merge_on(cluster, node, "--ended")
    profile = load()
    assert own_calls(profile) == {0: 2, 1: 4, 2: 6, 3: 8} and len(profile.events) == 20
    assert files() == [OUTPUT]
    assert [files(cluster.local_on(node) / tmp_path.name) for node in ("n1", "n2")] == [[], []]


def test_a_copy_of_a_running_rank_is_not_taken_for_all_that_it_did(cluster, steps):
    script = ["own:1", *(f"@{n}:touch:in-{n}" for n in range(4)), "await:go", "own:1", "kill"]
    with cluster.started("srun", *launch_on_nodes(cluster, steps, "interim", *script)) as job:
        wait_until(lambda: len(list(Path().glob("in-*"))) == 4)
        merge_on(cluster, "n1")
        merge_on(cluster, "n2")
        assert own_calls(load()) == {0: 1, 1: 2, 2: 3, 3: 4}
        Path("go").touch()
        job.communicate(timeout=60)
    merge_on(cluster, "n2", "--ended")
    merge_on(cluster, "n1", "--ended")
    assert own_calls(load()) == {0: 2, 1: 4, 2: 6, 3: 8}
    assert not Path(f"{OUTPUT}.journal").exists()


def test_into_changes_nothing_else(steps):
    leave_dead_job(steps, "own:3", options=["--archive", "archive"])
    Path("other").mkdir()
    before = sorted(Path().rglob("*"))
    run("scope-merge", "--into", "other/copy.h5", OUTPUT)
    assert sorted(Path().rglob("*")) == sorted([*before, Path("other/copy.h5")])
    assert own_calls(load("other/copy.h5")) == {0: 3}
    assert "File exists" in run("scope-merge", "--into", "other/copy.h5", OUTPUT, status=1).stderr
