"""Reads the MPI tables of a support.profile.Profile."""

from collections import Counter, defaultdict

KINDS = ("send", "receive", "collective", "put", "get", "read", "write")
PREFIXES = ("sent", "received", "collective", "put", "get", "read", "written")


def messages(profile, rank=None, under=None):
    """Rows as (call, completing call, kind, peer, tag, bytes), of one rank and region if given."""
    return [
        (
            profile.paths[row["path"]][-1].removeprefix("MPI_"),
            profile.paths[row["end_path"]][-1].removeprefix("MPI_"),
            KINDS[row["kind"]],
            row["peer"],
            row["tag"],
            row["bytes"],
        )
        for row in profile.tables["messages"]
        if rank in (None, row["rank"]) and under in (None, *profile.paths[row["path"]])
    ]


def matrix(profile):
    return {
        (row["sender"], row["receiver"]): (row["messages"], row["bytes"])
        for row in profile.tables["message_matrix"]
    }


def total(profile, column, rank=None):
    return sum(row[column] for row in profile.tables["mpi_stats"] if rank in (None, row["rank"]))


def check_totals(profile):
    """Asserts that the rows, with those that were dropped, are what the totals count."""
    rows = Counter(row["rank"] for row in profile.tables["messages"])
    for rank, info in enumerate(profile.ranks):
        counted = sum(total(profile, f"{prefix}_messages", rank) for prefix in PREFIXES)
        assert info["message_count"] == rows[rank]
        assert rows[rank] + info["dropped_messages"] == counted
        listed = sum(profile.calls(rank).values()) - total(profile, "empty_polls", rank)
        assert info["event_count"] + info["dropped_events"] == listed
    return profile


def check_balance(profile):
    """Asserts that every send has its receive, and that all tables tell the same."""
    streams = {"send": defaultdict(list), "receive": defaultdict(list)}
    for row in sorted(profile.tables["messages"], key=lambda row: row["posted_ns"]):
        assert row["posted_ns"] <= row["start_ns"] <= row["end_ns"]
        if (kind := KINDS[row["kind"]]) in streams:
            ends = (row["rank"], row["peer"]) if kind == "send" else (row["peer"], row["rank"])
            streams[kind][(*ends, row["communicator"], row["tag"])].append(row["bytes"])
    assert streams["send"] == streams["receive"]
    pairs = defaultdict(list)
    for key, sizes in streams["send"].items():
        pairs[key[:2]] += sizes
    assert matrix(profile) == {pair: (len(sizes), sum(sizes)) for pair, sizes in pairs.items()}
    sent = sum(map(sum, pairs.values()))
    assert total(profile, "sent_bytes") == total(profile, "received_bytes") == sent
    return check_totals(profile)
