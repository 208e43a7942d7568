"""Messages in numbers: threads, polling, limits, and the ends of a job."""

import random
from pathlib import Path

import h5py
import pytest

from support.harness import mpirun, run
from support.messages import check_balance, check_totals, matrix, messages, total
from support.play import merged
from support.profile import ROOT, Profile
from support.writing import OUTPUT, load

ROUNDS = 10_000  # several windows
BYTES = ROUNDS // 100 * sum(range(100))
MATRIX = {(0, 1): (ROUNDS, BYTES), (1, 0): (ROUNDS, BYTES)}


@pytest.fixture(scope="module")
def program(build):
    return build("mpi/programs/traffic.c", compiler="mpicc")


@pytest.fixture
def launch(program):
    def launch(*options, mode="swap", count=ROUNDS, ranks=2, **keywords):
        launcher = ["scope-launch", "-q", "-o", OUTPUT, *options]
        return run(*mpirun(ranks), *launcher, program, mode, count, **keywords)

    return launch


def assert_exact_totals(profile):
    assert matrix(profile) == MATRIX
    assert total(profile, "sent_bytes") == total(profile, "received_bytes") == 2 * BYTES
    assert sum(row["messages"] for row in profile.tables["message_sizes"]) == 2 * ROUNDS
    assert profile.region_calls()["MPI_Waitall"] == 2 * ROUNDS


@pytest.mark.parametrize("options", [[], ["--compress"], ["--clock", "monotonic"]], ids=str)
def test_a_message_has_the_times_of_its_calls(launch, options):
    launch(*options)
    profile = check_balance(load())
    assert_exact_totals(profile)
    events = profile.events[: profile.ranks[0]["event_count"]]
    posts, waits = (
        events[events["path"] == profile.paths.index((ROOT, "work", name))].tolist()
        for name in ("MPI_Irecv", "MPI_Waitall")
    )
    rows = [row for row in profile.tables["messages"] if (row["rank"], row["kind"]) == (0, 1)]
    assert [(row["posted_ns"], row["start_ns"], row["end_ns"]) for row in rows] == [
        (post[0], wait[0], wait[0] + wait[1]) for post, wait in zip(posts, waits, strict=True)
    ]
    with h5py.File(OUTPUT) as h5:
        assert bool(h5["messages"].compression) == ("--compress" in options)
        assert h5py.check_enum_dtype(h5["messages"].dtype["kind"])["collective"] == 2


def test_threads(launch):
    launch(mode="threads", count=300)
    profile = check_balance(load())
    assert total(profile, "sent_messages") == 2 * (4 * 300 + 1)
    assert len(profile.tables["communicators"]) == 1 + 4 + 4
    assert messages(profile, 0)[-1] == ("Wait", "Wait", "receive", 1, 0, 4)


def test_polls_that_find_nothing_are_counted_and_have_no_event(launch):
    assert launch(mode="poll", count=5000).stderr == ""
    profile = check_balance(load())
    for rank, info in enumerate(profile.ranks):
        calls = profile.region_calls(rank)
        assert calls["MPI_Testall"] == calls["MPI_Iprobe"] == 5000 < calls["MPI_Test"]
        assert (info["event_count"], info["dropped_events"]) == (6, 0)


def test_aggregation_mode_keeps_the_totals(launch):
    launch("--aggregation-mode")
    profile = load()
    assert_exact_totals(profile)
    assert profile.tables["messages"] == []
    assert [info["dropped_messages"] for info in profile.ranks] == [0, 0]


@pytest.mark.parametrize("size", [1000, 700_000])
def test_max_size_covers_events_and_messages(launch, size):
    launch("--max-size", size)
    profile = check_totals(load())
    assert_exact_totals(profile)
    for info in profile.ranks:
        assert size - 20 < 20 * info["event_count"] + 64 * info["message_count"] <= size
        assert info["dropped_messages"] > 0 < info["message_count"]
    tags = [row[4] for row in messages(profile, 0) if row[2] == "send"]
    assert tags == list(range(len(tags)))


def test_messages_survive_sigkill(launch):
    assert launch(mode="kill", status=None).returncode != 0
    profile = check_balance(merged())
    assert_exact_totals(profile)
    assert profile.tables["communicators"] == [
        {"size": 2, "name": "MPI_COMM_WORLD", "ranks": "0-1"}
    ]


def test_damage_to_a_journal_spares_the_other_ranks_messages(launch):
    launch(mode="kill", count=500, status=None)
    (journal,) = Path().glob("*.journal/*/rank-1/*.journal")
    whole = journal.read_bytes()
    used = [at for at, byte in enumerate(whole) if byte and at >= 256]
    generator = random.Random(0)
    for _ in range(20):
        damaged = bytearray(whole)
        for at in generator.sample(used, 10):
            damaged[at] = generator.randrange(256)
        journal.write_bytes(damaged)
        Path(OUTPUT).unlink(missing_ok=True)
        run("scope-merge", "-q", "--keep", OUTPUT, status=None)
        profile = Profile(OUTPUT)
        assert len(messages(profile, 0)) == 2 * 500 + 1
        assert len(messages(profile, 1)) <= 2 * 500 + 1


def test_the_archive_has_the_totals_and_no_messages(launch, tmp_path):
    launch("--archive", "kept")
    profile = load(*(tmp_path / "kept").iterdir())
    assert_exact_totals(profile)
    assert profile.tables["messages"] == []


def test_communicators_past_the_limit(launch):
    result = launch(mode="communicators", count=66_000, ranks=1)
    assert result.stderr.count("no room for more communicators") == 1
    with h5py.File(OUTPUT) as h5:
        used = h5["messages"]["communicator"][1::2]
        assert len(h5["communicators"]) == 65_536
    assert used.tolist() == [*range(1, 65_536), *[-1] * (66_000 - 65_535)]


@pytest.mark.parametrize("asked", [False, True])
def test_counters_are_read_at_mpi_calls_only_if_asked(launch, asked):
    launch("--group", "OS", *["--mpi-counters"] * asked, count=100)
    profile = check_balance(load())
    assert profile.values("counter", 0, (ROOT, "work"))
    for kind in ("counter", "metric"):
        assert bool(profile.values(kind, 0, (ROOT, "work", "MPI_Isend"))) == asked


@pytest.mark.parametrize(("tag", "sends"), [("mpi", 200), ("other", 0)])
def test_the_tag_selects_them(launch, tag, sends):
    launch("--tag", tag, count=100)
    profile = check_balance(load())
    assert profile.calls().get((ROOT, "MPI_Isend"), 0) == total(profile, "sent_messages") == sends


def test_one_profiled_rank_among_others(program):
    work = [program, "swap", 100]
    run(*mpirun(1), *work, ":", "-n", 1, "scope-launch", "-q", "-o", OUTPUT, *work)
    assert matrix(load()) == {(1, 0): (100, sum(range(100)))}


def test_a_c_program_without_the_launcher(program):
    run(*mpirun(2), program, "own", ROUNDS, env={"SCOPE_PROFILER_MPI_CALLS": 1})
    assert_exact_totals(check_balance(load("own.h5")))
