"""The write on a disk that is full, limited or failing."""

import resource
import signal
from pathlib import Path

import pytest

from support.harness import mpirun, run
from support.writing import OUTPUT, files, leave_dead_job, load, own_calls

# The disk exists only in the command's own mount namespace, so what it holds is copied out.
ON_SMALL_DISK = 'mount -t tmpfs -o size="$0" tmpfs small && "$@" && cp -r small/. copy'


def limit_file_size(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def assert_only_the_timeline_is_lost(file, calls, cause):
    profile = load(file)
    assert own_calls(profile) == calls
    assert len(profile.events) == 0
    assert all(profile.ranks[rank]["dropped_events"] >= calls[rank] for rank in calls)
    assert f"the timeline could not be written ({cause}" in profile.notes()
    return profile


@pytest.mark.parametrize("kind", ["fallocate", "free-space", "quota"])
@pytest.mark.root
def test_a_full_disk_costs_only_the_timeline(steps, disk, kind):
    Path("small").mkdir()
    preload = [] if kind == "fallocate" else ["-x", f"LD_PRELOAD={disk}"]
    launcher = ["scope-launch", "-o", f"small/{OUTPUT}", "--journal-dir", "local", "--max-size=2G"]
    job = [*mpirun(2, *preload), *launcher, steps, "mpi", "own:300000", "sum", "mpi-end"]
    result = run("unshare", "-m", "sh", "-c", ON_SMALL_DISK, "4M", *job, env={"DISK_FAULT": kind})
    assert result.stdout == "sum 1\n"
    assert "HDF5" not in result.stderr
    assert "collective write failed" not in result.stderr
    calls = {0: 300_000, 1: 600_000}
    assert_only_the_timeline_is_lost(f"copy/{OUTPUT}", calls, "No space left")

    run("scope-merge", "--ended", f"copy/{OUTPUT}")
    assert len(load(f"copy/{OUTPUT}").events) > 900_000


def test_without_fallocate_the_write_stays_collective(steps, disk):
    preload = ["-x", f"LD_PRELOAD={disk}"]
    run(*mpirun(2, *preload), "scope-launch", "--compress", steps, "mpi", "own:50000", "mpi-end")
    profile = load()
    assert profile.attrs["writer"] == "collective"
    assert len(profile.events) > 150_000
    assert files() == [OUTPUT]


def test_rows_that_are_silently_lost_are_noticed(steps, disk):
    leave_dead_job(steps, "own:50000")
    run("scope-merge", OUTPUT, env={"LD_PRELOAD": disk, "DISK_FAULT": "loss"})
    assert_only_the_timeline_is_lost(OUTPUT, {0: 50_000}, "rows did not reach the disk")
    assert files() == [OUTPUT, f"{OUTPUT}.journal"]


def test_a_file_size_limit_raises_no_signal_in_the_job(steps):
    job = [*mpirun(3), "scope-launch", "-q", steps, "mpi", "own:200000", "sum", "mpi-end"]
    result = run(*job, preexec_fn=limit_file_size(16 << 20))
    assert result.stdout == "sum 3\n"
    assert "the timeline could not be written" in result.stderr
    calls = {0: 200_000, 1: 400_000, 2: 600_000}
    assert_only_the_timeline_is_lost(OUTPUT, calls, "File too large")
    assert files() == [OUTPUT, f"{OUTPUT}.journal"]


def test_a_merge_without_any_room_fails_and_loses_nothing(steps):
    leave_dead_job(steps, "own:5")
    result = run("scope-merge", OUTPUT, preexec_fn=limit_file_size(4096), status=1)
    assert result.stderr == f"scope-profiler: cannot write {Path.cwd() / OUTPUT}: File too large\n"
    assert files() == [f"{OUTPUT}.journal"]
    run("scope-merge", OUTPUT)
    assert own_calls(load()) == {0: 5}


def test_a_kill_in_mid_write_leaves_no_profile_and_the_next_merge_cleans_up(steps, disk):
    leave_dead_job(steps, "own:50000")
    fault = {"LD_PRELOAD": disk, "DISK_FAULT": "death"}
    run("scope-merge", OUTPUT, env=fault, status=-signal.SIGKILL)
    assert files() == [f"{OUTPUT}.journal"]
    assert len(list(Path().glob("**/draft-*"))) == 1
    run("scope-merge", "--keep", OUTPUT)
    assert own_calls(load()) == {0: 50_000}
    assert not list(Path().glob("**/draft-*"))
