"""Imagined jobs, and a short form of findings, for the tests of the diagnosis."""

import pytest
from pytest import approx

with_and_without_timeline = pytest.mark.parametrize("timeline", [True, False])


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


def balanced(job, **options):
    return solver(job, 10, **options)
