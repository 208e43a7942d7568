"""Each family of MPI calls in mpi/families.c, against sums worked out by hand."""

import pytest

from support.harness import mpirun, run
from support.messages import check_totals, messages
from support.profile import Profile


@pytest.fixture(scope="module")
def profile(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("families")
    program = build("mpi/programs/families.c", compiler="mpicc")
    run(*mpirun(3), "scope-launch", "-o", "out.h5", program, cwd=folder)
    return check_totals(Profile(folder / "out.h5").check())


def test_every_way_to_complete_a_receive(profile):
    ends = [
        "Wait",
        "Waitany",
        "Waitsome",
        "Waitall",
        "Test",
        "Testany",
        "Testsome",
        "Testall",
        "Request_get_status",
    ]
    expected = []
    for tag, end in enumerate(ends, 1):
        expected += [("Ssend", "Ssend", "send", 1, tag, 4 * tag)]
        expected += [("Irecv", end, "receive", 2, tag, 4 * tag)]
    expected += 100 * [("Isend", "Isend", "send", 1, 10, 40)]
    expected += 100 * [("Irecv", "Waitall", "receive", 2, 10, 40)]
    assert messages(profile, 0, "completions") == expected


def test_persistent_matched_and_cancelled(profile):
    assert messages(profile, 0, "persistent_and_matched") == [
        *3
        * [("Startall", "Startall", "send", 1, 1, 4), ("Startall", "Waitall", "receive", 2, 1, 4)],
        ("Isend", "Isend", "send", 1, 2, 8),
        ("Mprobe", "Mprobe", "receive", 2, 2, 8),
        ("Issend", "Issend", "send", 1, 3, 12),
        ("Improbe", "Improbe", "receive", 2, 3, 12),
        ("Sendrecv_replace", "Sendrecv_replace", "send", 1, 4, 16),
        ("Sendrecv_replace", "Sendrecv_replace", "receive", 2, 4, 16),
    ]


def test_a_failed_call_has_no_message(profile):
    assert messages(profile, 0, "failures") == [
        ("Send", "Send", "send", 1, 2, 8),
        ("Send", "Send", "send", 1, 3, 8),
        ("Barrier", "Barrier", "collective", -1, -1, 0),
        ("Ssend", "Ssend", "send", 1, 1, 4),
        ("Irecv", "Wait", "receive", 2, 1, 4),
    ]
    assert profile.calls(0)["scope_profiler.session", "failures", "MPI_Send"] == 4


def received(profile, region):
    return [row for row in messages(profile, 0, region) if row[2] == "receive"]


def test_a_failure_takes_no_other_message_and_makes_none_up(profile):
    assert received(profile, "partial_failures") == [
        ("Sendrecv", "Sendrecv", "receive", 2, 9, 0),
        ("Irecv", "Testall", "receive", 2, 0, 4),
    ]


def test_a_request_that_ends_in_a_callback_has_its_message_at_the_call_around_it(profile):
    assert received(profile, "callbacks") == [
        ("Irecv", "Comm_free", "receive", 2, 1, 4),
        ("Start", "Comm_free", "receive", 2, 1, 4),
        ("Mprobe", "Mprobe", "receive", 2, 1, 4),
    ]


def both(name, root, size):
    return [
        (name, name, "collective", root, -1, size),
        (f"I{name.lower()}", "Wait", "collective", root, -1, size),
    ]


@pytest.mark.parametrize("rank", range(3))
def test_collectives(profile, rank):
    own = 4 * (rank + 1)
    sizes = {
        **{"Barrier": 0, "Bcast": 8, "Reduce": 12, "Allreduce": 16, "Scan": 20, "Exscan": 24},
        **{"Reduce_scatter": 24, "Reduce_scatter_block": 84},
        **{"Gather": 32, "Gatherv": own, "Scatter": 36, "Scatterv": own},
        **{"Allgather": 40, "Allgatherv": own},
        **{"Alltoall": 132, "Alltoallv": 3 * own, "Alltoallw": 1 + 2 * 2 + 3 * 4},
    }
    rooted = ("Bcast", "Reduce", "Gather", "Gatherv", "Scatter", "Scatterv")
    assert messages(profile, rank, "collectives") == [
        row for name, size in sizes.items() for row in both(name, 1 if name in rooted else -1, size)
    ]


@pytest.mark.parametrize(("rank", "neighbours"), [(0, 1), (1, 2)])
def test_neighbourhood_collectives(profile, rank, neighbours):
    assert messages(profile, rank, "neighbours") == [
        ("Cart_create", "Cart_create", "collective", -1, -1, 0),
        *both("Neighbor_allgather", -1, 4),
        *both("Neighbor_allgatherv", -1, 8),
        *both("Neighbor_alltoall", -1, 12 * neighbours),
        *both("Neighbor_alltoallw", -1, 4 * neighbours),
        (*2 * ["Dist_graph_create_adjacent"], "collective", -1, -1, 0),
        *both("Neighbor_alltoallv", -1, 8),
    ]


def test_all_members_agree_on_each_communicator(profile):
    found = {0: {}, 1: {}}
    for row in profile.tables["messages"]:
        if row["kind"] in found and "communicators" in profile.paths[row["path"]]:
            ends = (row["rank"], row["peer"]) if row["kind"] == 0 else (row["peer"], row["rank"])
            found[row["kind"]][row["tag"]] = (*ends, row["communicator"])
    assert found[0] == found[1]
    described = [tuple(row.values()) for row in profile.tables["communicators"]]
    assert {tag: (*ends, *described[on]) for tag, (*ends, on) in found[0].items()} == {
        1: (0, 1, 3, "first", "0-2"),
        2: (0, 1, 3, "second", "0-2"),
        3: (2, 0, 2, "ends", "2,0"),
        4: (1, 2, 2, "pair", "1-2"),
        5: (1, 2, 2, "pair again", "1-2"),
        6: (2, 1, 3, "merged", "2,1,0"),
        7: (0, 2, 3, "bridge", "0,2,1"),
    }
    broadcasts = [row[3:] for row in messages(profile, None, "communicators") if row[0] == "Bcast"]
    assert broadcasts == [(1, -1, 8), (1, -1, 8), (-1, -1, 0)]


def test_one_sided(profile):
    rows = [
        (call, kind, peer, size)
        for call, _, kind, peer, _, size in messages(profile, 0, "one_sided")
    ]
    assert rows == [
        *[(call, "collective", -1, 0) for call in ("Comm_split", "Win_allocate", "Win_fence")],
        *[("Put", "put", 1, 4), ("Get", "get", 1, 8), ("Accumulate", "put", 1, 12)],
        ("Win_fence", "collective", -1, 0),
        *[("Get_accumulate", "put", 1, 16), ("Get_accumulate", "get", 1, 16)],
        ("Fetch_and_op", "get", 1, 4),
        *[("Compare_and_swap", "put", 1, 4), ("Compare_and_swap", "get", 1, 4)],
        *[("Rput", "put", 1, 20), ("Rget", "get", 1, 24)],
    ]


def test_mpi_io_waits_for_files_and_other_calls_for_mpi(profile):
    categories = {row["name"]: row["category"] for row in profile.tables["regions"]}
    expected = {"MPI_File_open": "io", "MPI_File_read_at": "io", "MPI_Put": "mpi", "files": "work"}
    assert categories.items() >= expected.items()


def test_files_and_the_calls_inside_their_calls(profile):
    rows = [(call, kind, size) for call, _, kind, _, _, size in messages(profile, 1, "files")]
    assert rows == [
        ("File_open", "collective", 0),
        ("File_write_at_all", "write", 400),
        ("File_iwrite_at", "write", 8),
        ("File_write_at_all_begin", "write", 12),
        ("Barrier", "collective", 0),
        ("File_read_at", "read", 20),
        ("File_read_all", "read", 24),
        ("File_iread_at", "read", 28),
        ("File_read_at_all_end", "read", 32),
        ("File_read_ordered", "read", 36),
    ]
    assert not any(name.startswith("MPI_") for path in profile.paths for name in path[:-1])
