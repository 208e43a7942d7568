"""A program that ends well with the plain MPI_Finalize also does with ours: mpi/ending.*."""

from pathlib import Path

import pytest

from support.harness import BUILD, PREFIX, PYTHON, PYTHON_PACKAGE, mpirun, run
from support.profile import Profile

PROGRAMS = Path(__file__).parent / "programs"
MPICH = ["mpiexec.mpich", "-launcher", "fork", "-genv", "UCX_TLS", "self,sm", "-n", 2]
LAUNCHERS = {
    "openmpi": [*mpirun(2), PREFIX / "bin/scope-launch"],
    "mpich": [*MPICH, BUILD / "mpich/prefix/bin/scope-launch"],
}
each_mpi = pytest.mark.parametrize("mpi", LAUNCHERS)


def launch(mpi, *command, env=None):
    result = run(*LAUNCHERS[mpi], "-q", "-o", "out.h5", *command, env=env)
    assert (result.stdout, result.stderr) == (2 * "done\n", "")
    profile = Profile("out.h5")
    assert [rank["status"] for rank in profile.ranks] == 2 * ["finished"]
    return profile


@pytest.fixture
def ending(build):
    return lambda mpi: build(PROGRAMS / "ending.c", compiler=f"mpicc.{mpi}", instrumented=False)


@each_mpi
def test_a_rank_may_wait_for_a_message_from_a_callback(ending, mpi):
    profile = launch(mpi, ending(mpi), "farewell")
    assert profile.attrs["writer"] == "collective"
    assert profile.region_calls(1)["MPI_Recv"] == 1


@each_mpi
def test_a_callback_in_fortran(build, mpi):
    flags = ["-Wno-error", "-w"]
    program = build(PROGRAMS / "ending.F90", *flags, compiler=f"mpifort.{mpi}", instrumented=False)
    assert launch(mpi, program).region_calls(1)["MPI_Recv"] == 1


def test_a_callback_in_python_has_its_regions_recorded():
    profile = launch("openmpi", PYTHON, PROGRAMS / "ending.py", env={"PYTHONPATH": PYTHON_PACKAGE})
    assert profile.region_calls(0)["farewell"] == 1


@pytest.mark.parametrize(
    ("mpi", "io"), [("openmpi", "ompio"), ("openmpi", "^ompio"), ("mpich", "")]
)
def test_mpi_io_still_works_for_us_after_the_application_has_used_it(ending, mpi, io):
    profile = launch(mpi, ending(mpi), "mpi-io", "farewell", env={"OMPI_MCA_io": io})
    assert profile.attrs["writer"] == "collective"


def test_a_callback_that_fails_and_so_keeps_ours_from_running(ending):
    profile = launch("openmpi", "--finalize-wait", 1, ending("openmpi"), "failing-callback")
    assert profile.attrs["writer"] == "merge"


def test_sends_that_are_pending_complete_while_the_sender_waits(ending):
    in_pieces = {"OMPI_MCA_btl_vader_single_copy_mechanism": "none"}
    profile = launch("openmpi", ending("openmpi"), "pending-sends", env=in_pieces)
    assert profile.region_calls(1)["MPI_Recv"] == 2


@each_mpi
def test_a_rank_sleeps_until_the_last_one_comes_however_late(ending, mpi):
    """The last one never comes if the other spins."""
    profile = launch(mpi, "--finalize-wait", 1, ending(mpi), "late")
    assert profile.attrs["writer"] == "collective"


@pytest.mark.parametrize(
    ("habit", "writer"), [("awaits-exit", "merge"), ("farewell", "collective")]
)
def test_where_mpi_lets_a_rank_go_at_once_the_wait_is_short(ending, habit, writer):
    no_barrier = {"OMPI_MCA_async_mpi_finalize": "1"}
    assert launch("openmpi", ending("openmpi"), habit, env=no_barrier).attrs["writer"] == writer
