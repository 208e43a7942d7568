"""Rare uses of MPI in mpi/edges.c: each gives the right number, or a note on what is absent."""

import json
from pathlib import Path

import pytest

from support.harness import PREFIX, mpirun, run
from support.messages import check_balance, check_totals, matrix, messages, total
from support.mpich import MPICH, build_instrumented, mpiexec
from support.profile import Profile

on_both = pytest.mark.parametrize("mpi", ["openmpi", "mpich"])


@pytest.fixture
def launch(build):
    def run_it(mpi, *arguments, options=(), launched=True):
        if mpi == "mpich":
            start, prefix, program = mpiexec(2), MPICH, build_instrumented(build, "edges.c")
        else:
            start, prefix = mpirun(2), PREFIX
            program = build("mpi/programs/edges.c", compiler="mpicc")
        launcher = [prefix / "bin/scope-launch", "-q", "-o", "out.h5", *options] if launched else []
        Path("data").write_bytes(bytes(105))
        run(
            *start,
            *launcher,
            program,
            *arguments,
            env={"SCOPE_PROFILER_MPI_CALLS": 1} if not launched else None,
        )
        return Profile("out.h5").check()

    return run_it


def arrows():
    """How many sends the exported trace pairs with a receive."""
    run("scope-profiler", "export", "chrome-trace", "out.h5", "-o", "trace")
    (trace,) = Path("trace").iterdir()
    events = json.loads(trace.read_text())["traceEvents"]
    return sum(event["ph"] == "s" for event in events)


# Open MPI cancels no send.
@pytest.mark.parametrize("options", [[], ["--aggregation-mode"]])
def test_a_cancelled_send_has_no_message(launch, options):
    profile = launch("mpich", "cancelled", options=options)
    assert matrix(profile) == {(0, 0): (4001, 8001), (1, 1): (4001, 8001)}
    assert (total(profile, "sent_messages", 0), total(profile, "sent_bytes", 0)) == (4001, 8001)
    sizes = [(row["min_bytes"], row["messages"]) for row in profile.tables["message_sizes"]]
    assert sizes == 2 * [(1, 1), (2, 4000)]
    assert "cancelled" not in profile.notes()
    if not options:
        assert {row[0] for row in messages(check_balance(profile))} == {"Sendrecv"}


@on_both
def test_a_send_that_is_cancelled_too_late_keeps_its_message(launch, mpi):
    assert messages(check_balance(launch(mpi, "too_late")), 0) == [
        ("Isend", "Isend", "send", 0, 1, 5),
        ("Irecv", "Wait", "receive", 0, 1, 5),
    ]


def test_a_send_that_another_thread_sees_cancelled_has_a_note(launch):
    profile = launch("mpich", "cancelled_elsewhere", "threads")
    assert "a cancelled send still counts" in profile.notes()


@on_both
def test_freed_receives_have_their_messages(launch, mpi):
    profile = check_balance(launch(mpi, "freed"))
    received = sorted(row[3:] for row in messages(profile, 1) if row[2] == "receive")
    assert received == [(0, 7, size) for size in range(1, 22)]
    assert "1 of the receives had not completed" in profile.notes()
    assert arrows() == 21


@on_both
def test_a_freed_receive_that_fails_or_is_disconnected_does_no_harm(launch, mpi):
    profile = check_totals(launch(mpi, "freed_and_disconnected"))
    assert (0, 2, 3) in [row[3:] for row in messages(profile, 1) if row[2] == "receive"]


def test_nor_does_it_among_threads_where_mpich_would_report_the_failure(launch):
    profile = check_totals(launch("mpich", "freed_and_disconnected", "threads"))
    assert "2 of the receives had not completed" in profile.notes()


@on_both
def test_a_read_ends_with_its_file(launch, mpi):
    profile = check_totals(launch(mpi, "reads"))
    for rank, (plain, visible) in enumerate([((80, 105, 0, 40), 55), ((25, 105, 0, 30), 50)]):
        later = [visible - 10, visible - 20] if mpi == "mpich" else []
        expected = [*plain, 16, visible - 22, visible, *later, 80, 20]
        assert [row[5] for row in messages(profile, rank) if row[2] == "read"] == expected


@on_both
def test_an_ordered_read_past_the_end_has_a_note(launch, mpi):
    assert "has passed the end of its file" in launch(mpi, "ordered").notes()


def test_communicators_that_were_made_before_the_run(launch):
    profile = launch("openmpi", "made_earlier", launched=False)
    found = {}
    for row in profile.tables["messages"]:
        if row["tag"] > 0:
            found.setdefault((row["tag"], row["bytes"]), []).append(row["communicator"])
    assert found.pop((1, 1)) == found.pop((1, 2)) == [-1, -1]
    assert sorted(found.values()) == [[number, number] for number in range(4)]
    assert "some messages have no communicator" in profile.notes()
    assert arrows() == 4


def test_large_counts_in_a_library_that_is_loaded_late(build, launch):
    library = build_instrumented(build, "late_library.c", "-shared", "-fPIC")
    profile = check_balance(launch("mpich", "load_library", library))
    assert [row[0] for row in messages(profile)] == ["Send", "Ssend", "Recv", "Recv"]
    assert matrix(profile) == {(0, 1): (2, 5)}


def test_calls_that_are_not_recorded_have_notes(launch):
    notes = launch("mpich", "new_calls").notes()
    assert "calls of MPI_Isendrecv" in notes
    assert "some persistent requests have no messages" in notes


def test_a_program_without_mpi_init_has_a_note(launch):
    assert "has started MPI with MPI_Session_init" in launch("mpich", "without_init").notes()
