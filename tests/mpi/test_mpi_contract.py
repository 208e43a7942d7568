"""What the MPI standard promises a program still holds under the profiler: mpi/contract.c."""

import pytest

from support.harness import mpirun, run
from support.profile import ROOT, Profile


@pytest.fixture
def launch(build):
    program = build("mpi/programs/contract.c", compiler="mpicc", instrumented=False)

    def run_it(argument, *options):
        result = run(*mpirun(2), "scope-launch", "-q", "-o", "out.h5", *options, program, argument)
        assert result.stdout == "handlers kept\n"
        return Profile("out.h5").check()

    return run_it


def test_pcontrol_pauses_and_a_failed_write_is_not_fatal(launch):
    profile = launch("refused", "--mpi-pcontrol")
    assert profile.attrs["writer"] == "merge"
    assert profile.region_calls() == {ROOT: 2, "MPI_Barrier": 2}
    assert "the program paused recording" in profile.notes()


def test_a_rank_may_wait_for_what_another_sends_in_mpi_finalize(launch):
    profile = launch("server")
    assert profile.region_calls()["MPI_Recv"] == 1
    assert [rank["status"] for rank in profile.ranks] == 2 * ["finished"]
    assert profile.attrs["writer"] == "collective"


def test_the_wait_of_sessions_does_not_hurry_mpi_finalize(launch):
    profile = launch("late", "--wait", 0)
    assert profile.attrs["writer"] == "collective"
    assert "MPI_Finalize" not in profile.notes()


def test_pcontrol_is_ignored_unless_asked_for(launch):
    profile = launch("refused")
    assert profile.region_calls() == {ROOT: 2, "MPI_Barrier": 6}
    assert "paused" not in profile.notes()
