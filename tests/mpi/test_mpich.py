"""The build for MPICH, and each build on a program of the other MPI."""

import re
from pathlib import Path

import pytest

from support.exchange import OUTPUT, check_exchange
from support.harness import PREFIX, PYTHON, mpirun, run
from support.messages import check_balance, messages
from support.mpich import MPICH, build_instrumented, mpiexec
from support.profile import ROOT, Profile

PROGRAMS = Path(__file__).parent / "programs"
FORTRAN = ["-Wno-error", "-w", "-fallow-argument-mismatch"]


def launch(prefix):
    return [prefix / "bin/scope-launch", "-q", "-o", "out.h5"]


@pytest.fixture(scope="module")
def exchange(build):
    # gcc takes MPICH's MPI_STATUSES_IGNORE for an array that is too small.
    flag = "-Wno-stringop-overflow"
    return build(PROGRAMS / "exchange.c", flag, compiler="mpicc.mpich", instrumented=False)


def test_c(exchange):
    result = run(*mpiexec(4), *launch(MPICH), exchange)
    assert (result.stdout, result.stderr) == (OUTPUT, "")
    profile = Profile("out.h5")
    check_exchange(profile)
    assert profile.attrs["writer"] == "collective"
    assert "MPICH" in profile.metadata["mpi_version"]


@pytest.mark.parametrize("binding", ["MPIF_H", "MPI", "MPI_F08"])
def test_fortran(build, binding):
    flags = [*FORTRAN, f"-DUSE_{binding}"]
    program = build(PROGRAMS / "exchange.F90", *flags, compiler="mpifort.mpich", instrumented=False)
    assert run(*mpiexec(4), *launch(MPICH), program).stdout == OUTPUT
    check_exchange(Profile("out.h5"))


def test_every_family_gives_what_it_does_on_open_mpi_and_with_large_counts(build):
    run(*mpirun(3), *launch(PREFIX), build("mpi/programs/families.c", compiler="mpicc"))
    expected = messages(Profile("out.h5"))
    Path("data").unlink()
    run(*mpiexec(3), *launch(MPICH), build_instrumented(build, "families.c"))
    assert messages(Profile("out.h5").check()) == expected
    calls = Profile("out.h5").region_calls()

    header = run("mpicc.mpich", "-E", "-include", "mpi.h", "-xc", "/dev/null").stdout
    renamed = [f"#define {name} {name}_c\n" for name in re.findall(r"\b(MPI_\w+)_c\(", header)]
    Path("large.h").write_text("".join(["#include <mpi.h>\n", *renamed]))
    program = build_instrumented(build, "families.c", "-include", Path("large.h").resolve())
    assert " MPI_Send_c" in run("nm", "-u", program).stdout
    Path("data").unlink()
    run(*mpiexec(3), *launch(MPICH), program)
    assert messages(Profile("out.h5").check()) == expected
    assert Profile("out.h5").region_calls().keys() == calls.keys()


def test_threads(build):
    run(*mpiexec(2), *launch(MPICH), build_instrumented(build, "traffic.c"), "threads", 50)
    assert len(check_balance(Profile("out.h5")).tables["communicators"]) == 9


def assert_refused(result, used, built_for):
    assert result.stdout == OUTPUT
    (line,) = result.stderr.splitlines()
    assert "MPI calls are not recorded" in line
    assert line.index(used) < line.index("built for another MPI") < line.index(built_for)
    profile = Profile("out.h5").check()
    assert profile.region_calls() == {ROOT: 4}
    assert line.removeprefix("scope-profiler: ") in profile.notes()


def test_an_mpich_program_under_the_build_for_open_mpi(exchange):
    assert_refused(run(*mpiexec(4), *launch(PREFIX), exchange), "libmpich.so", "libmpi.so")


def test_an_mpich_program_that_has_loaded_open_mpi_too(exchange):
    both = ["env", "LD_PRELOAD=libmpich.so.12:libmpi.so.40"]
    assert_refused(run(*mpiexec(4), *both, *launch(PREFIX), exchange), "libmpich.so", "libmpi.so")


def test_an_open_mpi_program_under_the_build_for_mpich():
    result = run(*mpirun(4), *launch(MPICH), PYTHON, PROGRAMS / "exchange.py")
    assert_refused(result, "libmpi.so", "libmpich.so")


def test_an_mpich_program_that_asks_the_build_for_open_mpi_itself(build):
    program = build("mpi/programs/traffic.c", "-Wno-stringop-overflow", compiler="mpicc.mpich")
    env = {"SCOPE_PROFILER_MPI_CALLS": 1, "SCOPE_PROFILER_QUIET": 1}
    assert run(*mpiexec(2), program, "own", 5, env=env).stderr.count("built for another MPI") == 1
    profile = Profile("own.h5")
    assert profile.region_calls() == {"work": 2}
    assert "built for another MPI" in profile.notes()
