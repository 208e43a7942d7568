"""MPI calls through the Python reader."""

import shutil
from pathlib import Path

import h5py
import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, SOURCE, mpirun, run


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exchange")
    program = SOURCE / "tests/mpi/programs/exchange.py"
    run(*mpirun(4), "scope-launch", "-q", "-o", "out.h5", PYTHON, program, cwd=folder)
    return folder / "out.h5"


def test_messages_and_their_communicators(sp, file):
    results = sp.read_h5(file)
    rows = results.messages(rank=0)
    first, second = rows[rows["kind"] == "receive"][:2]
    assert first[["peer", "tag", "bytes"]].tolist() == (2, 7, 96)
    half = {"name": "half", "size": 2, "ranks": [2, 0]}
    assert results.communicators()[first["communicator"]] == half
    assert results.communicators()[second["communicator"]]["ranks"] == [0, 1, 2, 3]
    assert results.path_names(second["end_path"]) == ("scope_profiler.session", "MPI_Waitall")
    assert len(results.messages()) == 8 + 9 + 9 + 8
    with pytest.raises(KeyError, match="no rank 4"):
        results.messages(4)


def test_totals(sp, file):
    results = sp.read_h5(file)
    assert (len(results.message_matrix()), results.message_matrix()[3, 0]) == (9, (1, 160))
    assert results.message_sizes() == {(4, 7): 3, (32, 63): 1, (64, 127): 4, (128, 255): 1}
    assert results.message_sizes(0) == {(32, 63): 1}
    assert results["MPI_Isend"].traffic == {"sent_messages": 4, "sent_bytes": 400}
    assert results["scope_profiler.session"][1].traffic == {
        **{"sent_messages": 2, "sent_bytes": 85, "received_messages": 3, "received_bytes": 141},
        **{"collective_messages": 4, "collective_bytes": 108},
    }


def test_a_profile_without_these_tables(sp, file):
    with h5py.File(shutil.copy(file, "old.h5"), "r+") as h5:
        for name in ("messages", "mpi_stats", "message_matrix", "message_sizes", "communicators"):
            del h5[name]
    for results in (sp.read_h5("old.h5"), sp.ProfilingResults()):
        assert (len(results.messages()), results.communicators()) == (0, [])
        assert results.message_matrix() == results.message_sizes() == {}


CHECKPOINTS = """
from mpi4py.MPI import COMM_WORLD as world
import scope_profiler as sp

sp.setup(output=None, profile_mpi_calls=True)
with sp.region("first"):
    world.Sendrecv(b"ab", 1 - world.rank, 1, bytearray(2), 1 - world.rank, 1)
    request = world.Irecv(bytearray(5), tag=2)
sp.finalize(verbose=False)
with sp.region("second"):
    world.Send(b"abcde", 1 - world.rank, 2)
    request.Wait()
results = sp.finalize(verbose=False, return_results=True)
if results.is_root:
    rows = results.messages(0)
    assert [(*results.path_names(row["path"]), row["bytes"]) for row in rows] == [
        *2 * [("first", "MPI_Sendrecv", 2)], ("second", "MPI_Send", 5), ("second", "MPI_Wait", 5)
    ]
    assert rows["end_ns"][1] < rows["posted_ns"][3] < rows["start_ns"][2]
    names = {results.communicators()[on]["name"] for on in rows["communicator"]}
    assert names == {"MPI_COMM_WORLD"}
    print(results.message_matrix())

with sp.session(file_path="plain.h5", verbose=False):
    world.Barrier()
"""


def test_checkpoints_in_memory_and_a_later_session_that_does_not_ask(sp):
    Path("app.py").write_text(CHECKPOINTS)
    result = run(*mpirun(2), PYTHON, "app.py", env={"PYTHONPATH": PYTHON_PACKAGE})
    assert result.stdout == "{(0, 1): (2, 7), (1, 0): (2, 7)}\n"
    assert sp.read_h5("plain.h5").region_names == ["scope_profiler.session"]
