"""Findings on CPUs, nodes and threads, on constructed profiles. Times are milliseconds."""

import numpy as np
import pytest

from support.constructed import MS, Job
from support.constructed_jobs import balanced, brief, only, solver

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def slowed(job, factors):
    factors = np.array(factors)
    return solver(job, 10 * factors, matvec=20 * factors)


def test_a_descheduled_rank(diagnose):
    job = slowed(Job(4, cpu_wait_ns=np.array(only(1, 305 * MS))), only(1, 2, 1))
    assert brief(diagnose(job)) == [("descheduled", "matvec", [1], 225)]
    job = Job(4, cpu_wait_ns=np.array(only(1, 305 * MS)))
    mostly_in_precond = solver(job, only(1, 35, 10), matvec=only(1, 25, 20))
    assert brief(diagnose(mostly_in_precond)) == [("descheduled", "precond", [1], 225)]


def test_a_rank_with_next_to_no_cpu_is_not_said_to_have_more_work(diagnose):
    """Both compute 300 ms, rank 0 with a fifth of a CPU and rank 1 with a fortieth."""
    job = Job(2, cpu_wait_ns=np.array([9600, 11700]) * MS)
    for _ in range(10):
        job.work("matvec", [150, 1200])
        job.collective()
    assert brief(diagnose(job)) == [("descheduled", "matvec", [1], 5250)]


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
