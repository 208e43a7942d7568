"""What happens after MPI_Finalize reaches the profile, and its timeline is not rewritten."""

import glob
import shutil
import signal
import time
from collections import Counter
from pathlib import Path

import pytest

from support.harness import mpirun, run, started, wait_until
from support.play import merged, statuses
from support.profile import ROOT
from support.writing import OUTPUT, files, load

LAUNCH = ["scope-launch", "-q"]
JOB = ["+main", "mpi:init", "calls:2:a", "+a", "calls:3000:b", "mpi:finalize"]
DIED = -2


def exit_statuses(profile):
    return [row["exit_status"] for row in profile.ranks]


def assert_events_agree(profile):
    sums = Counter()
    for number, lane in enumerate(profile.lanes):
        events = profile.events[lane["first_event"] :][: lane["event_count"]]
        for event in events:
            sums[number, event["path"]] += event["duration_ns"]
        ends = events["start_ns"] + events["duration_ns"]
        assert (ends[1:] >= ends[:-1]).all() and ends[-1] <= profile.ranks[lane["rank"]]["end_ns"]
    assert sums == {(row["lane"], row["path"]): row["total_ns"] for row in profile.stats}
    assert sum(row["self_ns"] for row in profile.stats) == profile.calls(column="total_ns")[ROOT,]


def linger(play_mpi, *options, before=()):
    """Rank 1 goes on in `a` and then in `main`. Returns the profile before and after."""
    script = [*before, *JOB, "@1:touch:out", "@1:await:go", "-a", "@1:sleep:200", "-main"]
    with started(*mpirun(2), *LAUNCH, *options, play_mpi, *script) as job:
        wait_until(Path("out1").exists)
        Path("written.h5").hardlink_to(OUTPUT)
        early = load()
        time.sleep(0.5 + early.metadata["wall_time_ns"] / 1e9)
        Path("go").touch()
        assert job.communicate(timeout=60) == ("", "")
    assert not Path(f"{OUTPUT}.journal").exists()
    return early, load()


def gained(early, late, region, column="total_ns"):
    return late.region_calls(1, column)[region] - early.region_calls(1, column)[region]


@pytest.mark.parametrize("options", [[], ["--aggregation-mode"], ["--max-size=10K"]], ids=str)
@pytest.mark.timing
def test_a_rank_that_lingers_changes_only_numbers(play_mpi, options):
    early, late = linger(play_mpi, "--group=OS", "--archive=archive", *options)
    assert Path(OUTPUT).samefile("written.h5") and late.attrs["writer"] == "collective"
    assert late.calls() == early.calls() and exit_statuses(late) == [0, 0]
    assert gained(early, late, "b") == pytest.approx(0, abs=1e5)
    assert gained(early, late, "a") > 500e6 and gained(early, late, "main", "self_ns") > 199e6
    assert late.metadata["wall_time_ns"] == late.ranks[1]["end_ns"]
    assert late.ranks[1]["end_ns"] - early.ranks[1]["end_ns"] == pytest.approx(
        gained(early, late, ROOT), abs=1e5
    )
    cpu_ns = late.ranks[1]["cpu_time_ns"]
    assert cpu_ns > early.ranks[1]["cpu_time_ns"]
    assert late.values("counter", 1, (ROOT,))["CPU_TIME"] == cpu_ns / 1e9
    assert (late.ranks[1]["host"], late.notes()) == (early.ranks[1]["host"], early.notes())
    (copy,) = Path("archive").iterdir()
    assert gained(early, load(copy), "a") > 500e6 and exit_statuses(load(copy)) == [0, 0]
    if not options:
        assert_events_agree(late)


def test_a_compressed_timeline_is_written_again_only_if_it_is_small(play_mpi):
    early, late = linger(play_mpi, "--compress")
    assert gained(early, late, "a") > 500e6
    assert_events_agree(late)
    for name in ("written.h5", "out1", "go"):
        Path(name).unlink()
    early, late = linger(play_mpi, "--compress", before=["calls:600000:many"])
    assert gained(early, late, "a") > 500e6 and Path(OUTPUT).samefile("written.h5")


@pytest.mark.parametrize(
    ("ending", "expected"),
    [
        (["exit:3"], {3}),
        (["@2:exit:3", "await:never"], {3}),
        (["@1:exit:3", "@2:_exit:3", "await:never"], {3}),
        (["@2:calls:4:late", "@2:exit:3", "await:never"], {3}),
    ],
    ids=["all", "one", "two", "after-regions"],
)
def test_a_failure_is_in_the_file_though_mpirun_kills_the_rest(play_mpi, ending, expected):
    run(*mpirun(3), *LAUNCH, play_mpi, "mpi:init", "calls:5:a", "mpi:finalize", *ending, status=3)
    profile = load()
    has_regions = "late" in ending[0]
    assert set(exit_statuses(profile)) - {-1} == expected and profile.ranks[2]["exit_status"] == 3
    assert profile.region_calls().get("late") == (4 if has_regions else None)
    assert profile.attrs["writer"] == ("merge" if has_regions else "collective")
    assert_events_agree(profile)
    assert set(exit_statuses(merged())) <= {3, DIED} and files() == [OUTPUT]


@pytest.mark.parametrize("wrapper", [[], ["sh", "-c", '"$@"; exit', "sh"]], ids=["bare", "wrapped"])
def test_a_crash_is_in_the_file(play_mpi, wrapper):
    script = ["mpi:init", "calls:5:a", "mpi:finalize", "kill:11"]
    run(*mpirun(1), *LAUNCH, *wrapper, play_mpi, *script, status=128 + signal.SIGSEGV)
    profile = load() if wrapper else merged()
    status = 128 + signal.SIGSEGV if wrapper else DIED  # the wrapper's own
    assert (statuses(profile), exit_statuses(profile)) == (["finished"], [status])
    assert profile.region_calls() == {ROOT: 1, "a": 5} and files() == [OUTPUT]


def test_a_kill_at_any_write_leaves_a_whole_profile_that_the_next_merge_completes(play_mpi):
    # Rank 0 never leaves, so nothing is merged until we do it.
    script = [*JOB, "@1:sleep:700", "@1:exit:0", "await:go", "kill:9"]
    with started(*mpirun(2), *LAUNCH, "-o", f"job/{OUTPUT}", play_mpi, *script) as job:
        wait_until(lambda: glob.glob("job/*/*/rank-1/left"))
        Path("go").touch()
        job.communicate(timeout=60)
    early = load(f"job/{OUTPUT}")
    for write in range(1, 50):
        file = Path(shutil.copytree("job", f"{write}", symlinks=True), OUTPUT)
        killer = ["strace", "-o/dev/null", f"-einject=pwrite64:signal=KILL:when={write}"]
        was_killed = run(*killer, "scope-merge", file, status=None).returncode != 0
        assert load(file).calls() == early.calls()
        late = merged(file)
        assert gained(early, late, "a") > 700e6 and exit_statuses(late) == [DIED, 0]
        assert_events_agree(late)
        if not was_killed:
            break
    assert 4 < write < 49 and late.attrs["writer"] == "collective"


@pytest.mark.parametrize("command", [f"echo results > {OUTPUT}", f"mv results {OUTPUT}"])
def test_a_file_that_the_job_puts_in_the_profiles_place_costs_neither(play_mpi, command):
    Path("results").write_text("results\n")
    wrapper = ["sh", "-c", f'"$@"; sleep 0.02; {command}', "sh"]
    run(*mpirun(1), *LAUNCH, *wrapper, play_mpi, "mpi:init", "calls:5:a", "mpi:finalize")
    (side,) = Path().glob("profiling_data.*.h5")
    assert Path(OUTPUT).read_text() == "results\n" and load(side).region_calls()["a"] == 5


@pytest.mark.parametrize("script", ["{job}; {large}", "{large}; {job}", "{job} hold:100:sleep:0"])
def test_peak_memory_that_the_write_could_not_see(play_mpi, script):
    job, large = f"{play_mpi} mpi:init mpi:finalize", "dd if=/dev/zero of=/dev/null bs=100M count=1"
    run(*mpirun(1), *LAUNCH, "sh", "-c", script.format(job=job, large=large) + "; true")
    assert load().ranks[0]["peak_rss_bytes"] >= 100 << 20
    assert files() == [OUTPUT]
