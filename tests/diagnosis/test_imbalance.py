"""Imbalance and efficiencies, on constructed profiles. Times are milliseconds."""

import numpy as np
import pytest
from pytest import approx

from support.constructed import Job
from support.constructed_jobs import balanced, brief, only, solver, with_and_without_timeline
from support.profile import ROOT

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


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
