"""One time axis for the job, with a clock that is 5 s ahead and gains 50 ppm on one node."""

import itertools
import time
from pathlib import Path

import numpy as np
import pytest

from support.harness import mpirun, run
from support.play import merged, statuses
from support.writing import load

ROUNDS = 60
LAUNCH = ["scope-launch", "-q", "-o", "out.h5"]
SEND, RECEIVE = 0, 1
SKEW_NS = 5e9
TRUTH_SLACK_NS = 10_000
COMPARISONS = slice(192, 256)  # in a journal's header


@pytest.fixture(scope="session")
def exchange(build):
    return build("regions/programs/exchange.c", compiler="mpicc")


@pytest.fixture
def skewed(cluster, build):
    """Runs ranks 0 and 1 on n1 and rank 2 on n2, with the bad clock on `host`."""
    preload = build("regions/programs/skewed_clock.c", "-shared", "-fPIC", instrumented=False)

    def srun(*command, host="n2", **options):
        skew = [f"SKEW_HOST={host}", f"SKEW_SINCE_NS={time.monotonic_ns()}"]
        tasks = ["--mpi=pmix", "-N2", "-n3"]
        return cluster.srun(*tasks, "env", f"LD_PRELOAD={preload}", *skew, *command, **options)

    return srun


def events(profile, rank, region):
    first = profile.ranks[rank]["first_event"]
    rows = profile.events[first : first + profile.ranks[rank]["event_count"]]
    paths = [index for index, path in enumerate(profile.paths) if path[-1] == region]
    return rows[np.isin(rows["path"], paths)]


def bounds(profile):
    return [rank["clock_error_ns"] for rank in profile.ranks]


def message_times(profile, rank, kind, peer, column):
    rows = profile.tables["messages"]
    wanted = (rank, kind, peer)
    return np.array([r[column] for r in rows if (r["rank"], r["kind"], r["peer"]) == wanted])


def shortest_flights(profile, rounds):
    """For each sender and receiver, the least time from a send's start to its receive's end."""
    flights = {}
    for sender, receiver in itertools.permutations(range(len(profile.ranks)), 2):
        starts = message_times(profile, sender, SEND, receiver, "start_ns")
        ends = message_times(profile, receiver, RECEIVE, sender, "end_ns")
        assert len(starts) == len(ends) == rounds
        flights[sender, receiver] = (ends - starts).min()
    # The comparisons' own messages are not among them.
    assert len(profile.tables["messages"]) == 2 * rounds * len(flights)
    return flights


def leads(profile, rank):
    """True instants, and how far the profile's time is ahead of the truth at each."""
    before, after = (
        np.loadtxt(f"truth-{rank}", dtype=np.int64).T - profile.metadata["start_time_ns"]
    )
    truth = (before + after) // 2
    sharp = after - before < TRUTH_SLACK_NS / 2
    return truth[sharp], (events(profile, rank, "mark")["start_ns"] - truth)[sharp]


def true_errors(profile, rank):
    """True instants, and how far the rank's time in the profile is ahead of rank 0's at each."""
    instants, lead = leads(profile, rank)
    return instants, lead - np.polyval(np.polyfit(*leads(profile, 0), 1), instants)


def assert_within_bounds(profile, rounds=ROUNDS):
    bound = bounds(profile)
    for (sender, receiver), flight in shortest_flights(profile, rounds).items():
        assert flight >= -(bound[sender] + bound[receiver]), "received before it was sent"
    for rank, stated in enumerate(bound):
        assert abs(true_errors(profile, rank)[1]).max() <= stated + bound[0] + TRUTH_SLACK_NS
    assert profile.metadata["clock_alignment"] == "mpi"
    # A bound comes from a round trip, which is shorter than the job however busy the machine is.
    assert 0 < min(bound) <= max(bound) < min(profile.metadata["wall_time_ns"], SKEW_NS / 2)


@pytest.mark.parametrize(("host", "clock"), [("n2", "auto"), ("n1", "monotonic")])
@pytest.mark.timing
def test_no_message_is_received_before_it_is_sent(skewed, exchange, host, clock):
    skewed(*LAUNCH, "--clock", clock, exchange, ROUNDS, "finalize", host=host)
    profile = load("out.h5")
    assert [rank["host"] for rank in profile.ranks] == ["n1", "n1", "n2"]
    assert profile.attrs["writer"] == "collective"
    assert_within_bounds(profile)
    assert bounds(profile)[1] < 10_000
    assert profile.notes() == ""


@pytest.mark.timing
def test_a_merge_corrects_drift_if_the_journals_hold_both_comparisons(skewed, exchange):
    skewed(*LAUNCH, exchange, ROUNDS, "finalize-kill", status=137)
    profile = merged("out.h5")
    assert (profile.attrs["writer"], statuses(profile)) == ("merge", ["unfinished"] * 3)
    assert_within_bounds(profile)
    assert "drift" not in profile.notes()


@pytest.mark.timing
def test_a_killed_job_has_its_offset_corrected_and_its_drift_in_the_bound(skewed, exchange):
    skewed(*LAUNCH, exchange, ROUNDS, "kill", status=137)
    profile = merged("out.h5")
    assert_within_bounds(profile)
    assert [row["rank"] for row in profile.tables["notes"] if "drift" in row["text"]] == [2]
    assert np.polyfit(*true_errors(profile, 2), 1)[0] == pytest.approx(50e-6, abs=5e-6)


@pytest.mark.timing
def test_without_the_comparisons_messages_arrive_seconds_early(skewed, exchange):
    began = time.monotonic_ns()
    skewed(*LAUNCH, exchange, 5, "kill", status=137)
    elapsed = time.monotonic_ns() - began
    for journal in Path("out.h5.journal").glob("*/rank-*/*.journal"):
        content = bytearray(journal.read_bytes())
        content[COMPARISONS] = bytes(len(content[COMPARISONS]))
        journal.write_bytes(content)
    profile = merged("out.h5")
    assert shortest_flights(profile, 5)[2, 0] == pytest.approx(-SKEW_NS, abs=elapsed / 5)
    with pytest.raises(AssertionError, match="received before it was sent"):
        assert_within_bounds(profile, 5)


@pytest.mark.timing
def test_a_run_without_the_launcher_compares_clocks_when_it_writes(skewed, exchange):
    skewed("SCOPE_PROFILER_MPI_CALLS=1", exchange, 10, "session")
    profile = load("out.h5")
    assert profile.attrs["writer"] == "collective"
    assert_within_bounds(profile, 10)


@pytest.mark.root
@pytest.mark.timing
def test_the_time_is_passed_on_among_seven_clocks(exchange):
    own_clock = 'exec unshare --time --monotonic "$((OMPI_COMM_WORLD_RANK * 1000))" --fork "$@"'
    run(*mpirun(7), "sh", "-c", own_clock, "sh", *LAUNCH, exchange, 5, "finalize")
    assert_within_bounds(load("out.h5"), 5)


def test_without_mpi_the_file_says_that_it_has_the_wall_clock(skewed, play):
    began = time.monotonic_ns()
    result = skewed("scope-launch", "-o", "out.h5", play, "calls:1:a")
    elapsed = time.monotonic_ns() - began
    profile = load("out.h5")
    assert (profile.metadata["clock_alignment"], bounds(profile)) == ("wall", [-1] * 3)
    assert "wall clocks" in profile.notes()
    assert "wall clocks" in " ".join(result.stderr.split())
    lead = profile.ranks[2]["start_ns"] - profile.ranks[0]["start_ns"]
    assert lead == pytest.approx(SKEW_NS, abs=elapsed)


def test_one_node_without_mpi_needs_no_note(play):
    started_ns = time.time_ns()
    run(*LAUNCH, play, "calls:1:a")
    profile = load("out.h5")
    assert (profile.metadata["clock_alignment"], profile.notes()) == ("wall", "")
    assert started_ns <= profile.metadata["start_time_ns"] <= time.time_ns()
