"""By default the timeline has a budget, for the job and on the disk."""

import signal
from pathlib import Path

import pytest

from support.harness import mpirun, run
from support.profile import ROOT
from support.writing import OUTPUT, as_rank, load

pytestmark = pytest.mark.root

EVENT_SIZE = 20
NOTE = "the timeline reached its default size"


@pytest.fixture(autouse=True)
def _vast_disk(monkeypatch):
    """So that the free space of this machine's own does not count."""
    Path("vast").mkdir()
    disk = Path("vast").resolve()
    run("mount", "-t", "tmpfs", "-o", "size=100t", "tmpfs", disk)
    monkeypatch.chdir(disk)
    yield
    run("umount", "--lazy", disk)


def bytes_in(folder):
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())


def as_one_of(ranks, *command):
    """Rank 0 of a large job, whose others never start."""
    result = run("scope-launch", *command, "kill:9", env=as_rank(0, ranks), status=-signal.SIGKILL)
    journals = bytes_in(f"{OUTPUT}.journal")
    run("scope-merge", "-q", "--ended", OUTPUT)
    return result, journals, load()


@pytest.mark.parametrize(("ranks", "share"), [(64, 4 << 20), (1024, 256 << 10), (2048, 256 << 10)])
def test_a_rank_has_its_share_of_the_jobs_budget(play, ranks, share):
    result, journals, profile = as_one_of(ranks, play, "calls:1000000:a")
    assert 0.6 * share < len(profile.events) * EVENT_SIZE <= share
    assert journals < 0.5 * share + (200 << 10)
    assert profile.region_calls() == {"a": 1_000_000}
    assert profile.notes().count("the timeline") == 1 and NOTE in profile.notes()
    assert result.stderr == ""


def test_the_processes_of_a_rank_have_one_share(play):
    _, journals, profile = as_one_of(64, play, "repeat:10:fork:calls:200000:a")
    assert 2 << 20 < len(profile.events) * EVENT_SIZE <= 4 << 20
    assert journals < 3 << 20
    assert profile.region_calls() == {"a": 2_000_000}


def test_an_explicit_size_is_the_ranks_own(play):
    result, _, profile = as_one_of(1024, "--max-size", "10M", play, "calls:1000000:a")
    assert len(profile.events) == (10 << 20) // EVENT_SIZE
    assert "stopped at --max-size" in result.stderr


def test_a_run_of_the_programs_own_is_not_held_to_the_jobs_budget(play):
    run(play, "sp:init own", "calls:100000:a", "kill:9", env=as_rank(0, 1024), status=-9)
    run("scope-merge", "-q", "--ended", "own.h5")
    assert len(load("own.h5").events) == 100_000


@pytest.mark.parametrize("launcher", [["scope-launch"], []], ids=["launched", "own"])
def test_journals_and_profile_stay_under_a_twentieth_of_the_free_space(play_mpi, launcher):
    Path("small").mkdir()
    opening = [] if launcher else ["sp:init profiling_data"]
    measure = ["mpi:barrier", "@0:sh:du -sk . >../used", "mpi:barrier"]
    steps = ["mpi:init", *opening, "calls:2000000:a", *measure, "sp:finalize", "mpi:finalize"]
    script = 'mount -t tmpfs -o size=100m tmpfs small && cd small && "$@" && cp *.h5 ..'
    run("unshare", "-m", "sh", "-c", script, "sh", *mpirun(2), *launcher, play_mpi, *steps)
    used = 1024 * int(Path("used").read_text().split()[0]) + Path(OUTPUT).stat().st_size
    assert 1 << 20 < used < 5 << 20
    assert load().region_calls()["a"] == 4_000_000


def test_a_users_quota_counts_as_the_disk(build, play):
    """The quota is simulated, since many kernels for virtual machines are built without any."""
    shim = build("regions/programs/user_quota.c", "-shared", "-fPIC", instrumented=False)
    run("scope-launch", play, "calls:1000000:a", env={"LD_PRELOAD": shim})
    assert 512 << 10 < len(load().events) * EVENT_SIZE <= 1 << 20
    assert load().region_calls() == {ROOT: 1, "a": 1_000_000}


def test_many_threads_do_not_take_a_window_each_of_a_small_budget(play):
    _, journals, profile = as_one_of(1024, play, "threads:100:both:calls:5:a&sleep:300")
    assert journals < 1 << 20
    assert len(profile.events) == 500


def test_the_events_of_short_lived_workers_count_too(play):
    _, journals, profile = as_one_of(1024, play, "repeat:200:fork:calls:5000:a")
    assert journals < (128 << 10) + (110 << 10) + 200 * 1200
    assert profile.region_calls() == {"a": 1_000_000}
    assert len(profile.events) == 10_000 and profile.notes().count("the timeline") == 1
