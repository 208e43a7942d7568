"""Who works, who waits and who manages, on constructed profiles. Times are milliseconds."""

import numpy as np
import pytest
from pytest import approx

from support.constructed import MS, Job
from support.constructed_jobs import brief, only, solver, with_and_without_timeline

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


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
