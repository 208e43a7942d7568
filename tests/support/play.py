"""Fixtures for the program play.c, and what tests ask of the profiles that it leaves."""

import pytest

from support.harness import run
from support.writing import OUTPUT, load


@pytest.fixture(scope="session")
def play(build):
    return build("support/programs/play.c")


@pytest.fixture(scope="session")
def play_mpi(build):
    return build("support/programs/play.c", "-DWITH_MPI", compiler="mpicc")


def merged(file=OUTPUT):
    run("scope-merge", "-q", file)
    return load(file)


def statuses(profile):
    return [row["status"] for row in profile.ranks]


def open_regions(profile, rank):
    return set(profile.region_calls(rank, "open_calls"))


def assert_every_call_is_an_event(profile):
    assert [row["dropped_events"] for row in profile.ranks] == [0] * len(profile.ranks)
    assert len(profile.events) == sum(profile.calls().values())
