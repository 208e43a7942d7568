"""MPI calls of unmodified programs, in each language, against sums worked out by hand."""

from pathlib import Path

import pytest

from support.exchange import OUTPUT, check_exchange
from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run
from support.profile import Profile

PROGRAMS = Path(__file__).parent / "mpi"
LAUNCH = ["scope-launch", "-q", "-o", "out.h5"]
FORTRAN = ["-Wno-error", "-w", "-fallow-argument-mismatch"]


@pytest.mark.parametrize(
    ("source", "compiler", "flags"),
    [
        ("exchange.c", "mpicc", []),
        ("exchange.c", "mpicxx", ["-DOMPI_SKIP_MPICXX"]),
        ("exchange.F90", "mpifort", [*FORTRAN, "-DUSE_MPIF_H"]),
        ("exchange.F90", "mpifort", [*FORTRAN, "-DUSE_MPI"]),
        ("exchange.F90", "mpifort", [*FORTRAN, "-DUSE_MPI_F08"]),
    ],
    ids=["c", "c++", "mpif.h", "mpi", "mpi_f08"],
)
def test_compiled_programs(build, source, compiler, flags):
    program = build(PROGRAMS / source, *flags, compiler=compiler, instrumented=False)
    result = run(*mpirun(4), *LAUNCH, program)
    assert (result.stdout, result.stderr) == (OUTPUT, "")
    check_exchange(Profile("out.h5"))


def test_mpi4py():
    assert run(*mpirun(4), *LAUNCH, PYTHON, PROGRAMS / "exchange.py").stdout == OUTPUT
    check_exchange(Profile("out.h5"))


@pytest.mark.parametrize("imported", ["early", "late"])
def test_a_session_without_the_launcher(imported):
    command = [*mpirun(4), PYTHON, PROGRAMS / "exchange.py", imported]
    result = run(*command, env={"PYTHONPATH": PYTHON_PACKAGE})
    assert (result.stdout, result.stderr) == (OUTPUT, "")
    check_exchange(Profile("session.h5"))


def test_a_sessions_write_is_not_in_the_launchers_profile():
    run(*mpirun(4), *LAUNCH, PYTHON, PROGRAMS / "exchange.py", "late")
    assert Profile("session.h5").attrs["writer"] == "collective"
    check_exchange(Profile("session.h5"))
    check_exchange(Profile("out.h5"))


def test_no_mpi_calls_leaves_them_to_a_session_that_asks():
    run(*mpirun(4), *LAUNCH, "--no-mpi-calls", PYTHON, PROGRAMS / "exchange.py", "early")
    check_exchange(Profile("session.h5"))
    launched = Profile("out.h5")
    assert launched.region_calls() == {"scope_profiler.session": 4}
    assert launched.tables["messages"] == launched.tables["mpi_stats"] == []
