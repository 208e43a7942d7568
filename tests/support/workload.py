"""Drives tests/counters/programs/workload.c, and reads counts back."""

import shlex
from collections import defaultdict

import pytest

from support.harness import run
from support.profile import ROOT

FILE = "profile.h5"
PAPI = ["--counters", "papi"]
OUTER = (ROOT, "outer")
INNER = (*OUTER, "inner")


@pytest.fixture
def workload(build):
    return build("counters/programs/workload.c")


def mpi_workload(build):
    flags = shlex.split(run("mpicc", "-show").stdout)[1:]
    return build("counters/programs/workload.c", "-DWITH_MPI", *flags)


def launch(*words):
    return ["scope-launch", "-o", FILE, *words]


def region(name, *steps):
    return ["begin", name, *steps, "end", name]


def work(instructions, cycles, flops):
    return ["work", instructions, cycles, flops]


THREADED = region("outer", *work(100, 1, 0), "thread", *region("task", *work(30, 1, 0)), "join")


def instructions(values):
    return values.get("RETIRED_INSTRUCTIONS", values.get("PAPI_TOT_INS"))


def counts(profile, path, rank=0, scope=None):
    return profile.values("counter", rank, path, scope)


def metrics(profile, path, rank=0):
    return profile.values("metric", rank, path)


def seconds(profile, path, rank=0):
    return profile.calls(rank, "total_ns")[path] / 1e9


def lane_counts(profile, name, scope=None):
    """The counts of a region, for each lane and path that has any."""
    found = defaultdict(dict)
    for row in profile.tables["counters"]:
        counter = profile.tables["counter_names"][row["counter"]]
        if profile.paths[row["path"]][-1] == name and scope in (None, counter["scope"]):
            found[row["lane"], row["path"]][counter["name"]] = row["value"]
    return list(found.values())
