"""--memory, on programs that allocate known amounts."""

import ctypes.util
import re
import shutil
from pathlib import Path

import pytest

from support.commands import command
from support.harness import PREFIX, PYTHON, SOURCE, mpirun, run
from support.memory import MIB, marked_lines, read

PROGRAMS = SOURCE / "tests/memory/programs"
LAUNCH = ("scope-launch", "--memory", "-o", "p.h5")
ALLOCATORS = {"glibc": None, "jemalloc": "jemalloc", "tcmalloc": "tcmalloc_minimal"}
LEAK = 200e6


@pytest.fixture(params=ALLOCATORS)
def allocator(request):
    """An environment in which programs have it."""
    if not (name := ALLOCATORS[request.param]):
        return {}
    library = ctypes.util.find_library(name)
    assert library, f"lib{name} is missing"
    return {"LD_PRELOAD": library}


@pytest.fixture
def allocate(build):
    def launch(*ways, under=LAUNCH, env=None):
        run(*under, build("memory/programs/allocate.c"), *ways, env=env)
        memory = read("p.h5").memory
        return memory, marked_lines(memory, PROGRAMS / "allocate.c")

    return launch


def mebibytes(lines, metric):
    return {mark: line.max(metric) / MIB for mark, line in lines.items() if line.max(metric)}


def test_each_function_counts_once_whatever_the_allocator(allocate, allocator):
    memory, lines = allocate("families", env=allocator)
    kept = {"malloc": 1, "calloc": 2, "aligned_alloc": 3, "memalign": 4, "valloc": 5}
    kept |= {"posix_memalign": 6, "realloc": 8, "reallocarray": 9, "not_resized": 10}
    assert mebibytes(lines, "unfreed") == kept
    assert mebibytes(lines, "allocated") == kept | {"resized": 7}
    assert memory.by_rank[0].peak / MIB == pytest.approx(sum(kept.values()), abs=0.5)


def test_what_the_recorder_allocates_is_not_the_programs(build):
    """It keeps each of the names, which takes several MiB."""
    run(*LAUNCH, build("support/programs/play.c"), "name:100000")
    assert read("p.h5").memory.by_rank[0].peak < MIB / 2


def test_mappings_are_given_back_in_part_replaced_and_moved(allocate):
    _, lines = allocate("mappings")
    assert mebibytes(lines, "unfreed") == {"holed": 11, "fixed": 3, "mremap": 12}
    assert lines["holed"].max("peak") == 16 * MIB


def test_the_peak_of_a_line_or_region_is_not_the_sum_of_its_parts(allocate):
    memory, lines = allocate("peaks")
    assert mebibytes(lines, "allocated") == {"buffer": 60, "spike": 25}
    assert mebibytes(lines, "peak") == {"buffer": 30, "spike": 25}
    assert mebibytes(lines, "at_peak") == {"buffer": 20, "spike": 25}
    regions = {region.name: region for region in memory.regions()}
    expected = {
        "allocated": {"outer": 60, "inner": 55, "scope_profiler.session": 85},
        "peak": {"outer": 30, "inner": 30, "scope_profiler.session": 45},
        "at_peak": {"outer": 20, "inner": 25, "scope_profiler.session": 45},
    }
    for metric, sizes in expected.items():
        assert mebibytes(regions, metric) == pytest.approx(sizes, abs=0.5), metric
    inner = marked_lines(memory.select("inner", "outer"), PROGRAMS / "allocate.c")
    assert mebibytes(inner, "allocated") == {"spike": 25}


def test_small_blocks_of_threads_are_estimated_within_their_error(allocate):
    _, lines = allocate("threads")
    small, churn = lines["small"].by_rank[0], lines["churn"].by_rank[0]
    assert 0 < small.unfreed_error < 6 * MIB
    assert small.unfreed == pytest.approx(64 * MIB, abs=5 * small.unfreed_error)
    assert small.allocations == small.allocated // 1024
    assert small.allocated + churn.allocated == pytest.approx(256 * MIB, rel=0.1)
    assert churn.unfreed == 0


def test_a_few_large_blocks_stay_exact_among_many_others(allocate):
    memory, lines = allocate("crowd")
    assert memory.by_rank[0].interval > 4 * MIB
    assert (lines["rare"].max("unfreed"), lines["rare"].by_rank[0].unfreed_error) == (200 * MIB, 0)
    assert lines["common"].max("allocated") == pytest.approx(200 * 1000 * 100e3, rel=0.05)


def test_a_forked_child_has_its_own_account(allocate):
    memory, _ = allocate("forks")
    parent, child = sorted(memory.processes, key=lambda process: not process.is_rank)
    for process, expected in ((parent, {"parent": 20}), (child, {"child": 30})):
        lines = marked_lines(memory.of_process(process), PROGRAMS / "allocate.c")
        assert mebibytes(lines, "unfreed") == expected


def test_a_program_in_a_script_is_sampled_and_small_commands_leave_nothing(allocate):
    memory, lines = allocate("exit", under=(*LAUNCH, "sh", "-c", 'ls /; "$@"; ls /', "-"))
    assert mebibytes(lines, "unfreed") == {"global": 40}
    assert len(memory.processes) == 2


@pytest.mark.timing
def test_rss_is_followed_without_allocations(allocate):
    memory, _ = allocate("touches")
    process = memory.by_rank[0]
    grown = (process.rss - process.rss[0]) / MIB
    assert list(process.times) == sorted(process.times)
    assert grown.max() == pytest.approx(64, abs=6)
    assert ((grown > 12) & (grown < 52)).sum() >= 3
    assert grown[-1] < 8


def test_nothing_is_sampled_or_preloaded_without_the_flag(allocate):
    memory, _ = allocate("families", under=("scope-launch", "-o", "p.h5"))
    assert not memory
    assert memory.lines() == memory.regions() == memory.processes == list(memory.stacks()) == []
    assert "memory.so" not in run("scope-launch", "-q", "cat", "/proc/self/maps").stdout


def test_nothing_is_sampled_while_off(allocate):
    memory, _ = allocate("families", under=(*LAUNCH, "--off"))
    assert memory.lines() == []


def test_the_preload_brings_only_libc():
    needed = run("ldd", PREFIX / "lib/scope-profiler/memory.so").stdout
    assert set(re.findall(r"\blib(\w+)\.so\S* =>", needed)) == {"c"}


def check_operators():
    lines = marked_lines(read("p.h5").memory, PROGRAMS / "operators.cpp")
    kept = {"array": 2, "nothrow": 3, "aligned": 1}
    assert mebibytes(lines, "unfreed") == kept
    assert mebibytes(lines, "allocated") == kept | {"deleted": 1, "deleted_array": 4, "vector": 5}


def test_new_and_delete(build, allocator):
    program = build("memory/programs/operators.cpp", compiler="c++", instrumented=False)
    run(*LAUNCH, program, env=allocator)
    check_operators()


def test_new_and_delete_of_a_library_in_a_process_without_them(build):
    flags = "-shared", "-fPIC"
    library = build("memory/programs/operators.cpp", *flags, compiler="c++", instrumented=False)
    script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).use_operators())"
    run(*LAUNCH, PYTHON, "-S", "-c", script, library)
    check_operators()


def test_a_program_with_address_sanitizer_runs(build):
    program = build("memory/programs/allocate.c", "-fsanitize=address")
    run(*LAUNCH, program, "peaks")
    lines = marked_lines(read("p.h5").memory, PROGRAMS / "allocate.c")
    assert mebibytes(lines, "allocated") == {"buffer": 60, "spike": 25}


@pytest.mark.parametrize("is_killed", [False, True], ids=["finished", "killed"])
@pytest.mark.parametrize("source", ["leak.c", "leak.py"])
def test_a_leak_on_one_rank_of_four_is_found_with_its_line(build, source, is_killed):
    program = [PYTHON, PROGRAMS / source]
    if source == "leak.c":
        program = [build("memory/programs/leak.c", compiler="mpicc")]
    done = run(*mpirun(4), *LAUNCH, *program, *["kill"] * is_killed, status=137 * is_killed)
    summary = run("scope-merge", "p.h5").stderr if is_killed else done.stderr
    memory = read("p.h5").memory
    leak = marked_lines(memory, PROGRAMS / source)["leak"]
    assert memory.leaks() == [leak]
    assert 0 < leak.by_rank[2].unfreed_error < 0.05 * LEAK
    expected = pytest.approx(LEAK, rel=0.1)
    assert leak.per_rank("leaked") == {0: 0, 1: 0, 2: expected, 3: 0}
    assert memory.by_rank[2].peak_rss - memory.by_rank[1].peak_rss == pytest.approx(LEAK, rel=0.1)
    assert re.search(rf"memory: .* \(rank 2\), .* of it by {leak.name};", summary)

    document = command("inspect", "--json", "p.h5").json
    found = {f["kind"]: f for f in document["findings"] if f["kind"].startswith("memory")}
    assert set(found) == {"memory_leak", *["memory_at_kill"] * is_killed}
    for finding in found.values():
        assert (finding["ranks"], finding["values"]["line"]) == ([2], leak.frame.line)
    assert document["memory"]["lines"][0] == leak.as_dict()
    assert re.search(rf"\n{leak.name} +\S.* MiB +2 ", command("inspect", "p.h5"))


def test_damaged_accounts_still_merge(build):
    script = '"$@"; kill -KILL $$'
    run(*LAUNCH, "sh", "-c", script, "-", build("memory/programs/allocate.c"), "peaks", status=-9)
    shutil.copytree("p.h5.journal", "whole")
    (journal,) = Path("p.h5.journal").rglob("ended.pack")
    whole = journal.read_bytes()
    start = whole.index(b"I\0\0\0\0\x10\0\0")
    for filler in (b"\xff", b"\x01\0\0\0", b"\x02\0\0\0\xff\xff\xff\x7f"):
        shutil.rmtree("p.h5.journal", ignore_errors=True)
        shutil.copytree("whole", "p.h5.journal")
        journal.write_bytes(whole[: start + 8] + (filler * 4088)[:4088] + whole[start + 4096 :])
        run("scope-merge", "p.h5")
        assert command("inspect", "--json", "p.h5").json["memory"]["ranks"] == [0]


def test_stress_together_with_sampling(build):
    flags = "-shared", "-fPIC"
    libraries = [
        build("sampling/programs/loaded.c", *flags, f"-DNAME={name}", instrumented=False)
        for name in ("first", "second")
    ]
    command = *LAUNCH, "-q", "--sample=1000", build("sampling/programs/stress.c"), 500, *libraries
    for _ in range(3):
        done = run(*command, timeout=120)
        assert (done.stdout, done.stderr) == ("survived\n", "")
        memory = read("p.h5").memory
        assert memory.lines(sort="allocated")[0].frame.function == "allocate"
        assert memory.lines(sort="allocated")[0].by_rank[0].leaked == 0
