"""Parts of two installations meet in one process. The job runs on, and hears why it lost what."""

import re
import shutil
from pathlib import Path

import pytest

from support.exchange import OUTPUT
from support.harness import BUILD, PREFIX, PYTHON, PYTHON_PACKAGE, SOURCE, mpirun, run
from support.profile import ROOT, Profile

LAUNCH = ["scope-launch", "-q", "-o", "out.h5"]
BUILD_ID = re.search(r'"(.*)"', (BUILD / "build_id.c").read_text())[1]
OTHER_ID = "9" * len(BUILD_ID)
SESSION = """
import scope_profiler as sp
with sp.session(), sp.region("work"):
    print("ran")
"""


def rewrite(file, old, new):
    file.write_bytes(file.read_bytes().replace(old.encode(), new.encode()))


@pytest.fixture
def copy():
    for folder in "bin", "lib":
        shutil.copytree(PREFIX / folder, f"copy/{folder}", True, lambda *_: ["python"])
    return Path("copy").resolve()


@pytest.fixture
def other(copy):
    """An installation that is whole, but of another build."""
    for file in copy.rglob("*"):
        if file.is_file():
            rewrite(file, BUILD_ID, OTHER_ID)
    return copy


def test_a_program_that_brings_another_library_loses_only_the_wrappers(build, other):
    source = SOURCE / "tests/mpi/programs/exchange.c"
    program = build(source, compiler="mpicc", instrumented=False)
    result = run(*mpirun(4), *LAUNCH, "--memory", program, env={"LD_LIBRARY_PATH": other / "lib"})
    assert result.stdout == OUTPUT
    assert result.stderr.count(f"preload.so is of build {BUILD_ID}, but the process has") == 1
    assert f"{other}/lib/libscope_profiler.so.0, of build {OTHER_ID}" in result.stderr
    assert set(Profile("out.h5").region_calls()) == {ROOT}


def test_a_library_without_the_entry_does_not_end_the_job(copy):
    rewrite(copy / "lib/libscope_profiler.so", "sp_internal\0", "sp_whatever\0")
    script = "import os, threading; threading.Thread().start(); os._exit(3)"
    result = run(*LAUNCH, PYTHON, "-c", script, env={"LD_LIBRARY_PATH": copy / "lib"}, status=3)
    assert "libscope_profiler.so.0, of an earlier build; use one installation" in result.stderr


def test_python_under_another_launcher_records_no_regions(other):
    command = [other / "bin/scope-launch", *LAUNCH[1:], PYTHON, "-c", SESSION]
    result = run(*command, env={"PYTHONPATH": PYTHON_PACKAGE})
    assert result.stdout == "ran\n"
    (warning,) = result.stderr.splitlines()
    assert "Python regions are not recorded" in warning and f"of build {OTHER_ID}" in warning
    assert set(Profile("out.h5").region_calls()) == {ROOT}


def test_a_plugin_that_was_replaced_is_not_used(copy):
    rewrite(copy / "lib/scope-profiler/unwind.so", BUILD_ID, OTHER_ID)
    result = run(copy / "bin/scope-launch", *LAUNCH[1:], "--sample", "echo", "ran")
    assert result.stdout == "ran\n"
    assert (
        f"unwind.so is of build {OTHER_ID}, not {BUILD_ID}".encode() in Path("out.h5").read_bytes()
    )
