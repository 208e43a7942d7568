"""The arithmetic of the diagnosis, on constructed profiles. Their times are milliseconds."""

import importlib
import tracemalloc

import h5py
import numpy as np
import pytest
from pytest import approx

from support.constructed import MS, Job, write_large_job
from support.profile import ROOT

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
with_and_without_timeline = pytest.mark.parametrize("timeline", [True, False])


@pytest.fixture(scope="module")
def analysis(sp):
    return importlib.import_module("scope_profiler.analysis")


@pytest.fixture
def diagnose(sp, analysis):
    def diagnose_and_show(job, **options):
        """Every finding must also get through the command, as text and as JSON."""
        file = job.write(**options)
        command = importlib.import_module("scope_profiler.cli")
        assert command.main(["inspect", file]) == command.main(["inspect", "--json", file]) == 0
        return analysis.diagnose(sp.read_h5(file))

    return diagnose_and_show


def brief(diagnosis):
    """Each finding's kind, region, ranks and cost in milliseconds."""
    return [
        (f.kind, f.region, f.ranks, f.seconds and approx(f.seconds * 1e3, rel=1e-5))
        for f in diagnosis.findings
    ]


def only(rank, milliseconds, others=0, size=4):
    return [milliseconds if other == rank else others for other in range(size)]


def solver(job, precond, steps=10, matvec=20, dot="dot"):
    with job.region("solve"):
        for _ in range(steps):
            job.work("matvec", matvec)
            job.work("precond", precond)
            with job.region(dot) if dot else job.region("", []):
                job.work(None, 1)
                job.collective()
    return job


@with_and_without_timeline
def test_waiting_is_charged_once_to_the_rank_and_region_that_caused_it(diagnose, timeline):
    diagnosis = diagnose(solver(Job(4), only(2, 40, 10)), timeline=timeline)
    assert brief(diagnosis) == [("imbalance", "precond", [2], 400 - 175)]
    (finding,) = diagnosis.findings
    assert finding.message == "rank 2 spends 400 ms in precond, 4.0 times the others' 100 ms"
    assert finding.evidence == ["Ranks 0-1,3 wait up to 300 ms longer in MPI_Allreduce under dot."]
    assert finding.values == approx({"culprit_seconds": 0.4, "others_seconds": 0.1})


def test_efficiencies_of_the_run_and_by_region(diagnose):
    job = solver(Job(4, start=[0, 5, 9, 2], startup=[500, 495, 491, 498]), only(2, 40, 10))
    with job.region("output", [0, 1]):
        job.work(None, [30, 10, 0, 0])
        job.send(0, 1, cost=20)
    diagnosis = diagnose(job)
    found = {
        row.region: (row.ranks, row.seconds, row.parallel, row.load_balance, row.communication)
        for row in [diagnosis.efficiency, *diagnosis.region_efficiencies]
    }
    # The useful times are 340, 320, 610 and 310 ms, in a run of 660 ms.
    assert found[None] == approx((4, 0.66, 395 / 660, 395 / 610, 610 / 660))
    assert found["solve"] == approx((4, 0.61, 385 / 610, 385 / 610, 1))
    assert found["precond"] == approx((4, 0.4, 175 / 400, 175 / 400, 1))
    assert found["dot"] == approx((4, 0.31, 10 / 310, 1, 10 / 310))
    assert found["output"] == approx((2, 0.05, 20 / 50, 20 / 30, 30 / 50))
    assert list(found) == [None, "solve", "precond", "dot", "matvec", "output"]
    assert diagnosis.mpi_share == approx((900 + 20 + 40) / (660 + 660 + 610 + 610))


def test_a_recursion_counts_once_in_its_efficiency(diagnose):
    job = Job(2)
    with job.region("descend"), job.region("descend"):
        job.work(None, [100, 50])
        job.collective()
    (row,) = diagnose(job).region_efficiencies
    assert (row.seconds, row.parallel) == approx((0.1, 0.75))


@pytest.mark.parametrize("dot", ["allreduce", "dot", None])
@pytest.mark.parametrize("size", [2, 4])
def test_without_mpi_calls_the_region_that_waits_is_not_blamed(diagnose, size, dot):
    diagnosis = diagnose(solver(Job(size, records_mpi=False), only(1, 40, 10, size), dot=dot))
    assert brief(diagnosis) == [("imbalance", "precond", [1], 300 * (1 - 1 / size))]
    assert diagnosis.mpi_share is diagnosis.efficiency.parallel is None


@pytest.mark.parametrize("records_mpi", [True, False])
def test_ranks_that_never_communicate_are_compared(diagnose, records_mpi):
    job = Job(4, records_mpi=records_mpi)
    job.collective()
    job.work("sweep", [100, 100, 300, 300])
    assert brief(diagnose(job)) == [("imbalance", "sweep", [2, 3], 100)]


@with_and_without_timeline
def test_a_program_without_regions(diagnose, timeline):
    job = Job(4, startup=900)
    for _ in range(10):
        job.work(None, only(3, 40, 10))
        job.collective()
    assert brief(diagnose(job, timeline=timeline)) == [("imbalance", ROOT, [3], 225)]


@with_and_without_timeline
def test_each_phase_has_its_own_culprit(diagnose, timeline):
    job = Job(4)
    for _ in range(10):
        for rank in range(4):
            with job.region(f"phase {rank}"):
                job.work(f"work {rank}", only(rank, 30 + rank, 10))
                job.collective()
    assert brief(diagnose(job, timeline=timeline)) == [
        ("imbalance", f"work {rank}", [rank], (200 + 10 * rank) * 0.75) for rank in (3, 2, 1, 0)
    ]


def test_many_small_excesses_are_charged_to_the_region_around_them(diagnose):
    job = Job(4)
    for _ in range(5):
        job.work("matvec", 50)
        with job.region("multigrid"):
            for level in range(20):
                job.work(f"level {level}", only(1, 2, 1))
        job.collective()
    assert brief(diagnose(job, timeline=False)) == [("imbalance", "multigrid", [1], 75)]


@with_and_without_timeline
def test_a_late_sender(diagnose, timeline):
    job = Job(4)
    for _ in range(10):
        job.work("compute", 10)
        job.work("pack", only(1, 20))
        with job.region("exchange"):
            job.send(1, 0)
        job.collective()
    diagnosis = diagnose(job, timeline=timeline)
    assert brief(diagnosis) == [("late_sender", "pack", [1], 150)]
    assert "Rank 0 waits up to 200 ms longer for a late sender in MPI_Recv under exchange." in (
        diagnosis.findings[0].evidence
    )


def relay():
    """All ranks work equally long, but rank 0 does it before the message and the rest after it."""
    job = Job(5)
    for _ in range(10):
        job.work("update", only(0, 20, size=5))
        for rank in range(4):
            job.send(rank, rank + 1)
        job.work("update", only(0, 0, 20, size=5))
        job.collective()
    return job


def test_waiting_that_is_passed_on_is_charged_to_its_origin(diagnose):
    # Ranks 1 to 4 wait 200 ms each for the message, and rank 0 as long in the collective.
    (finding,) = diagnose(relay()).findings
    assert (finding.kind, finding.region, finding.ranks) == ("late_sender", "update", [0])
    assert finding.seconds == approx(0.2)


def test_a_late_receiver(diagnose):
    job = Job(2)
    for _ in range(10):
        job.work("update", [0, 30])
        job.send(0, 1, synchronous=True)
        job.work("write", [30, 0])
        job.collective()
    assert sorted(brief(diagnose(job))) == [
        ("collective_wait", "write", [0], 150),
        ("late_receiver", "update", [1], 150),
    ]


def test_ranks_that_take_turns_are_late_senders(diagnose):
    job = Job(2)
    for step in range(100):
        job.work("turn", only(step % 2, 5, size=2))
        job.send(step % 2, 1 - step % 2)
    assert brief(diagnose(job)) == [("late_sender", "turn", [0, 1], 250)]


def by_turns(meet, steps=12, **options):
    job = Job(4, **options)
    for step in range(steps):
        job.work("refine", only(step % 4, 40, 10))
        job.work("smooth", 5)
        meet(job)
    return job


def test_a_delay_that_moves_from_rank_to_rank_needs_the_timeline(diagnose):
    diagnosis = diagnose(by_turns(Job.collective))
    assert brief(diagnosis) == [("collective_wait", "refine", [0, 1, 2, 3], 12 * 30 * 3 / 4)]
    diagnosis = diagnose(by_turns(Job.collective), timeline=False)
    assert diagnosis.findings == []
    assert "the profile has no timeline" in diagnosis.notes[0]
    assert diagnosis.notes[1].startswith("50% of the run is MPI time that no finding explains")


def test_a_call_that_waits_for_several_senders_counts_once(diagnose):
    job = Job(3)
    for step in range(12):
        job.work("refine", np.roll([40, 25, 10], step))
        job.halo()
    assert brief(diagnose(job)) == [("late_sender", "refine", [0, 1, 2], 12 * (15 + 30) / 3)]


def test_members_of_a_broadcast_wait_for_its_root_and_not_for_the_last(diagnose):
    job = Job(4)
    for _ in range(10):
        job.work("step", [20, 0, 0, 30])
        job.collective("MPI_Bcast", root=0)
        job.work("step", [10, 30, 30, 0])
        job.collective()
    # Ranks 1 and 2 wait 200 ms each, and then make ranks 0 and 3 wait as long.
    (finding,) = diagnose(job).findings
    assert finding.ranks[0] == 0 and 3 not in finding.ranks and finding.seconds == approx(0.2)


@pytest.mark.parametrize("meet", [Job.collective, Job.halo])
def test_reading_in_pieces_and_sampling_keep_the_result(diagnose, analysis, monkeypatch, meet):
    (whole,) = diagnose(by_turns(meet, 400)).findings
    monkeypatch.setattr(analysis.waits, "SLAB_ROWS", 211)
    monkeypatch.setattr("scope_profiler._reader.stream._CHUNK_ROWS", 97)
    (pieced,) = diagnose(by_turns(meet, 400)).findings
    assert (pieced.kind, pieced.region, pieced.ranks) == (whole.kind, "refine", [0, 1, 2, 3])
    assert pieced.seconds == approx(whole.seconds, rel=0.01)
    monkeypatch.setattr(analysis.waits, "MOST_WAITS", 300)
    (sampled,) = diagnose(by_turns(meet, 400)).findings
    assert sampled.seconds == approx(whole.seconds, rel=0.15)


def test_memory_does_not_grow_with_the_messages(sp, analysis, monkeypatch):
    monkeypatch.setattr(analysis.waits, "SLAB_ROWS", 1 << 15)
    monkeypatch.setattr(analysis.waits, "MOST_WAITS", 1 << 13)
    monkeypatch.setattr("scope_profiler._reader.stream._CHUNK_ROWS", 1 << 14)
    peaks = []
    for steps in (1024, 8192):
        results = sp.read_h5(write_large_job(f"{steps}.h5", 64, steps))
        tracemalloc.start()
        (finding,) = analysis.diagnose(results).findings
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert finding.seconds == approx(steps * 0.003 * 63 / 64, rel=0.05)
    assert peaks[1] < 1.5 * peaks[0]


def test_a_large_timeline_is_read_only_when_asked(sp, analysis, monkeypatch):
    results = sp.read_h5(by_turns(Job.collective).write())
    assert analysis.diagnose(results, timeline=False).findings == []
    monkeypatch.setattr(analysis.diagnosis, "TIMELINE_LIMIT", 100)
    assert "has 196 rows, and is read only with --timeline" in analysis.diagnose(results).notes[0]
    assert len(analysis.diagnose(results, timeline=True).findings) == 1


def test_waits_within_the_clocks_error_or_on_unaligned_clocks_are_not_traced(diagnose):
    assert diagnose(by_turns(Job.collective, clock_error_ns=20 * MS)).findings == []
    job = by_turns(Job.collective, host=["a", "a", "b", "b"])
    job.metadata["clock_alignment"] = "wall"
    diagnosis = diagnose(job)
    assert diagnosis.findings == [] and "clocks were not aligned" in diagnosis.notes[0]


def balanced(job, **options):
    return solver(job, 10, **options)


def imports_after_init():
    job = Job(4, startup=300)
    job.work(None, [200, 900, 250, 210])
    return balanced(job)


def output_at_the_end():
    job = balanced(Job(4))
    job.work(None, only(0, 400))
    return job


def one_hiccup():
    job = balanced(Job(4))
    solver(job, only(1, 150, 10), steps=1)
    return job


def division_of_labour(records_mpi):
    job = Job(2, records_mpi=records_mpi)
    for _ in range(10):
        job.work("ocean", [30, 0])
        job.work("atmosphere", [0, 30])
        job.send(0, 1, cost=10)
        job.collective()
    return job


def compensating():
    job = Job(2)
    for _ in range(10):
        job.work("particles", [30, 10])
        job.work("fields", [10, 30])
        job.collective()
    return job


def polling():
    job = Job(2)
    job.work("compute", [100, 100])
    with job.region("progress", [1]):
        for _ in range(8000):
            job.work(None, [0, 0.004])
            job.work("MPI_Test", [0, 0.001])
    job.work("MPI_File_write", [40, 0])
    return job


HEALTHY = {
    "balanced": lambda: balanced(Job(4)),
    "one rank": lambda: balanced(Job(1)),
    "no regions at all": lambda: Job(3),
    "very short": lambda: solver(Job(4), only(2, 0.4, 0.1), matvec=0.1),
    "slightly uneven": lambda: solver(Job(4), [100, 104, 110, 97]),
    "slightly uneven without MPI calls": lambda: solver(
        Job(4, records_mpi=False), [100, 104, 110, 97]
    ),
    "mildly uneven for a moment": lambda: solver(Job(4), only(2, 52, 40), matvec=0),
    "uneven but unimportant": lambda: solver(Job(4), only(2, 40, 10), matvec=500),
    "late start": lambda: balanced(Job(4, start=[0, 0, 5000, 0], startup=[5300, 5300, 300, 5300])),
    "late session": lambda: balanced(Job(4, start=[0, 300, 700, 0])),
    "late session without MPI calls": lambda: balanced(
        Job(4, start=[0, 300, 700, 0], records_mpi=False)
    ),
    "imports after MPI_Init": imports_after_init,
    "output at the end": output_at_the_end,
    "one hiccup": one_hiccup,
    "division of labour": lambda: division_of_labour(True),
    "division of labour without MPI calls": lambda: division_of_labour(False),
    "compensating regions": compensating,
    "polling": polling,
    "unbound": lambda: balanced(Job(4, cpus="0-63")),
    "one rank on two sockets": lambda: balanced(Job(1, cpus="0-63", numa_nodes=2), steps=50),
    "like CPUs on other nodes": lambda: balanced(Job(2, cpus="0", host=["a", "b"])),
}


@with_and_without_timeline
@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_run_has_no_findings(diagnose, name, timeline):
    assert brief(diagnose(HEALTHY[name](), timeline=timeline)) == []


def test_a_mild_imbalance_that_lasts_is_a_finding(diagnose):
    job = solver(Job(4), only(2, 52, 40), matvec=0, steps=50)
    assert brief(diagnose(job)) == [("imbalance", "precond", [2], 450)]


def test_a_long_single_delay_is_a_finding(diagnose):
    job = Job(4)
    job.work(None, only(0, 8000))
    assert brief(diagnose(balanced(job))) == [("imbalance", ROOT, [0], 6000)]


def test_start_up_skew_does_not_hide_an_imbalance(diagnose):
    job = Job(4)
    job.work(None, only(0, 600))
    assert brief(diagnose(solver(job, only(2, 40, 10)))) == [("imbalance", "precond", [2], 225)]


def slowed(job, factors):
    factors = np.array(factors)
    return solver(job, 10 * factors, matvec=20 * factors)


def test_a_descheduled_rank(diagnose):
    job = slowed(Job(4, cpu_wait_ns=np.array(only(1, 305 * MS))), only(1, 2, 1))
    assert brief(diagnose(job)) == [("descheduled", "matvec", [1], 225)]
    job = Job(4, cpu_wait_ns=np.array(only(1, 305 * MS)))
    mostly_in_precond = solver(job, only(1, 35, 10), matvec=only(1, 25, 20))
    assert brief(diagnose(mostly_in_precond)) == [("descheduled", "precond", [1], 225)]


@pytest.mark.parametrize(
    ("cpu", "switches", "kind", "words"),
    [
        (0.1, "INVOLUNTARY_SWITCHES", "descheduled", "computes no longer"),
        (0.1, "VOLUNTARY_SWITCHES", "imbalance", "100 ms of CPU time there: it mostly sleeps"),
        (0.4, "INVOLUNTARY_SWITCHES", "imbalance", "400 ms of CPU time there: it computes"),
    ],
)
def test_the_cpu_time_of_a_region_tells_the_cause(diagnose, cpu, switches, kind, words):
    job = solver(Job(4, cpu_wait_ns=-1), only(2, 40, 10))
    counts = dict.fromkeys(("SYSTEM_TIME", "VOLUNTARY_SWITCHES", "INVOLUNTARY_SWITCHES"), [0] * 4)
    job.count(("solve", "precond"), USER_TIME=only(2, cpu, 0.1), **counts | {switches: only(2, 50)})
    diagnosis = diagnose(job)
    assert brief(diagnosis) == [(kind, "precond", [2], 225)]
    assert words in " ".join(diagnosis.findings[0].evidence)


def test_a_slow_node_is_slow_in_every_region(diagnose):
    hosts = ["a", "a", "b", "b", "c", "c"]
    diagnosis = diagnose(slowed(Job(6, host=hosts), [1, 1, 1.5, 1.5, 1, 1]))
    assert brief(diagnosis) == [("slow_node", "matvec", [2, 3], 100)]
    assert diagnosis.findings[0].values["hosts"] == ["b"]
    job = solver(Job(6, host=hosts), [10, 10, 25, 25, 10, 10])
    assert brief(diagnose(job)) == [("imbalance", "precond", [2, 3], 100)]


@pytest.mark.parametrize("cpu_wait_ns", [np.array([305, 305, 0, 0]) * MS, -1])
def test_ranks_on_one_core_are_not_also_an_imbalance(diagnose, cpu_wait_ns):
    job = Job(4, cpus=["5", "5", "6", "7"], cpu_wait_ns=cpu_wait_ns)
    diagnosis = diagnose(slowed(job, [2, 2, 1, 1]))
    assert brief(diagnosis) == [("shared_cpus", "matvec", [0, 1], 305)]
    assert diagnosis.findings[0].message == "ranks 0-1 share CPU 5 of n1"


def test_an_oversubscribed_node_is_a_note_that_hides_only_small_differences(diagnose):
    def crowded(precond, cpu_wait=(300,)):
        job = Job(4, cpus="0-1", node_cpus=2, cpu_wait_ns=np.array(cpu_wait) * MS)
        return diagnose(solver(job, precond, matvec=40))

    assert brief(crowded([20, 20, 60, 20])) == [("imbalance", "precond", [2], 300)]
    assert crowded([20, 22, 35, 20]).findings == crowded([5, 5, 11, 5]).findings == []
    has_more_cpu_time = crowded([20, 20, 30, 20], only(2, 250, 350))
    assert brief(has_more_cpu_time) == [("imbalance", "precond", [2], 75)]
    assert crowded(20).notes[0].startswith("Oversubscribed: n1, where 4 ranks share 2 CPUs.")


def test_contention_among_all_ranks_is_a_note(diagnose):
    diagnosis = diagnose(solver(Job(2, cpu_wait_ns=200 * MS), [20, 32]))
    assert diagnosis.findings == []
    assert diagnosis.notes[0].startswith("Something else used the CPUs of ranks 0-1.")


@pytest.mark.parametrize(("threads", "is_finding"), [("4,2", True), ("2", False), ("x", False)])
def test_more_threads_than_cpus(diagnose, threads, is_finding):
    job = balanced(Job(2, cpus=["0-1", "2-3"], cpu_wait_ns=200 * MS))
    job.metadata["omp_num_threads"] = threads
    assert brief(diagnose(job)) == [("too_many_threads", "matvec", [0, 1], 200)] * is_finding


def test_ranks_that_span_numa_nodes_come_last_with_no_cost(diagnose):
    job = solver(Job(4, cpus="0-63", numa_nodes=2), only(2, 40, 10), steps=20)
    assert brief(diagnose(job)) == [
        ("imbalance", "precond", [2], 450),
        ("numa_span", None, [0, 1, 2, 3], None),
    ]


def chatter(size, precond=0):
    job = Job(2)
    for _ in range(4):
        job.work("compute", 10)
        job.work("precond", [0, precond])
        with job.region("exchange"):
            for _ in range(1000):
                job.send(1, 0, size, cost=0.005)
    return job


def test_tiny_messages(diagnose):
    diagnosis = diagnose(chatter(8))
    assert brief(diagnosis) == [("tiny_messages", "exchange", [1], 20)]
    assert "sends 4,000 messages of 8 bytes on average in exchange" in diagnosis.findings[0].message
    assert diagnose(chatter(4096)).findings == []


def test_tiny_messages_do_not_count_the_wait_for_a_late_rank(diagnose):
    assert brief(diagnose(chatter(8, precond=30))) == [
        ("late_sender", "precond", [1], 60),
        ("tiny_messages", "exchange", [1], 20),
    ]


@pytest.mark.parametrize(("nanoseconds", "is_finding"), [(300, True), (3000, False)])
def test_regions_too_short_to_measure(diagnose, nanoseconds, is_finding):
    job = Job(1)
    job.metadata["event_cost_ns"] = 200.0
    for _ in range(10_000):
        job.work("cell", nanoseconds / MS)
    assert brief(diagnose(job)) == [("short_regions", "cell", [0], 2)] * is_finding


@with_and_without_timeline
def test_a_dead_job_names_the_rank_outside_mpi_and_keeps_its_imbalance(diagnose, timeline):
    job = Job(4, cpu_time_ns=-1, cpu_wait_ns=-1)
    with job.region("main"):
        pass
    for rank in range(4):
        job.begin("main", rank)
    solver(job, only(2, 40, 10))
    for rank in range(4):
        job.begin("checkpoint" if rank == 3 else "MPI_Barrier", rank)
    diagnosis = diagnose(job, dead=range(4), timeline=timeline)
    assert brief(diagnosis) == [
        ("dead_ranks", "checkpoint", [3], 610),
        ("imbalance", "precond", [2], 225),
    ]
    assert diagnosis.findings[0].values == {"unfinished_ranks": [0, 1, 2, 3]}
    assert diagnosis.region_efficiencies[0].seconds == approx(0.61)


def test_a_rank_that_exited_with_an_error_is_the_suspect(diagnose):
    job = Job(3, exit_status=[-1, -1, 3])
    job.work("sweep", 100)
    for rank, region in enumerate(["output", "sweep", "sweep"]):
        job.begin(region, rank)
    assert brief(diagnose(job, dead=range(3))) == [("dead_ranks", "sweep", [2], 100)]


def test_survivors_are_not_blamed_for_outliving_a_rank(diagnose):
    job = Job(3)
    job.work("sweep", [900, 100, 900])
    assert brief(diagnose(job, dead=[1])) == [("dead_ranks", ROOT, [1], 900)]


def test_missing_ranks_and_dropped_data(diagnose):
    job = Job(3, status=["finished", "finished", "missing"], dropped_events=[0, 700, 0])
    job.work("sweep", [100, 100, 0])
    assert brief(diagnose(job)) == [
        ("dropped_data", None, [1], 0),
        ("missing_ranks", None, [2], None),
    ]


@pytest.mark.parametrize("cause", ["charge_scatter", "precond"])
@pytest.mark.parametrize(("dot", "work"), [("dot", 0), ("dot", 60), ("allreduce", 0), (None, 0)])
def test_without_mpi_calls_a_slow_minority_is_the_cause_whatever_the_names(
    diagnose, cause, dot, work
):
    job = Job(4, records_mpi=False)
    for _ in range(10):
        job.work(cause, only(2, 40, 10))
        with job.region(dot) if dot else job.region("", []):
            job.work(None, work)
            job.collective()
    assert brief(diagnose(job)) == [("imbalance", cause, [2], 225)]


def napping(around, **options):
    """Rank 2 works 40 ms and the rest 10, who then poll every 2 ms until it is done."""
    job = Job(4, **options)
    for _ in range(10):
        job.work("precond", only(2, 40, 10))
        with job.region(around) if around else job.region("", []):
            job.work("MPI_Iallreduce", 0.01)
            job.work("MPI_Test", 0.01)
            for _ in range(15):
                job.work(None, only(2, 0, 1.99))
                job.work("MPI_Test", only(2, 0, 0.01))
    return job


@pytest.mark.parametrize("around", ["dot", None])
def test_sleep_between_polls_is_waiting(diagnose, around):
    diagnosis = diagnose(napping(around, main_cpu_ns=np.array(only(2, 400, 100)) * MS))
    assert brief(diagnosis) == [("imbalance", "precond", [2], 225)]
    site = "MPI_Test under dot" if around else "MPI_Test"
    assert diagnosis.findings[0].evidence == [f"Ranks 0-1,3 wait up to 300 ms longer in {site}."]
    assert diagnosis.mpi_share == approx(225.2 / 400.2)


def test_computing_between_polls_is_work(diagnose):
    diagnosis = diagnose(napping("dot"))
    assert diagnosis.findings == [] and diagnosis.mpi_share == approx((0.2 + 1.125) / 400.2)


@pytest.mark.parametrize("latency", [0, 7])
def test_a_token_that_waits_for_work_is_no_tiny_message(diagnose, latency):
    job = Job(2)
    for step in range(1040):
        job.work("sweep", only(step % 2, 2, size=2))
        job.send(step % 2, 1 - step % 2, 8, cost=latency)
    assert brief(diagnose(job)) == [("late_sender", "sweep", [0, 1], 1040)]


def test_a_rank_that_only_answers_is_not_charged_its_waiting_as_tiny_messages(diagnose):
    job = Job(2)
    for _ in range(600):
        job.work("sweep", [0, 0.5])
        job.send(1, 0, 8, cost=0.001)
        job.send(0, 1, 8, cost=0.001)
    assert brief(diagnose(job)) == [("late_sender", "sweep", [1], 150)]


@pytest.mark.parametrize(("each", "cost"), [(0.01, 20), (0.2, 100)])
def test_tiny_collectives_cost_no_more_than_a_message_can(diagnose, each, cost):
    job = Job(2)
    job.work("compute", 10)
    with job.region("dots"):
        for _ in range(2000):
            job.collective(cost=each)
    diagnosis = diagnose(job)
    assert brief(diagnosis) == [("tiny_messages", "dots", [0, 1], cost)]
    assert diagnosis.findings[0].message == (
        "ranks 0-1 take part in 2,000 collectives of 8 bytes on average in dots"
    )


def farm(task, **options):
    job = Job(4, **options)
    for _ in range(10):
        job.work("task", task)
        for worker in (1, 2, 3):
            job.send(worker, 0)
    job.collective()
    return job


def pool():
    """The manager's main thread sleeps outside all regions, and the workers poll for tasks."""
    job = Job(4, main_cpu_ns=np.array(only(0, 20, 500)) * MS)
    for _ in range(10):
        job.work("task", only(0, 0, 30))
        job.work(None, only(0, 50))
        job.work("MPI_Test", only(0, 0, 20))
    return job


@with_and_without_timeline
@pytest.mark.parametrize(
    "make",
    [
        lambda: farm(only(0, 0, 20)),
        lambda: farm(only(0, 0, 20), records_mpi=False),
        lambda: solver(Job(4), only(0, 2, 20), matvec=0),
        pool,
    ],
)
def test_a_manager_is_no_imbalance(diagnose, make, timeline):
    diagnosis = diagnose(make(), timeline=timeline)
    assert diagnosis.findings == []
    assert diagnosis.notes[0].startswith(
        "Rank 0 has little of the work, and is taken for a manager"
    )


@with_and_without_timeline
def test_a_slow_worker_is_compared_with_the_other_workers(diagnose, timeline):
    diagnosis = diagnose(farm([1, 20, 50, 20]), timeline=timeline)
    assert brief(diagnosis) == [("imbalance", "task", [2], 200)]
    assert diagnosis.findings[0].values["others_seconds"] == approx(0.2)


def test_ranks_that_never_enter_a_region_are_not_its_others(diagnose):
    job = Job(4)
    for _ in range(10):
        job.work("ocean", [20, 20, 0, 0])
        job.work("atmosphere", [0, 0, 20, 40])
        job.collective()
    diagnosis = diagnose(job)
    assert brief(diagnosis) == [("imbalance", "atmosphere", [3], 150)]
    (finding,) = diagnosis.findings
    assert finding.message == "rank 3 spends 400 ms in atmosphere, 2.0 times the others' 200 ms"
    assert finding.evidence == ["Ranks 0-2 wait up to 200 ms longer in MPI_Allreduce."]


def test_contention_does_not_excuse_the_rank_that_it_hits_least(diagnose):
    waited = np.array(only(2, 250, 400)) * MS
    job = Job(4, cpus="0-1", node_cpus=2, cpu_wait_ns=waited, main_cpu_ns=30 * MS)
    assert brief(diagnose(solver(job, only(2, 40, 20), matvec=10))) == [
        ("imbalance", "precond", [2], 150)
    ]


def test_threads_that_were_only_asked_for_are_not_said_to_run(diagnose):
    job = balanced(Job(2))
    job.metadata["omp_num_threads"] = "4"
    (finding,) = diagnose(job).findings
    assert finding.message == (
        "rank 0 is set up for 4 threads on CPU 0 of n1, and 1 more rank is as crowded"
    )


def random_job(random):
    size = int(random.integers(2, 7))
    job = Job(size, records_mpi=random.random() < 0.8, startup=random.uniform(0, 50, size))
    steps = [
        lambda: job.work(random.choice(["a", "b", "wait", None]), random.choice([0, 5, 60], size)),
        lambda: job.send(*random.choice(size, 2, replace=False), synchronous=random.random() < 0.5),
        lambda: job.collective(ranks=np.sort(random.choice(size, 2, replace=False))),
        lambda: job.collective("MPI_Bcast", root=0),
        job.collective,
        job.halo,
    ]
    for _ in range(random.integers(1, 30)):
        with job.region(random.choice(["a", "c"])):
            for step in random.choice(steps, 3, p=[0.5, *[0.1] * 5]):
                step()
    job.collective()
    return job


def test_findings_never_cost_more_than_the_ranks_waited(diagnose):
    found = 0
    for seed in range(25):
        diagnosis = diagnose(random_job(np.random.default_rng(seed)))
        costs = [finding.seconds for finding in diagnosis.findings]
        assert costs == sorted(costs, reverse=True)
        assert len({finding.region for finding in diagnosis.findings}) == len(costs)
        if diagnosis.mpi_share is not None:
            assert sum(costs) <= diagnosis.mpi_share * diagnosis.efficiency.seconds * 1.001
            found += len(costs)
    assert found > 20


@pytest.mark.parametrize(("table", "column"), [("messages", "lane"), ("events", "path")])
def test_a_damaged_timeline_is_reported(sp, analysis, table, column):
    with h5py.File(file := by_turns(Job.collective).write(), "r+") as h5:
        h5[table][column, 3] = 1000
    with pytest.raises(sp.CorruptProfileError, match=f"/{table} refers to a {column}"):
        analysis.diagnose(sp.read_h5(file))
