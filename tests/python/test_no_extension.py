"""A Python that the installation has no extension for."""

import itertools
import os
import re
import shutil
from pathlib import Path

import pytest

from support.harness import PREFIX, PYTHON, SOURCE, mpirun, run
from support.profile import ROOT, Profile
from support.pythons import OLD_VERSIONS, python_program

EVERY_WAY_TO_RECORD = """
import asyncio, sys
import scope_profiler as sp

@sp.profile("outer", recursive=True, metadata={"a": 1})
def outer():
    with sp.region("inner", tags=["t"]) as region, sp.metadata(step=1), sp.tracing():
        return region.num_calls + 5

@sp.library("lib").profile
async def waits():
    return 2

with sp.ProfileManager.sample_every(2) as step, step(0), sp.tracing(False):
    with sp.region_factory("made")(size=3), sp.define_region("defined"):
        total = outer() + asyncio.run(waits())
with sp.session(output="own.h5", track_threads=True, return_results=True) as session:
    total += outer()
sp.instrument(sys.modules[__name__], include="outer")
sp.setup(output=None, region_tags=["t"], option_of_a_module=True)
sp.ProfileManager.pause()
sp.ProfileManager.resume()
assert not sp.is_active() and not sp.finalize(return_results=True) and not session.results
sp.reset()
print(total)
"""
SIMPLE_WAYS_TO_RECORD = """
import scope_profiler as sp
from scope_profiler import ProfileManager

library = sp.library("lib")

@sp.session(output="own.h5")
@ProfileManager.profile("named")
@library.profile
def main():
    with sp.region("inner"), sp.region_factory("made")(size=3):
        return 3

print(main())
sp.load("own.h5")
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    copy = shutil.copytree(PREFIX, tmp_path_factory.mktemp("bare") / "prefix", symlinks=True)
    package = copy / "lib/scope-profiler/python/scope_profiler"
    for extension in package.glob("_core.*.so"):
        extension.rename(package / "_core.cpython-399-other.so")
    return copy


@pytest.fixture
def bare(prefix):
    return {"PYTHONPATH": prefix / "lib/scope-profiler/python"}


def test_a_job_is_told_once_and_keeps_its_mpi_and_counter_profile(prefix):
    script = f"from mpi4py import MPI\nMPI.COMM_WORLD.Barrier()\n{EVERY_WAY_TO_RECORD}"
    launcher = [prefix / "bin/scope-launch", "-q", "--group", "OS"]
    done = run(*mpirun(2), *launcher, PYTHON, "-c", script)
    assert done.stdout.count("12") == 2
    (warning,) = done.stderr.splitlines()
    assert "only for cpython-399-other" in warning and f"install-python PYTHON={PYTHON}`" in warning
    profile = Profile("profiling_data.h5").check()
    assert profile.region_calls() == {ROOT: 2, "MPI_Barrier": 2}
    assert profile.values("counter", 1, (ROOT,))["MINOR_FAULTS"] > 0
    assert profile.notes().count("Python regions are not recorded") == 2
    assert os.listdir() == ["profiling_data.h5"]


def test_tracing_says_that_it_is_off(prefix):
    done = run(prefix / "bin/scope-launch", "-q", "--recursive", PYTHON, "-c", "pass")
    assert done.stderr.count("Python regions are not recorded") == 1


def test_a_session_warns_and_regions_alone_do_not(bare):
    done = run(PYTHON, "-c", EVERY_WAY_TO_RECORD, env=bare)
    assert (done.stdout, done.stderr.count("\n"), os.listdir()) == ("12\n", 1, [])
    script = "import scope_profiler as sp\nwith sp.region('a'): print(sp.__version__)"
    done = run(PYTHON, "-c", script, env=bare)
    assert (f"scope-launch {done.stdout}", done.stderr) == (
        run("scope-launch", "--version").stdout,
        "",
    )


def test_run_refuses_before_the_script_starts(prefix):
    Path("app.py").write_text("print('ran')")
    done = run(prefix / "bin/scope-profiler", "run", "app.py", status=1)
    assert done.stdout == "" and "has no C extension" in done.stderr


def test_profiles_read_the_same(prefix):
    run("scope-launch", "-q", "--group", "OS", PYTHON, "-c", "pass")
    script = f"import scope_profiler as s; print(s.load('profiling_data.h5')['{ROOT}'].metrics)"
    ours, theirs = (
        run(PYTHON, "-c", script, env={"PYTHONPATH": root / "lib/scope-profiler/python"})
        for root in (prefix, PREFIX)
    )
    assert "CPU utilisation" in ours.stdout and (ours.stdout, ours.stderr) == (theirs.stdout, "")


def test_journals_are_left_to_scope_merge(prefix):
    shutil.copytree(SOURCE / "tests/formats/1/modes.h5.journal", "p.h5.journal", symlinks=True)
    done = run(prefix / "bin/scope-profiler", "inspect", "p.h5", status=1)
    assert "only scope-merge can read its journals" in done.stderr


@pytest.mark.parametrize("version", OLD_VERSIONS)
def test_a_python_before_3_10(version):
    old = python_program(version)
    assert run("scope-launch", "-q", old, "-B", "-c", "print(1)").stderr == ""
    done = run("scope-launch", "-q", old, "-B", "-c", SIMPLE_WAYS_TO_RECORD, status=1)
    warning, *_, error = done.stderr.splitlines()
    assert done.stdout == "3\n" and "not recorded" in warning and error.startswith("ImportError")
    assert all("needs CPython 3.10 or newer" in line for line in (warning, error))
    assert "not recorded" in Profile("profiling_data.h5").check().notes()


def shipped_formulas():
    for file in *PREFIX.glob("share/*/groups/*"), *Path("/usr/share/likwid/perfgroups").glob("*/*"):
        section = re.search(r"^METRICS\n(.*?)\n\n", file.read_text(errors="replace"), re.M | re.S)
        yield from (line.split()[-1] for line in section[1].splitlines()) if section else ()


def test_formulas_give_what_the_extension_gives(sp):
    from scope_profiler.base.formula import evaluate

    odd = [
        "007+.5e1",
        "1/(a/0)",
        "MAX(a, -b, +c:x=1)",
        "min(a)",
        "a**2",
        "a//2",
        "a b",
        "",
        "1e999",
    ]
    odd += ["max()", "f(a)", "(a,b)", "a%2", "True", "'a'", "nothing", "in+is", "2a"]
    formulas = {*shipped_formulas(), *odd}
    assert len(formulas) > 300
    for formula in formulas:
        names = set(re.findall(r"\b[A-Za-z_]\w*", formula)) - {"time", "nothing"}
        values = dict(zip(sorted(names), itertools.count(3.0, 1.7)))
        expected = sp._core.evaluate(formula, values, 0.25)
        actual = evaluate(formula, values, 0.25)
        assert actual == pytest.approx(expected, nan_ok=True), formula
