"""--sample on native programs. SP_TEST_STRESS_RUNS is how often the stress program runs."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import h5py
import pytest

from support.harness import mpirun, run
from support.profile import ROOT
from support.sampling import Sampled, line_of, seconds

LAUNCH = ("scope-launch", "--sample=200")
STRESS_RUNS = int(os.environ.get("SP_TEST_STRESS_RUNS", "4"))


def about(expected):
    """A busy machine's kernel may look at a timer late."""
    return pytest.approx(expected, abs=0.045, rel=0.1)


@pytest.fixture(scope="module")
def places(build):
    return build("sampling/programs/places.c", "-O2")


@pytest.fixture(scope="module")
def everywhere(places, tmp_path_factory):
    folder = tmp_path_factory.mktemp("everywhere")
    summary = run(*LAUNCH, places, cwd=folder).stderr
    assert os.listdir(folder) == ["profiling_data.h5"]
    return Sampled(folder / "profiling_data.h5"), summary


@pytest.mark.parametrize(
    ("comment", "expected", "path", "kind"),
    [
        ("solve", 0.2, (ROOT, "solve"), "main"),
        ("inlined", 0.1, (ROOT, "solve"), "main"),
        ("helper", 0.2, (ROOT, "parallel"), "thread"),
        ("child", 0.1, (ROOT, "forking"), "process"),
        ("handler", 0.1, (ROOT,), "main"),
    ],
)
@pytest.mark.timing
def test_time_is_found_at_its_line_region_and_thread(everywhere, comment, expected, path, kind):
    samples = everywhere[0].at("places.c", comment)
    assert seconds(samples) == about(expected)
    assert {(sample.path, sample.lane["kind"]) for sample in samples} == {(path, kind)}
    assert len({sample.row["lane"] for sample in samples}) == 1 + (comment == "helper")
    assert not any(sample.row["python_ns"] for sample in samples)


@pytest.mark.timing
def test_threads_that_live_for_less_than_a_tick_count_in_full(build):
    used = float(run(*LAUNCH, build("sampling/programs/short_threads.c", "-O2")).stdout)
    found = seconds(Sampled("profiling_data.h5").at("short_threads.c", "brief"))
    assert found == pytest.approx(used, rel=0.25)


def test_stacks_pass_through_inlined_calls_and_signal_handlers(everywhere):
    for sample in everywhere[0].at("places.c", "inlined"):
        assert sample.is_at("places.c", "calls inlined")
        assert re.search("^_start .* main .*in_region solve inlined", " ".join(sample.functions))
    assert all(s.is_at("places.c", "interrupted") for s in everywhere[0].at("places.c", "handler"))


def test_the_profile_has_the_source_and_the_summary_the_hottest_lines(everywhere):
    profile, summary = everywhere
    line = line_of("places.c", "solve")
    (frame,) = (
        f for f in profile.tables["frames"] if (f["function"], f["line"]) == ("solve", line)
    )
    assert (frame["text"], frame["own"]) == ("    WORK(200); /* solve */", 1)
    assert not any(f["own"] for f in profile.tables["frames"] if "/libc.so" in f["module"])
    assert re.search(rf"hottest lines.*\n(.*\n)?  places.c:{line} solve +\d+ ms +\d+%", summary)
    assert profile.notes() == ""


@pytest.mark.parametrize(
    ("compiler", "flags"), [("cc", "-gdwarf-4 -no-pie"), ("clang", "-O2"), ("cc", "-g0 -s")]
)
@pytest.mark.timing
def test_other_builds(build, compiler, flags):
    run(*LAUNCH, build("sampling/programs/places.c", *flags.split(), compiler=compiler), "solve")
    profile = Sampled()
    if "-s" not in flags:
        assert seconds(profile.at("places.c", "inlined")) == about(0.1)
        return
    hottest = max(profile.samples, key=lambda sample: sample.seconds)
    assert re.fullmatch(r"places\+0x[0-9a-f]+", hottest.functions[-1])
    assert hottest.seconds == about(0.3)


@pytest.mark.parametrize("flag", ["-g", "-gsplit-dwarf"])
def test_what_is_inlined_in_a_lambda(build, flag):
    run(*LAUNCH, build("sampling/programs/lambda.cpp", "-O0", flag, compiler="c++"))
    samples = Sampled().at("lambda.cpp", "inlined")
    assert samples
    assert all(sample.is_at("lambda.cpp", "calls inlined") for sample in samples)


@pytest.mark.timing
def test_a_killed_job_keeps_its_samples_but_a_rebuilt_program_gives_no_wrong_names(places):
    shutil.copy(places, "app")
    run(*LAUNCH, "./app", "killed", status=-signal.SIGKILL)
    shutil.copytree("profiling_data.h5.journal", "kept")
    run("scope-merge", "profiling_data.h5")
    samples = Sampled().at("places.c", "solve")
    assert seconds(samples) == about(0.2)
    assert {sample.path for sample in samples} == {(ROOT, "open")}
    assert Sampled().metadata["wall_time_ns"] > 0.25e9

    os.remove("profiling_data.h5")
    shutil.copytree("kept", "profiling_data.h5.journal", dirs_exist_ok=True)
    shutil.copy("/bin/ls", "app")
    run("scope-merge", "profiling_data.h5")
    profile = Sampled()
    assert "app has changed or gone since it ran" in profile.notes()
    assert seconds(s for s in profile.samples if s.functions[-1] == "app") == about(0.3)


@pytest.mark.timing
def test_a_program_starts_sampling_itself(places):
    assert run(places, "by-itself").stdout == "1 1 0\n"
    profile = Sampled("own.h5")
    assert not profile.at("places.c", "solve")
    assert seconds(profile.at("places.c", "helper")) == about(0.2)


@pytest.mark.timing
def test_a_script_keeps_journals_only_of_the_programs_that_work(places):
    script = f"for i in 1 2 3 4 5 6 7 8; do /bin/true; done; {places} solve; ls *.journal/*/rank-0"
    listing = run("scope-launch", "--sample=20", "sh", "-c", script).stdout
    assert listing.count(".journal") <= 6
    assert seconds(Sampled().at("places.c", "solve")) == pytest.approx(0.2, abs=0.06)


def test_nothing_is_sampled_unasked_or_while_off(places):
    for flags in ([], ["--sample", "--off"]):
        summary = run("scope-launch", *flags, places, "solve").stderr
        assert Sampled().samples == []
        assert "hottest lines" not in summary


@pytest.mark.parametrize(
    ("flags", "env", "hz"),
    [
        (["--sample"], {}, "100"),
        (["--sample=1"], {}, "1Hz"),
        ([], {"SCOPE_PROFILER_SAMPLE": "1"}, "100"),
        ([], {"SCOPE_PROFILER_SAMPLE_HZ": "1"}, "1Hz"),
        ([], {"SCOPE_PROFILER_SAMPLE": "1", "SCOPE_PROFILER_SAMPLE_HZ": "50"}, "50"),
        (["--sample=0"], {"SCOPE_PROFILER_SAMPLE_HZ": "50"}, "0"),
    ],
)
def test_the_rate(flags, env, hz):
    run("scope-launch", *flags, "true", env=env)
    assert Sampled().metadata["option_sample"] == hz


@pytest.mark.parametrize("rate", ["fast", "-1", "10001", "2.5"])
def test_a_wrong_rate_is_refused(rate):
    error = run("scope-launch", f"--sample={rate}", "touch", "ran", status=None).stderr
    assert f"--sample must be a whole number of hertz up to 10000, not '{rate}'" in error
    assert os.listdir() == []


@pytest.mark.timing
def test_the_application_notices_nothing(build):
    program = build("sampling/programs/sensitive.c", instrumented=False)
    assert run("scope-launch", "--memory", program).stdout == "unharmed\n"
    assert run("scope-launch", "--sample=1000", program).stdout == "unharmed\n"
    profile = Sampled()
    for comment in ("with handlers", "with defaults", "blocked"):
        assert seconds(profile.at("sensitive.c", comment)) == about(0.1)
    assert profile.at("sensitive.c", "small stack")


def test_without_timers_the_job_runs_and_the_profile_says_why(places):
    run("prlimit", "--sigpending=0", *LAUNCH, places, "solve")
    assert "time is not sampled: cannot make a timer" in Sampled().notes()


def test_stress(build):
    program = build("sampling/programs/stress.c")
    libraries = [
        build(
            "sampling/programs/loaded.c", "-shared", "-fPIC", f"-DNAME={name}", instrumented=False
        )
        for name in ("first", "second")
    ]
    seen = set()
    for _ in range(STRESS_RUNS):
        done = run("scope-launch", "-q", "--sample=1000", program, 500, *libraries, timeout=120)
        assert (done.stdout, done.stderr) == ("survived\n", "")
        assert os.listdir() == ["profiling_data.h5"]
        with h5py.File("profiling_data.h5") as h5:
            seen |= set(h5["frames"]["function"])
    assert seen >= {b"allocate", b"load", b"first", b"second", b"nest", b"spawn"}


@pytest.mark.timing
def test_a_journal_full_of_stacks_stops_growing_and_loses_no_time(places):
    run(
        "scope-launch",
        "-q",
        "--sample=1000",
        "sh",
        "-c",
        f"{places} wander; du -sk *.journal >size",
    )
    with h5py.File("profiling_data.h5") as h5:
        samples, notes = h5["samples"][()], h5["notes"]["text"]
    assert b"too many distinct stacks" in b"".join(notes)
    assert (samples["native_ns"] + samples["system_ns"]).sum() / 1e9 == about(7)
    assert int(Path("size").read_text().split()[0]) < 17 << 10


@pytest.mark.timing
def test_the_pair_force_is_the_top_function_of_lammps():
    melt = ["lmp", "-log", "none", "-in", "/usr/share/lammps/examples/melt/in.melt"]
    run(*mpirun(1), "scope-launch", "--sample", *melt, timeout=120)
    document = json.loads(run("scope-profiler", "inspect", "profiling_data.h5", "--json").stdout)
    top = document["samples"]["functions"][0]
    assert top["function"] == "LAMMPS_NS::PairLJCut::compute(int, int)"
    assert top["share"] > 0.4
