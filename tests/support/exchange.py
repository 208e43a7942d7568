"""What exchange.c, in any language, must give. Worked out by hand."""

from support.messages import check_balance, matrix, messages

OUTPUT = "6\n"


def messages_of(rank):
    left, right = (rank - 1) % 4, (rank + 1) % 4
    rows = [
        ("Comm_split", "Comm_split", "collective", -1, -1, 0),
        ("Send", "Send", "send", rank - 2, 7, 96)
        if rank >= 2
        else ("Recv", "Recv", "receive", rank + 2, 7, 96),
        ("Isend", "Isend", "send", right, 3, 40 * (rank + 1)),
        ("Irecv", "Waitall", "receive", left, 3, 40 * (left + 1)),
    ]
    rows += [("Sendrecv", "Sendrecv", "send", left, 9, 5)] * (rank > 0)
    rows += [("Sendrecv", "Sendrecv", "receive", right, 9, 5)] * (rank < 3)
    return [
        *rows,
        ("Allgather", "Allgather", "collective", -1, -1, 48),
        ("Bcast", "Bcast", "collective", 2 + rank % 2, -1, 12),
        ("Allreduce", "Allreduce", "collective", -1, -1, 48),
    ]


def check_exchange(profile):
    check_balance(profile.check())
    for rank in range(4):
        assert messages(profile, rank) == messages_of(rank)
        calls = {f"MPI_{name}" for row in messages_of(rank) for name in row[:2]} | {"MPI_Comm_free"}
        assert profile.region_calls(rank) == dict.fromkeys(calls | {"scope_profiler.session"}, 1)
    assert matrix(profile) == {
        **{(0, 1): (1, 40), (1, 2): (1, 80), (2, 3): (1, 120), (3, 0): (1, 160)},
        **{(2, 0): (1, 96), (3, 1): (1, 96), (1, 0): (1, 5), (2, 1): (1, 5), (3, 2): (1, 5)},
    }
    assert [tuple(row.values()) for row in profile.tables["message_sizes"]] == [
        (0, 32, 63, 1),
        *[(1, 4, 7, 1), (1, 64, 127, 1)],
        *[(2, 4, 7, 1), (2, 64, 127, 2)],
        *[(3, 4, 7, 1), (3, 64, 127, 1), (3, 128, 255, 1)],
    ]
    assert [tuple(row.values()) for row in profile.tables["communicators"]] == [
        (4, "MPI_COMM_WORLD", "0-3"),
        (2, "half", "2,0"),
        (2, "half", "3,1"),
    ]
    assert {row["tags"] for row in profile.tables["regions"][1:]} == {"mpi"}
