"""Faults planted in real runs. The tests on constructed profiles check the arithmetic."""

import json
import os
from pathlib import Path

import pytest
from pytest import approx

from support.harness import PYTHON, PYTHON_PACKAGE, SOURCE, mpirun, run, started
from support.writing import OUTPUT, load

pytestmark = pytest.mark.timing

CPUS = sorted(os.sched_getaffinity(0))


@pytest.fixture(scope="session")
def solver(build):
    return build("diagnosis/programs/solver.c", compiler="mpicc")


def findings(file=OUTPUT):
    return json.loads(run("scope-profiler", "inspect", "--json", file).stdout)["findings"]


def top(file=OUTPUT):
    first = findings(file)[0]
    return first["kind"], first["region"], first["ranks"]


def launch(ranks, *words, **options):
    """Returns the summary. Linux balances ranks that are not bound, whatever else it runs."""
    command = ["scope-launch", "--pin", "none", *words]
    return run(*mpirun(ranks, "--bind-to", "none"), *command, **options).stderr


def head(summary):
    return summary[summary.index("scope-profiler: ") :].split("\n\n")[0]


@pytest.mark.parametrize(("ranks", "work"), [(2, "sleep"), (4, "sleep"), (4, "spin")])
def test_an_imbalance_is_charged_to_its_rank_and_region(solver, ranks, work):
    summary = launch(ranks, solver, "imbalance", work, "200")
    assert top() == ("imbalance", "precond", [ranks // 2])
    assert f"Widest spread: rank {ranks // 2} spends " in head(summary)
    assert " in precond itself" in head(summary) and "MPI calls take " in head(summary)
    times = [load().region_calls(rank, "total_ns")["precond"] / 1e9 for rank in range(ranks)]
    if work == "sleep":
        (finding,) = findings()
        assert finding["seconds"] == approx(max(times) - sum(times) / ranks, rel=0.1)


@pytest.mark.parametrize("options", [["--aggregation-mode"], ["--no-mpi-calls"], ["-g", "OS"]])
def test_an_imbalance_is_found_with_other_options(solver, options):
    summary = launch(4, "--archive", "archive", *options, solver, "imbalance", "sleep")
    assert top() == top(next(Path("archive").glob("*.h5"))) == ("imbalance", "precond", [2])
    assert "Widest spread: rank 2 spends " in head(summary)


@pytest.mark.parametrize("launcher", [["scope-launch"], []])
def test_a_python_solver(launcher):
    def solve(factor):
        program = [PYTHON, SOURCE / "tests/diagnosis/programs/solver.py", factor]
        env = {"PYTHONPATH": PYTHON_PACKAGE}
        return head(run(*mpirun(4), *launcher, *program, env=env).stderr)

    assert "Widest spread: rank " in solve("4")
    assert top() == ("imbalance", "precond", [2])
    solve("1")
    assert findings() == []


@pytest.mark.parametrize(("ranks", "work"), [(2, "sleep"), (4, "spin")])
def test_a_late_sender(solver, ranks, work):
    launch(ranks, solver, "late", work)
    assert top() == ("late_sender", "pack", [ranks - 1])
    assert "MPI_Recv under exchange" in " ".join(findings()[0]["evidence"])


def test_a_delay_that_moves_from_rank_to_rank(solver):
    launch(4, solver, "turns", "sleep")
    assert top() == ("collective_wait", "precond", [0, 1, 2, 3])


@pytest.mark.parametrize(("ranks", "work"), [(2, "sleep"), (4, "spin")])
def test_tiny_messages(solver, ranks, work):
    launch(ranks, solver, "tiny", work)
    assert top() == ("tiny_messages", "exchange", [ranks - 1])
    assert findings()[0]["values"] == {"messages": 16 * 20000, "mean_bytes": 8}


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("cpus", [(0, 0), (0, 1, 0)])
def test_two_ranks_on_one_core(solver, cpus):
    command = ["mpirun", "--oversubscribe", "--bind-to", "none"]
    for cpu in cpus:
        command += [
            "-n",
            "1",
            "taskset",
            "-c",
            CPUS[cpu],
            "scope-launch",
            solver,
            "none",
            "spin",
            ":",
        ]
    run(*command[:-1])
    kind, region, ranks = top()
    assert (kind, ranks) == ("shared_cpus", [0, len(cpus) - 1]) and region in ("matvec", "precond")
    assert "imbalance" not in [finding["kind"] for finding in findings()]


@pytest.mark.parametrize(
    ("ranks", "work", "skew"),
    [(1, "spin", 0), (2, "sleep", 300), (4, "sleep", 0), (4, "spin", 300)],
)
def test_the_balanced_solver_has_no_findings(solver, ranks, work, skew):
    launch(ranks, solver, "none", work, skew)
    # Where there are CPUs enough, another job on this machine may really displace a rank.
    assert [f for f in findings() if f["kind"] != "descheduled" or work == "sleep"] == []


def test_a_very_short_run_has_no_findings(play_mpi):
    launch(4, play_mpi, "mpi:init", "@1:calls:9:a", "mpi:barrier", "mpi:finalize")
    assert findings() == []


@pytest.mark.alone
@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
def test_a_rank_that_another_process_displaces(solver):
    """At a low priority, rank 1 gets little of a CPU that is wanted otherwise."""
    rank = ["scope-launch", solver, "none", "spin"]
    first = ["-n", "1", "taskset", "-c", CPUS[0], *rank]
    second = ["-n", "1", "taskset", "-c", CPUS[1], "nice", "-n", "7", *rank]
    with started("taskset", "-c", CPUS[1], "timeout", "600", "sh", "-c", "while :; do :; done"):
        run("mpirun", "--oversubscribe", "--bind-to", "none", *first, ":", *second)
    document = json.loads(run("scope-profiler", "inspect", "--json", OUTPUT).stdout)
    shares = [
        row["cpu_wait_ns"] / (row["cpu_wait_ns"] + row["main_cpu_ns"]) for row in load().ranks
    ]
    assert shares[1] > 0.5 and any("Something else used" in note for note in document["notes"])
    # On a busy machine rank 0 is displaced too, and that is not the fault that was planted.
    if shares[0] < 0.1 or (shares[0] < 0.5 and 1 - shares[0] > 2.5 * (1 - shares[1])):
        assert top()[::2] == ("descheduled", [1])
    if shares[0] < 0.5:
        assert "imbalance" not in [finding["kind"] for finding in document["findings"]]


def test_more_threads_than_cpus(play):
    run("taskset", "-c", CPUS[0], "scope-launch", play, "sleep:1", env={"OMP_NUM_THREADS": 4})
    assert top()[::2] == ("too_many_threads", [0])


def test_a_region_too_short_to_measure(play):
    run("scope-launch", "--aggregation-mode", play, "calls:2000000:cell")
    assert top() == ("short_regions", "cell", [0])


def test_a_job_that_died_is_merged_and_diagnosed(play_mpi):
    steps = ["mpi:init", "+solve", "mpi:barrier", "@1:+restart", "@1:sleep:200", "@1:kill:9"]
    launch(3, play_mpi, *steps, "mpi:barrier", status=None)
    assert top() == ("dead_ranks", "restart", [1])


@pytest.mark.skipif(len(CPUS) < 2, reason="needs two CPUs")
@pytest.mark.root
def test_ranks_that_span_numa_nodes(play_mpi):
    """The ranks see a folder in place of the kernel's, in which each CPU is a NUMA node."""
    for node, cpu in ((0, CPUS[0]), (2, CPUS[1])):
        Path(f"nodes/node{node}").mkdir(parents=True)
        Path(f"nodes/node{node}/cpulist").write_text(f"{cpu},9000-9003\n")
    Path("nodes/has_cpu").write_text("0,2\n")
    script = 'mount --bind nodes /sys/devices/system/node && exec "$@"'
    job = [*mpirun(2, "--bind-to", "none"), "scope-launch", "--pin", "none", play_mpi, "sleep:1100"]
    run("unshare", "-rm", "sh", "-c", script, "sh", *job)
    assert [row["numa_nodes"] for row in load().ranks] == [2, 2]
    assert top() == ("numa_span", None, [0, 1])
