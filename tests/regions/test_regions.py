"""The recorder, through the C interface."""

import random
import re
from collections import Counter
from pathlib import Path

import h5py
import numpy as np
import pytest

from support.harness import PREFIX, mpirun, run
from support.play import assert_every_call_is_an_event, statuses
from support.profile import ROOT
from support.writing import OUTPUT, files, load

UNMATCHED, INVALID = 5, 8


def launch(*command, **options):
    result = run("scope-launch", "-q", *command, **options)
    assert files() == sorted({OUTPUT, *files()} - {f"{OUTPUT}.journal"})
    return load(), result


def test_the_preload_brings_nothing_but_libc():
    needed = run("ldd", PREFIX / "lib/scope-profiler/preload.so").stdout
    assert set(re.findall(r"(\S+) =>", needed)) == {"libscope_profiler.so.0", "libc.so.6"}


def test_instrumentation_is_inert_by_itself(play):
    result = run(play, "sp:active", "calls:10:a", "-b", "sp:begin 3", "sp:finalize")
    assert (result.stdout, result.stderr) == ("active: 0\nbegin 3: 1\nfinalize: 1\n", "")
    assert files() == []


@pytest.mark.parametrize("clock", ["auto", "monotonic"])
def test_times_are_nanoseconds(play, clock):
    profile, _ = launch("--clock", clock, play, "+a", "sleep:30", "+b", "sleep:50", "-b", "-a")
    rows = {profile.paths[row["path"]][-1]: row for row in profile.stats}
    assert rows["b"]["total_ns"] >= 50e6
    assert rows["a"]["self_ns"] == rows["a"]["total_ns"] - rows["b"]["total_ns"] >= 30e6
    assert rows["a"]["total_ns"] <= rows[ROOT]["total_ns"] < 60e9
    assert clock == "auto" or profile.metadata["clock"] == "monotonic"


def random_program(seed):
    """Steps, with mistakes among them, and the calls and mistakes that a plain stack counts."""
    generator = random.Random(seed)
    steps, stack, calls, mistakes = [], [ROOT], Counter(), 0
    for _ in range(40_000):
        name = generator.choice("abcde")
        if generator.random() < 0.5 and len(stack) < 7:
            steps.append(f"+{name}")
            stack.append(name)
            calls[tuple(stack)] += 1
            continue
        name = name if generator.random() < 0.02 or len(stack) == 1 else stack[-1]
        steps.append(f"-{name}")
        mistakes += name != stack[-1]
        if name in stack:
            while stack.pop() != name:
                pass
    return steps, {(ROOT,): 1, **calls}, mistakes


@pytest.mark.parametrize("seed", range(3))
def test_random_programs_agree_with_a_plain_stack(play, seed):
    steps, calls, mistakes = random_program(seed)
    Path("steps").write_text("\n".join(steps) + "\n")
    profile, result = launch(play, "file:steps")
    assert profile.calls() == calls
    assert profile.ranks[0]["unmatched_ends"] == mistakes > 0
    assert result.stderr.count("\n") == 1
    assert_every_call_is_an_event(profile)

    # The events add up to the statistics, and each lies inside its parent's next event.
    events = profile.events
    ends = events["start_ns"] + events["duration_ns"]
    assert (np.diff(ends) >= 0).all()
    for row in profile.stats:
        own = np.flatnonzero(events["path"] == row["path"])
        durations = events["duration_ns"][own]
        assert [row[f"{kind}_ns"] for kind in ("total", "min", "max")] == [
            durations.sum(),
            durations.min(),
            durations.max(),
        ]
        parent = profile.tables["paths"][row["path"]]["parent"]
        if parent >= 0:
            above = np.flatnonzero(events["path"] == parent)
            enclosing = above[np.searchsorted(above, own)]
            assert (events["start_ns"][enclosing] <= events["start_ns"][own]).all()


def test_mistakes_warn_once_and_corrupt_nothing(play):
    ids = [f"sp:{call} {region}" for call in ("begin", "end") for region in (-1, 0, 99)]
    script = ["-never", "+a", "+b", "-a", "-b", f"-{ROOT}", *ids, "calls:2:after"]
    profile, result = launch(play, *script)
    assert profile.calls() == {(ROOT,): 1, (ROOT, "a"): 1, (ROOT, "a", "b"): 1, (ROOT, "after"): 2}
    assert [int(line[-1]) for line in result.stdout.splitlines()] == [INVALID] * 3 + [UNMATCHED] * 3
    assert profile.ranks[0]["unmatched_ends"] == 7
    assert result.stderr.count("\n") == 1
    assert "'never'" in result.stderr
    assert "'never'" in profile.notes()


def test_each_thread_has_a_tree(play):
    profile, _ = launch(play, "+main", "threads:300:calls:10000:work", "-main")
    assert profile.calls() == {(ROOT,): 1, (ROOT, "main"): 1, ("work",): 3_000_000}
    assert Counter(lane["kind"] for lane in profile.lanes) == {"main": 1, "thread": 300}
    assert_every_call_is_an_event(profile)


def test_threads_that_come_and_go_share_their_windows(play):
    measure = f"sh:du -sb {OUTPUT}.journal"
    profile, result = launch(play, "repeat:5000:threads:1:+left open", measure)
    assert profile.calls() == {(ROOT,): 1, ("left open",): 5000}
    assert int(result.stdout.split()[0]) < 5000 * 2000
    assert_every_call_is_an_event(profile)


def test_threads_may_run_on_while_the_process_exits(play):
    busy = "both:calls:1:busy&both:touch:began&calls:1000000000:busy"
    profile, _ = launch(play, f"background:{busy}", "await:began0", "sleep:30")
    assert profile.region_calls()["busy"] > 0
    assert statuses(profile) == ["finished"]


def test_aggregation_mode_keeps_statistics_only(play):
    profile, _ = launch("--aggregation-mode", play, "+a", "calls:100000:b", "sleep:20", "-a")
    assert profile.calls() == {(ROOT,): 1, (ROOT, "a"): 1, (ROOT, "a", "b"): 100_000}
    assert profile.region_calls(column="self_ns")["a"] >= 20e6
    assert (len(profile.events), profile.ranks[0]["dropped_events"]) == (0, 0)


@pytest.mark.parametrize(("size", "events"), [("0", 0), ("2000", 100), ("1M", 52_428)])
def test_the_timeline_stops_at_its_size(play, size, events):
    measure = f"sh:du -sb {OUTPUT}.journal"
    profile, result = launch("--max-size", size, play, "calls:1000000:a", measure)
    assert profile.region_calls()["a"] == 1_000_000
    assert len(profile.events) == events
    assert profile.ranks[0]["dropped_events"] == 1_000_001 - events
    assert int(result.stdout.split()[0]) < 1 << 20


def test_calls_past_the_depth_limit_overflow(play):
    limit = 65_536
    run("scope-launch", "-q", play, f"recurse:{limit + 99}:deep", "calls:3:after")
    with h5py.File(OUTPUT) as file:
        names = [name.decode() for name in file["regions"]["name"]]
        regions = file["paths"]["region"][file["stats"]["path"]]
        calls = np.bincount(regions, file["stats"]["calls"])
        assert dict(zip(names, calls, strict=True)) == {
            ROOT: 1,
            "deep": limit - 1,
            "(overflow)": 1,
            "after": 3,
        }
        assert file["rank_info"]["overflow_calls"][0] == 100
        assert file["rank_info"]["unmatched_ends"][0] == 0
        assert b"65536 deep" in file["notes"]["text"][0]


def test_calls_past_the_path_limit_overflow(play):
    side, limit = 1025, 1 << 20
    run("scope-launch", "-q", play, f"square:{side}")
    with h5py.File(OUTPUT) as file:
        overflow = list(file["regions"]["name"]).index(b"(overflow)")
        named = file["paths"]["region"][file["stats"]["path"]] != overflow
        assert file["stats"]["calls"][named].sum() == limit
        assert file["rank_info"]["overflow_calls"][0] == 1 + side + side * side - limit


def test_regions_past_the_limit_overflow(play):
    profile, _ = launch(play, "calls:1:early", f"name:{1 << 20}", "calls:2:late", "calls:4:early")
    assert profile.region_calls() == {ROOT: 1, "early": 5, "(overflow)": 2}
    assert "regions past the first" in profile.notes()


def test_long_names_are_cut_and_stay_distinct(play):
    whole, long = "é" * 2048, "x" + "é" * 3000
    profile, _ = launch(play, f"calls:1:{whole}", f"calls:2:{long}a", f"calls:3:{long}b")
    names = {count: name for name, count in profile.region_calls().items() if name != ROOT}
    assert names[1] == whole
    assert all(re.fullmatch(r"xé{2037}\.\.\.[0-9a-f]{16}", names[count]) for count in (2, 3))
    assert "cut short" in profile.notes()


def test_init_and_finalize_bound_what_is_recorded(play):
    script = ["calls:1:before", "sp:init first", "sp:active", "+open", "calls:2:a", "sp:finalize"]
    script += ["calls:1:between", "sp:init second.h5", "calls:3:b"]
    result = run(play, *script)
    assert result.stdout == "init first: 0\nactive: 1\nfinalize: 0\ninit second.h5: 0\n"
    assert load("first.h5").calls() == {("open",): 1, ("open", "a"): 2}
    assert load("second.h5").calls() == {("b",): 3}
    assert files() == ["first.h5", "second.h5"]


def test_init_with_an_unwritable_prefix_lets_the_program_run(play):
    result = run(play, "sp:init /proc/none/p", "calls:2:a", "sp:finalize")
    assert result.stdout == "init /proc/none/p: 0\nfinalize: 1\n"
    assert result.stderr.count("/proc/none/p.h5") == 1


def test_a_run_of_its_own_under_the_launcher(play):
    script = [
        "+outer",
        "sp:init own",
        "calls:2:a",
        "-outer",
        "calls:1:b",
        "sp:finalize",
        "+c",
        "-c",
    ]
    profile, result = launch(play, *script)
    assert result.stderr == ""
    assert load("own.h5").calls() == {("a",): 2, ("b",): 1}
    assert profile.region_calls() == {ROOT: 1, "outer": 1, "a": 2, "b": 1, "c": 1}


@pytest.mark.parametrize(
    "script",
    [
        ["mpi:init", "sp:init own", "calls:5:a", "sp:finalize", "mpi:finalize"],
        ["sp:init own", "mpi:init", "calls:5:a", "sp:finalize", "mpi:finalize"],
        ["mpi:init", "sp:init own", "calls:5:a", "mpi:finalize", "sp:finalize"],
        ["mpi:init", "sp:init own", "calls:2:a", "mpi:finalize", "calls:3:a"],
        ["sp:init own", "calls:5:a", "@2:sleep:200"],
    ],
    ids=["inside", "before-init", "after-finalize", "at-exit", "without-mpi"],
)
def test_init_gives_one_file_for_the_job(play_mpi, script):
    run(*mpirun(3), play_mpi, *script)
    profile = load("own.h5")
    assert [profile.calls(rank) for rank in range(3)] == [{("a",): 5}] * 3
    is_inside_mpi = script[-1] == "mpi:finalize"
    assert profile.attrs["writer"] == ("collective" if is_inside_mpi else "merge")
    assert files() == ["own.h5"]
