"""A region's category decides whether it is waiting. Times are milliseconds."""

import h5py
import numpy as np
import pytest
from pytest import approx

from support.constructed import Job
from support.constructed_jobs import brief, only


def with_category(file, region, category):
    with h5py.File(file, "r+") as h5:
        rows = h5["regions"][()]
        names = [name.decode() for name in rows["name"]]
        usual = ["mpi" if name.startswith("MPI_") else "work" for name in names]
        categories = [
            category if name == region else it for name, it in zip(names, usual, strict=True)
        ]
        wider = np.zeros(
            len(rows),
            [*((n, rows.dtype[n]) for n in rows.dtype.names), ("category", h5py.string_dtype())],
        )
        for column in rows.dtype.names:
            wider[column] = rows[column]
        wider["category"] = categories
        del h5["regions"]
        h5["regions"] = wider
    return file


@pytest.fixture(params=[True, False], ids=["mpi", "no mpi"])
def diagnosis_with(request, sp, analysis):
    """Rank 2 spends 30 ms more in `join` in each step, whose name tells nothing."""
    job = Job(4, records_mpi=request.param)
    for _ in range(10):
        job.work("solve", 20)
        job.work("join", only(2, 40, 10))
        job.collective()
    file = job.write()
    return lambda category: analysis.diagnose(sp.load(with_category(file, "join", category)))


def test_a_region_of_work_is_blamed(diagnosis_with):
    assert brief(diagnosis_with("work")) == [("imbalance", "join", [2], 225)]


@pytest.mark.parametrize("category", ["openmp", "io", "blocked"])
def test_a_region_of_waiting_is_neither_work_nor_mpi(diagnosis_with, category):
    diagnosis = diagnosis_with(category)
    assert "join" not in [finding.region for finding in diagnosis.findings]
    assert [efficiency.region for efficiency in diagnosis.region_efficiencies] == ["solve"]
    assert diagnosis.efficiency.load_balance == approx(1)
    assert diagnosis.mpi_share in (None, approx(225 / 600))
