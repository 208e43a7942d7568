"""What a rank's part in the write costs as ranks are added, and the hints that tune it."""

from pathlib import Path

import numpy
import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run
from support.writing import OUTPUT, files, load, own_calls


@pytest.fixture(scope="module")
def counting(build):
    """mpirun's options for the preload scale_calls.c."""
    flags = ["-shared", "-fPIC"]
    preload = build("bench/programs/scale_calls.c", *flags, compiler="mpicc", instrumented=False)
    return ["-x", f"LD_PRELOAD={preload}"]


def opens(rank):
    lines = map(str.split, Path(f"opens-{rank}").read_text().splitlines())
    return [(how, dict(hint.split("=") for hint in hints)) for how, *hints in lines]


def tallies(ranks, steps, counting):
    """Each rank's MPI calls and their bytes, in a job where all are the profiler's."""
    run(*mpirun(ranks, *counting), "scope-launch", steps, "mpi", "call:a", "mpi-end")
    assert load().attrs["writer"] == "collective"
    found = []
    for log in (Path(f"calls-{rank}") for rank in range(ranks)):
        found.append(numpy.loadtxt(log, dtype=int, usecols=(1, 2)).sum(axis=0))
        log.unlink()
    return numpy.array(found)


def test_each_doubling_of_the_ranks_adds_the_same_to_the_busiest_but_rank_0(steps, counting):
    (calls_4, bytes_4), (calls_8, bytes_8), (calls_16, bytes_16) = (
        tallies(ranks, steps, counting)[1:].max(axis=0) for ranks in (4, 8, 16)
    )
    # HDF5 deals its few writes of metadata round the ranks.
    assert 0 < calls_16 - calls_8 <= calls_8 - calls_4 + 4
    assert 0 < bytes_16 - bytes_8 <= bytes_8 - bytes_4 + 8


def test_rank_0s_hints_reach_the_files_creation_and_every_ranks_open(steps, counting):
    too_long = "k" * 300
    hints = ["--mpi-io-hints", "striping_factor=4, cb_buffer_size = 65536"]
    hints += ["--mpi-io-hints", f"{too_long}=1"]
    program = [steps, "mpi", "own:9000", "mpi-end"]
    first = [*mpirun(1, *counting), "scope-launch", "-q", *hints, *program]
    result = run(*first, ":", "-n", 1, *counting, "scope-launch", *program)
    assert result.stderr == (
        f"scope-profiler: the MPI-IO hint {too_long} is too long for this MPI, and is left out\n"
    )
    given = {"cb_buffer_size": "65536", "striping_factor": "4", "stripe_width": "4"}
    assert opens(0) == [("creates", given), ("opens", given)]
    assert opens(1) == [("opens", given)]
    profile = load()
    assert own_calls(profile) == {0: 9000, 1: 18000}
    assert profile.metadata["option_mpi_io_hints"] == f"{hints[1]},{hints[3]}"
    assert files() == ["calls-0", "calls-1", "opens-0", "opens-1", OUTPUT]


def test_a_malformed_hint_is_refused_before_the_job_starts():
    env = {"SCOPE_PROFILER_MPI_IO_HINTS": "cb_nodes 4"}
    result = run("scope-launch", "touch", "started", env=env, status=2)
    assert "SCOPE_PROFILER_MPI_IO_HINTS must be KEY=VALUE" in result.stderr
    assert files() == []


def test_python_takes_hints_as_a_dict():
    script = """if True:
        import scope_profiler as sp
        with sp.session(mpi_io_hints={"cb_nodes": 2, "romio_cb_write": "enable"}):
            pass"""
    run(PYTHON, "-c", script, env={"PYTHONPATH": PYTHON_PACKAGE})
    assert load().metadata["option_mpi_io_hints"] == "cb_nodes=2,romio_cb_write=enable"
