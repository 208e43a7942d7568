"""The cmocka programs, and jobs from recorder to file, under ASan with UBSan and under TSan.

The symbolizer cannot start with a sanitized library preloaded. Give such a report's offsets to
addr2line, with the files in the test session's folder.
"""

import os
import shutil
from pathlib import Path

import pytest

from support.harness import SOURCE, run, started, wait_until
from support.play import assert_every_call_is_an_event
from support.sanitized import Sanitized, sources_of
from support.writing import OUTPUT, load

PLAY = ["tests/support/programs/play.c"]
LAUNCHER = sources_of("scope_launch", "libbase_la")  # it tries to load the sanitized library
WRITER = ["libwriter_la", "libformula_la", "libbase_la"]
UNITS = sorted(path.relative_to(SOURCE) for path in SOURCE.glob("tests/unit/*/test_*.c"))
LIBRARIES_OF_UNITS = {
    "counters": ["libcounting_la", "libformula_la", "libbase_la"],
    "placement": ["libplacement_la", "libbase_la"],
    "runtime": ["libjournal_la", "libbase_la"],
    "writer": WRITER,
}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    build = Sanitized(tmp_path_factory.mktemp("address"), "address,undefined")
    build.link("bin/scope-merge", sources_of("scope_merge", "libjournal_la", *WRITER))
    build.link("bin/scope-launch", LAUNCHER)
    build.link_with_recorder("bin/play", PLAY)
    return build


@pytest.fixture(scope="module")
def thread(tmp_path_factory, address):
    build = Sanitized(tmp_path_factory.mktemp("thread"), "thread")
    shutil.copy(address.prefix / "bin/scope-merge", build.prefix / "bin")
    build.link("bin/scope-launch", LAUNCHER)
    build.link_with_recorder("bin/play", PLAY)
    return build


@pytest.fixture(params=["address", "thread"])
def programs(request):
    return request.getfixturevalue(request.param).prefix / "bin"


@pytest.fixture(autouse=True)
def _no_reports(tmp_path, monkeypatch):
    """They go to files, since a job's status says nothing of its children and of scope-merge."""
    log = f"log_path='{tmp_path}/report'"
    monkeypatch.setenv("ASAN_OPTIONS", f"{log}:malloc_context_size=5:quarantine_size_mb=16")
    monkeypatch.setenv("UBSAN_OPTIONS", f"{log}:print_stacktrace=1")
    # Jobs end with threads unjoined on purpose.
    # TSan's own handlers would reach the sanitized library through our wrappers before it is ready.
    handlers = "use_sigaltstack=0:handle_sigbus=0"
    monkeypatch.setenv("TSAN_OPTIONS", f"{log}:atexit_sleep_ms=0:report_thread_leaks=0:{handlers}")
    yield
    reports = "".join(file.read_text(errors="replace") for file in tmp_path.glob("report.*"))
    if "Sanitizer" in reports or "runtime error" in reports:
        pytest.fail(reports, pytrace=False)


def launch(programs, *steps):
    return [programs / "scope-launch", programs / "play", *steps]


@pytest.mark.parametrize("source", UNITS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_unit_program(address, source):
    helpers = sorted(set(SOURCE.glob(f"{source.parent}/*.c")) - {SOURCE / unit for unit in UNITS})
    sources = [str(source), *(str(helper.relative_to(SOURCE)) for helper in helpers)]
    sources += sources_of(*LIBRARIES_OF_UNITS[source.parent.name])
    program = address.link(f"bin/{source.stem}", sources)
    assert "PASSED" in run(program, env={"SP_TEST_SOURCE": SOURCE}).stderr


def test_threads(programs):
    steps = ["threads:4:calls:40000:a", "threads:3:square:12", "threads:3:recurse:300:deep"]
    steps += ["threads:3:name:3000", "repeat:5:threads:4:calls:1:short", "threads:2:+open", "-none"]
    run(*launch(programs, *steps, "stats:a"))
    calls = load().region_calls()
    assert (calls["a"], calls["r0"], calls["deep"], calls["short"]) == (160000, 39, 900, 20)


def test_forks(programs):
    """After the threads have ended: in a child, the sanitizers take vanished ones for faults."""
    steps = ["+outer", "threads:2:calls:25000:busy", "repeat:5:fork:calls:100:child", "fork:exit:0"]
    run(*launch(programs, *steps, "-outer"))
    calls = load().region_calls()
    assert (calls["child"], calls["busy"]) == (500, 50000)


def test_checkpoints_and_a_reset_while_threads_record(programs):
    Path("steps").write_text("calls:1:busy\ntouch:began\nrepeat:1000000:file:round\n")
    Path("round").write_text("calls:200:busy\nsleep:1\n")
    steps = [f"sp:init {Path(OUTPUT).stem}", *["background:file:steps"] * 2, "await:began0"]
    steps += ["sp:flush", "stats:busy", "sp:reset", "calls:7:a", "sp:flush", "sp:finalize"]
    # As statistics.h says, it reads the nodes of threads that take no lock to write them.
    Path("deliberate").write_text("race:sp_statistics_read\n")
    options = os.environ["TSAN_OPTIONS"] + ":suppressions=deliberate"
    said = run(programs / "play", *steps, env={"TSAN_OPTIONS": options}).stdout
    assert said.count(": 0\n") == 5, said
    (file,) = Path().glob("*.h5")
    assert load(file).region_calls()["a"] == 7


@pytest.mark.parametrize("end", ["exit:0", "threads:1:exit:0"])
def test_exit_while_threads_record(programs, end, monkeypatch):
    # The search for leaks can miss a thread that is just starting or ending.
    monkeypatch.setenv("ASAN_OPTIONS", os.environ["ASAN_OPTIONS"] + ":detect_leaks=0")
    Path("steps").write_text("calls:1:busy\ntouch:began\nrepeat:1000000:file:round\n")
    Path("round").write_text("threads:1:calls:2000:busy\nsleep:1\n")
    run(*launch(programs, *["background:file:steps"] * 2, "await:began0", "calls:7:a", end))
    calls = load().region_calls()
    assert calls["a"] == 7 and calls["busy"] > 0


def test_the_switch_while_threads_record(programs):
    Path("round").write_text("calls:20:busy\nsleep:1\n")
    steps = ["background:repeat:1000000:file:round"] * 2
    for phase in "abc":
        steps += [f"threads:2:calls:10:{phase}", f"touch:did-{phase}", f"await:after-{phase}"]
    with started(*launch(programs, *steps)) as job:
        for phase, position in zip("abc", ["off", "on", "on"], strict=True):
            wait_until(Path(f"did-{phase}0").exists, timeout=60)
            run("scope-profiler", position, "--pid", job.pid)
            Path(f"after-{phase}").touch()
        job.communicate(timeout=60)
    calls = load().region_calls()
    assert [job.returncode, *(calls.get(phase, 0) for phase in "abc")] == [0, 20, 0, 20]


def test_a_killed_job_is_merged(address):
    programs = address.prefix / "bin"
    run(*launch(programs, "+open", "threads:2:calls:40000:a", "kill:9"), status=-9)
    run(programs / "scope-merge", OUTPUT)
    profile = load()
    assert profile.region_calls()["a"] == 80000
    assert_every_call_is_an_event(profile)
