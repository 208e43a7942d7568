"""--memory, where the allocator is out of sight, and where it would get the blame."""

import re
import shutil

import pytest

from support.commands import command
from support.harness import SOURCE, run
from support.memory import MIB, marked_lines, read

PROGRAMS = SOURCE / "tests/memory/programs"
LAUNCH = ("scope-launch", "--memory", "-o", "p.h5")
TOTAL = 100 * MIB


@pytest.fixture
def hidden(build):
    def launch(way, *flags, env=None):
        library = build("memory/programs/deep.c", "-shared", "-fPIC", "-O0", instrumented=False)
        program = build("memory/programs/hidden.c", "-O0", *flags, instrumented=False)
        summary = run(*LAUNCH, program, way, library, env=env).stderr
        return read("p.h5").memory, summary

    return launch


@pytest.mark.parametrize(
    "way", ["deep_free", "looked_up_free", "libc_free", "deep_munmap", "raw_munmap"]
)
def test_what_is_freed_past_the_wrappers_is_no_leak(hidden, way):
    memory, _ = hidden(way)
    (line,) = marked_lines(memory, PROGRAMS / "hidden.c").values()
    assert (line.max("peak"), line.max("unfreed")) == (TOTAL, 0)
    assert memory.leaks() == []


@pytest.mark.parametrize(
    ("way", "source", "mark"),
    [("deep_malloc", "deep.c", "take"), ("libc_malloc", "hidden.c", "libc")],
)
def test_what_is_allocated_past_malloc_is_seen(hidden, way, source, mark):
    memory, summary = hidden(way)
    assert marked_lines(memory, PROGRAMS / source)[mark].max("leaked") == TOTAL
    assert memory.by_rank[0].unexplained < 16 * MIB
    assert "unexplained" not in summary


@pytest.mark.parametrize("way", ["dlmopen", "sbrk"])
def test_what_cannot_be_seen_is_said_to_be_unexplained(hidden, way):
    memory, summary = hidden(way)
    assert memory.by_rank[0].unexplained == pytest.approx(TOTAL, abs=16 * MIB)
    assert re.search("at least [89]0% of the peak RSS is unexplained", " ".join(summary.split()))
    (process,) = command("inspect", "--json", "p.h5").json["memory"]["processes"]
    assert process["unexplained_bytes"] == memory.by_rank[0].unexplained


def test_the_mappings_of_a_programs_own_allocator_are_no_leak(hidden):
    memory, _ = hidden("free", "-DOWN_MALLOC")
    assert marked_lines(memory, PROGRAMS / "hidden.c")["malloc"].max("peak") >= TOTAL
    assert memory.leaks() == []


@pytest.mark.parametrize(("way", "leaks"), [("pool", 0), ("mmap", 1)])
def test_nor_those_of_a_library_but_the_programs_are(hidden, way, leaks):
    memory, _ = hidden(way)
    assert memory.lines(1)[0].max("unfreed") == TOTAL
    assert len(memory.leaks()) == leaks


def test_nor_the_heap_of_a_program_that_exports_the_entry_of_go(hidden):
    memory, _ = hidden("mmap", "-rdynamic", "-Wl,--defsym=crosscall2=main")
    assert memory.lines(1)[0].max("unfreed") == TOTAL
    assert memory.leaks() == []


@pytest.mark.parametrize("way", ["mallocx", "rallocx", "dallocx", "sdallocx"])
def test_the_own_interface_of_jemalloc(hidden, way):
    memory, _ = hidden(way, env={"LD_PRELOAD": "libjemalloc.so.2"})
    (line,) = marked_lines(memory, PROGRAMS / "hidden.c").values()
    assert (line.max("peak"), line.max("unfreed")) == (TOTAL, 0)


@pytest.mark.parametrize(
    ("flags", "folder"),
    [("-g", "."), ("-g0", "."), ("-g0 -static-libstdc++", "."), ("-g0", "opt/spack")],
    ids=["lines", "no lines", "static", "not the user's"],
)
def test_the_caller_is_blamed_and_not_the_helpers_of_cxx(build, flags, folder):
    options = {"compiler": "c++", "instrumented": False}
    program = build("memory/programs/containers.cpp", "-O0", *flags.split(), **options)
    run("mkdir", "-p", folder)
    summary = run(*LAUNCH, shutil.copy(program, folder)).stderr
    peaks = {line.frame.function: line.max("peak") // MIB for line in read("p.h5").memory.lines(4)}
    assert peaks == {"by_new()": 1, "by_vector()": 2, "by_string()": 3, "by_allocator()": 4}
    assert ("by containers.cpp:" if flags == "-g" else "by by_allocator()") in summary


def test_nor_those_of_fortran():
    run("gfortran", "-static-libgfortran", PROGRAMS / "arrays.f90", "-o", "arrays")
    run(*LAUNCH, "./arrays")
    assert read("p.h5").memory.lines(1)[0].frame.function == "by_pack_"
