"""With its output on a file server, a job never waits for that between its start and its end.

bindfs stands for the server: it is a real FUSE file system, which stalls while it is stopped, and
which keeps a file that is removed while it is open, as NFS does.
"""

import contextlib
import glob
import json
import os
import random
import signal
import time
from pathlib import Path

import pytest

from support.harness import mpirun, run, started, wait_until
from support.observers import observers
from support.play import assert_every_call_is_an_event, merged, open_regions, statuses
from support.profile import ROOT
from support.writing import OUTPUT, files, load

pytestmark = pytest.mark.root

SERVED = f"served/{OUTPUT}"
LAUNCH = ["scope-launch", "-q", "-o", SERVED]
# Another node has other processes, and its own /dev/shm.
ELSEWHERE = [
    "unshare",
    "-mpf",
    "--mount-proc",
    "sh",
    "-c",
    'mount -t tmpfs x /dev/shm && "$@"',
    "sh",
]


def node_folders():
    """Of the ranks that this test has started."""
    found = []
    # Path.glob() raises if a folder is removed under it.
    for link in map(Path, glob.glob("/dev/shm/scope-profiler-0/*/rank-*/mirror")):
        with contextlib.suppress(FileNotFoundError):
            if link.readlink().is_relative_to(Path.cwd()):
                found.append(link.parent)
    return found


def has_mirror():
    return bool(glob.glob("disk/*/*/*/*.journal"))


@pytest.fixture
def stall():
    """Serves the folder "disk" as "served". The result is a context in which the server stalls."""
    Path("disk").mkdir()
    Path("served").mkdir()
    with started("bindfs", "-f", "disk", "served") as server:
        wait_until(Path("served").is_mount)

        @contextlib.contextmanager
        def stalled():
            server.send_signal(signal.SIGSTOP)
            try:
                yield
            finally:
                server.send_signal(signal.SIGCONT)

        yield stalled
        wait_until(lambda: not observers())
        left = node_folders()
        run("rm", "-rf", "--", *(folder.parent for folder in left))
    assert left == []


def kill_with_observer(job):
    for pid in [*wait_until(observers), job.pid]:
        os.kill(pid, signal.SIGKILL)
    job.wait(30)
    wait_until(lambda: not observers())


@pytest.mark.parametrize("options", [[], ["--sample", "--memory", "--group", "OS"]], ids=" ".join)
def test_a_job_goes_on_during_a_stall(play_mpi, play, stall, options):
    work = ["calls:200000:a", "square:60", "threads:4:calls:9000:b", "repeat:20:fork:calls:2:c"]
    work += [f"sh:{play} calls:3:d; env -i true", "-never begun", "mpi:barrier"]
    script = ["mpi:init", "touch:ready", "await:go", *work, "touch:done", "mpi:finalize"]
    with started(*mpirun(2), *LAUNCH, *options, play_mpi, *script) as job:
        wait_until(lambda: Path("ready0").exists() and Path("ready1").exists())
        with stall():
            Path("go").touch()
            wait_until(lambda: Path("done0").exists() and Path("done1").exists())
        assert job.wait(60) == 0
    profile = load(SERVED)
    assert profile.region_calls().items() >= {"a": 400_000, "b": 72_000, "c": 80, "d": 6}.items()
    assert profile.attrs["writer"] == "collective" and "true was started" in profile.notes()
    assert_every_call_is_an_event(profile)
    assert files("disk") == [OUTPUT]


def test_so_does_a_run_of_the_programs_own(play, stall):
    work = ["calls:200000:a", "fork:calls:2:c", "touch:done"]
    with started(play, f"sp:init {SERVED}", "touch:ready", "await:go", *work, "sp:finalize") as job:
        wait_until(Path("ready0").exists)
        with stall():
            Path("go").touch()
            wait_until(Path("done0").exists)
        assert job.wait(60) == 0
    assert load(SERVED).region_calls() == {"a": 200_000, "c": 2}
    assert files("disk") == [OUTPUT]


def test_a_long_stall_costs_the_rest_of_the_timeline_and_little_memory(play, stall):
    script = ["touch:ready", "await:go", "calls:5000000:a", "touch:done", "await:on"]
    with started(*LAUNCH, play, *script) as job:
        wait_until(Path("ready0").exists)
        with stall():
            Path("go").touch()
            wait_until(Path("done0").exists)
            (folder,) = node_folders()
            assert 512 * sum(file.lstat().st_blocks for file in folder.iterdir()) < 9 << 20
        Path("on").touch()
        assert job.wait(60) == 0
    profile = load(SERVED)
    assert profile.region_calls()["a"] == 5_000_000 and len(profile.events) > 900_000
    assert "did not keep up" in profile.notes() and "damaged" not in profile.notes()


def test_a_timeline_far_larger_than_the_nodes_part_is_whole(play, stall):
    with started(*LAUNCH, play, *(f"both:calls:500000:a&await:{turn}" for turn in range(5))) as job:
        for turn in range(5):
            size = 4_000_000 * (turn + 1) - (1 << 19)
            wait_until(lambda: sum(map(os.path.getsize, glob.glob("disk/*/*/*/*.events"))) > size)  # noqa: B023
            Path(str(turn)).touch()
        assert job.wait(60) == 0
    assert len(load(SERVED).events) == 2_500_001


def test_a_killed_rank_is_copied_whole_by_its_observer(play, stall):
    run(*LAUNCH, play, "calls:20000:a", "fork:calls:2:c", "+stuck", "kill:9", status=-9)
    wait_until(lambda: not node_folders())
    run(*ELSEWHERE, "scope-merge", "--ended", SERVED)
    profile = load(SERVED)
    assert profile.region_calls() == {"a": 20_000, "c": 2}
    assert open_regions(profile, 0) == {ROOT, "stuck"}
    assert_every_call_is_an_event(profile)


def test_if_the_observer_is_killed_too_a_merge_on_the_node_has_all(play, stall):
    with started(*LAUNCH, play, "calls:20000:a", "touch:done", "await:never") as job:
        wait_until(Path("done0").exists)
        kill_with_observer(job)
    profile = merged(SERVED)
    assert profile.region_calls() == {"a": 20_000}
    assert_every_call_is_an_event(profile)
    assert files("disk") == [OUTPUT]


def test_a_later_job_on_the_node_delivers_what_was_left_there(play, stall):
    with started(*LAUNCH, play, "calls:20000:a", "touch:done", "await:never") as job:
        wait_until(Path("done0").exists)
        kill_with_observer(job)
    (left,) = node_folders()
    os.utime(left, (0, 0))
    with started("scope-launch", "-o", "served/later.h5", play, "await:go") as later:
        wait_until(lambda: not left.exists())
        Path("go").touch()
        later.wait(30)
    assert merged(SERVED).region_calls() == {"a": 20_000}


def test_the_mirror_of_a_busy_rank_is_sound_by_itself(play, stall):
    generator = random.Random(3)
    for turn in range(3):
        busy = "threads:2:repeat:100000:both:calls:3000:a&sleep:2"
        script = ["calls:7:before", "+outer", "sp:flush", f"touch:copied-{turn}-", busy]
        with started(*LAUNCH, play, *script) as job:
            wait_until(Path(f"copied-{turn}-0").exists)
            time.sleep(generator.uniform(0.2, 1.5))
            kill_with_observer(job)
        run("rm", "-r", *(folder.parent for folder in node_folders()))
        profile = merged(SERVED)
        assert profile.region_calls()["before"] == 7, turn
        # On a loaded machine the rank may outrun its observer.
        assert [note for note in profile.notes().splitlines() if "not keep up" not in note] == []
        assert statuses(profile) == ["unfinished"]
        assert open_regions(profile, 0) >= {ROOT, "outer"}


def test_another_node_sees_that_the_rank_runs_and_this_one_can_switch_it(play, stall):
    script = ["calls:5:a", "+waiting", "touch:at", "await:go", "calls:5:a", "-waiting"]
    with started(*LAUNCH, play, *script) as job:
        wait_until(lambda: Path("at0").exists() and has_mirror())
        assert "ranks are still running" in run(*ELSEWHERE, "scope-merge", "--ended", SERVED).stderr
        assert "now off for 1 rank" in run("scope-profiler", "off", SERVED).stdout
        Path("go").touch()
        assert job.wait(30) == 0
    assert load(SERVED).region_calls() == {ROOT: 1, "a": 5, "waiting": 1}


def test_sp_flush_waits_for_the_copy(play, stall):
    script = ["calls:20000:a", "sp:flush", "sh:cp -r disk copy"]
    run(*LAUNCH, play, *script)
    run(*ELSEWHERE, "scope-merge", "--ended", f"copy/{OUTPUT}")
    assert load(f"copy/{OUTPUT}").region_calls() == {"a": 20_000}


@pytest.mark.parametrize("ending", ["sp:finalize", "kill:9"])
def test_sp_reset_also_drops_what_had_been_copied(play, stall, ending):
    script = [f"sp:init {SERVED}", "calls:20000:a", "sp:flush", "sp:reset", "calls:2:b", ending]
    run(play, *script, status=None)
    wait_until(lambda: not observers())
    assert merged(SERVED).region_calls() == {"b": 2}


def test_without_an_observer_the_rank_records_beside_the_output(play, stall):
    run(
        *ELSEWHERE[:-2],
        'mount -t tmpfs x /dev/shm && exec "$@"',
        "sh",
        *LAUNCH,
        play,
        "calls:9:a",
        "crash:",
        status=None,
    )
    run("scope-merge", "--ended", SERVED)
    assert load(SERVED).region_calls() == {"a": 9}


def test_workers_outlast_a_clearing_of_the_node(play, stall):
    script = [
        "repeat:9:fork:calls:1:a",
        "sp:flush",
        "touch:at",
        "await:go",
        "repeat:2:fork:calls:1:a",
    ]
    with started(*LAUNCH, play, *script) as job:
        wait_until(Path("at0").exists)
        run("rm", "-rf", *node_folders())
        Path("go").touch()
        assert job.wait(30) == 0
    assert load(SERVED).region_calls()["a"] == 11


def test_a_stall_does_not_hold_the_pipes_of_a_killed_rank(play, stall):
    with started(*LAUNCH, play, "calls:5:a", "await:never") as job:
        wait_until(has_mirror)
        with stall():
            job.kill()
            job.communicate(timeout=30)


def test_watch_does_not_take_the_pause_between_copies_for_a_stall(play, stall):
    """With 7,000 ranks the observer copies every 8 s."""
    env = {"PMI_RANK": 0, "PMI_SIZE": 7000, "MPI_LOCALRANKID": 0, "MPI_LOCALNRANKS": 1}
    watch = ["scope-profiler", "watch", "--once", "--json", "--stall=0.01", SERVED]
    with started(*LAUNCH, play, "touch:ready", "await:never", env=env) as job:
        wait_until(lambda: '"running"' in run(*watch, status=None).stdout)
        rank = json.loads(run(*watch).stdout)["ranks"][0]
        job.kill()
    assert rank["stalled"] == (rank["silent_seconds"] >= 8.01)


@pytest.mark.parametrize("ranks", [1, 2])
@pytest.mark.parametrize("is_launched", [True, False], ids=["launched", "own"])
def test_journals_that_were_mapped_from_the_server_leave_no_folder(
    play_mpi, stall, ranks, is_launched
):
    if is_launched:
        command = ["scope-launch", play_mpi, "mpi:init", "calls:3:a", "mpi:finalize"]
    else:
        command = [play_mpi, "mpi:init", "sp:init own", "calls:3:a", "sp:finalize", "mpi:finalize"]
    run(*mpirun(ranks), *command, env={"SCOPE_PROFILER_JOURNAL_DIR": Path("served").absolute()})
    (profile,) = Path().glob("*.h5")
    assert load(profile).region_calls()["a"] == 3 * ranks
    assert files("disk") == []
