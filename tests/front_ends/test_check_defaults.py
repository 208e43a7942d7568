"""What `check` allows when it is given no limit. Times are milliseconds."""

import pytest

from support.commands import command
from support.constructed import Job
from support.harness import run
from support.profile import Profile


def solver(file, *, solve=400, tiny=0.02, imports=50, startup=0, without_cpu=0, late=0):
    job = Job(2, startup=startup, cpu_wait_ns=without_cpu * 1_000_000)
    job.work(None, imports)
    job.work("tiny", tiny)
    job.work("solve", solve)
    job.work(None, [0, late])
    job.collective(cost=1)
    job.work("output", 100)
    return job.write(file)


def violations(status, *words):
    found = command("check", *words, "--json", status=status).json["violations"]
    return {change["region"] for change in found}


@pytest.mark.parametrize("metric", ["total", "exclusive", "avg", "max", "rank_max", "imbalance"])
@pytest.mark.parametrize(
    "change",
    [
        {"solve": 440},
        {"tiny": 5},
        {"imports": 150},
        {"startup": 2000},
        {"solve": 800, "without_cpu": 400},
        {"late": 40},
    ],
    ids=str,
)
def test_what_equal_runs_differ_by_passes(change, metric):
    assert not violations(0, solver("a.h5"), solver("b.h5", **change), "-m", metric)


@pytest.mark.parametrize("metric", ["total", "exclusive", "avg", "max", "p95", "rank_max"])
@pytest.mark.parametrize(
    ("change", "region"),
    [
        ({"solve": 480}, "solve"),
        ({"tiny": 30}, "tiny"),
        ({"solve": 1200, "without_cpu": 400}, "solve"),
        ({"late": 300}, "MPI_Allreduce"),
    ],
    ids=str,
)
def test_a_regression_fails(change, region, metric):
    assert region in violations(1, solver("a.h5"), solver("b.h5", **change), "-m", metric)


@pytest.mark.parametrize("limit", ["--max-regression=5", "--min-change=0.001"])
def test_one_limit_turns_all_allowances_off(limit):
    assert "tiny" in violations(1, solver("a.h5"), solver("b.h5", tiny=5), limit)


@pytest.mark.timing
def test_real_runs(play):
    def record(file, milliseconds):
        """Returns the milliseconds of the whole run."""
        script = ["calls:3:tiny", "+solve", f"sleep:{milliseconds:.0f}", "-solve"]
        run("scope-launch", "-q", "-o", file, play, *script)
        return Profile(file).metadata["wall_time_ns"] / 1e6

    a, b = record("a.h5", 200), record("b.h5", 200)
    if max(a, b) < 220:  # or a busy machine has held one up, and they do differ
        assert not violations(0, "a.h5", "b.h5") and not violations(0, "b.h5", "a.h5")
    record("slow.h5", 4.5 * a)
    assert "solve" in violations(1, "a.h5", "slow.h5")
