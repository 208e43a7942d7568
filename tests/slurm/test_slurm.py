"""scope-launch on a real two-node Slurm cluster."""

import os
import pty
import re
import shutil
from pathlib import Path

import pytest

from support.cluster import USER
from support.harness import PYTHON, SOURCE, run, wait_until
from support.pmu import SimulatedPmu
from support.profile import ROOT, Profile

TWO_BY_TWO = ["-N2", "-n4", "--ntasks-per-node=2"]
APPLICATION = [PYTHON, SOURCE / "tests/slurm/programs/flops.py"]


@pytest.fixture
def serial(build):
    return build("support/programs/launched.c")


def only_file(pattern):
    (name,) = os.listdir()
    assert re.fullmatch(pattern, name)
    return name


def hosts(profile):
    assert {rank["status"] for rank in profile.ranks} == {"finished"}
    return [rank["host"] for rank in profile.ranks]


def profile_flops(cluster, pmu, **machine):
    """Runs an mpi4py program on two nodes, with a simulated PMU on each."""
    for node in ("n1", "n2"):
        shutil.copytree(pmu.folder, cluster.local_on(node) / pmu.folder.name)
    env = SimulatedPmu(pmu.parts, cluster.local / pmu.folder.name).environment(**machine)
    simulated = ["env", *(f"{name}={value}" for name, value in env.items())]
    # LIKWID names a socket in /tmp after a process id, and these nodes share /tmp.
    skip_ids = f"echo $(({os.getpid() % 10000} + 10000 * (SLURM_NODEID + 1)))"
    cluster.srun("-N2", "sh", "-c", f"{skip_ids} >/proc/sys/kernel/ns_last_pid")
    launcher = ["scope-launch", "--group", "FLOPS_DP"]
    return cluster.srun("--mpi=pmix", *TWO_BY_TWO, *simulated, *launcher, *APPLICATION)


def test_h5dump_shows_each_ranks_events_counters_and_metrics(cluster, pmu):
    result = profile_flops(cluster, pmu)
    assert result.stdout == "total 6\n"
    name = only_file(r"profile-\d+\.0\.h5")
    assert result.stderr.rstrip().endswith(name)
    profile = Profile(name).check()
    assert hosts(profile) == ["n1", "n1", "n2", "n2"]
    assert profile.attrs["writer"] == "collective"
    for rank in range(4):
        calls = rank + 1
        counts = profile.values("counter", rank, (ROOT, "solve")).values()
        assert {1000 * calls, 4000 * calls, 6000 * calls} <= set(counts)
        assert profile.values("metric", rank, (ROOT, "solve"))["CPI"] == 1.5

        def dump(table, rank=rank):
            return run("h5dump", "-d", f"/ranks/{rank}/{table}", name).stdout

        events = sum(profile.calls(rank).values())
        assert f"SIMPLE {{ ( {events} )" in dump("events")
        assert re.search(rf"^ +{1000 * calls}$", dump("counters"), re.MULTILINE)
        assert re.search(r"^ +1\.5$", dump("metrics"), re.MULTILINE)


def test_group_on_an_unknown_cpu_runs_on_and_says_why(cluster, pmu):
    result = profile_flops(cluster, pmu, known_cpu=False)
    assert result.stdout == "total 6\n"
    assert result.stderr.startswith("scope-profiler: no counters: ")
    assert result.stderr.count("scope-profiler: no counters: ") == 1
    profile = Profile(only_file(r"profile-\d+\.0\.h5")).check()
    assert result.stderr.splitlines()[0].removeprefix("scope-profiler: ") in profile.notes()
    assert [profile.calls(rank)[ROOT, "solve"] for rank in range(4)] == [1, 2, 3, 4]
    assert not profile.values("counter", 0, (ROOT, "solve"))


def test_program_without_mpi_gets_one_file(cluster, serial):
    layout = ["-N2", "-n3", "--distribution=cyclic", "--job-name=a/b"]
    cluster.srun(*layout, "scope-launch", "-o", "%x-%j.%s.h5", serial, "work", 2)
    profile = Profile(only_file(r"a_b-\d+\.0\.h5")).check()
    assert hosts(profile) == ["n1", "n2", "n1"]
    assert profile.calls() == {(ROOT,): 3, (ROOT, "work"): 6}


def test_static_program(cluster, build):
    program = build("support/programs/unmodified.c", "-static", instrumented=False)
    result = cluster.srun("-N2", "-n4", "scope-launch", "-o", "static.h5", program)
    assert result.stdout.count("hello") == 4
    run("scope-profiler", "inspect", "static.h5")
    assert len(hosts(Profile("static.h5"))) == 4


def test_node_local_journals_reach_the_file(cluster, serial):
    launcher = ["scope-launch", "--journal-dir", cluster.local / "journals"]
    cluster.srun("-N2", *launcher, serial, "work", 2)
    assert Profile(only_file(r"profile-.*\.h5")).region_calls() == {ROOT: 2, "work": 4}
    for node in ("n1", "n2"):
        assert os.listdir(cluster.local_on(node) / "journals") == []


def test_each_step_of_a_batch_job_has_its_own_file(cluster, serial):
    launch = f"scope-launch {serial}"
    script = f"srun {launch} first 1 && srun {launch} second 1 && {launch} alone 1"
    job = cluster.sbatch("-N2", "-n2", "--wrap", script)
    expected = {
        "0": {ROOT: 2, "first": 2},
        "1": {ROOT: 2, "second": 2},
        "batch": {ROOT: 1, "alone": 1},
    }
    for step, calls in expected.items():
        assert Profile(f"profile-{job.id}.{step}.h5").region_calls() == calls
    assert not list(Path().glob("*.journal"))


def test_mpirun_in_a_batch_job_on_two_nodes(cluster, build):
    parallel = build("support/programs/launched.c", "-DUSE_MPI", compiler="mpicc")
    script = f"mpirun --bind-to none scope-launch {parallel} work 2"
    job = cluster.sbatch(*TWO_BY_TWO, "--wrap", script)
    name = f"profile-{job.id}.batch.h5"
    profile = Profile(name).check()
    assert hosts(profile) == ["n1", "n1", "n2", "n2"]
    assert profile.attrs["writer"] == "collective"
    assert profile.calls()[ROOT, "work"] == 8
    assert sorted(os.listdir()) == [name, f"slurm-{job.id}.out"]


def test_a_second_mpirun_keeps_the_first_ones_profile(cluster, serial):
    script = f"for name in first second; do mpirun -n 1 scope-launch {serial} $name 1; done"
    job = cluster.sbatch("--wrap", script)
    assert Profile(f"profile-{job.id}.batch.h5").region_calls() == {ROOT: 1, "first": 1}
    (second,) = Path().glob(f"profile-{job.id}.batch.*.h5")
    assert Profile(second).region_calls() == {ROOT: 1, "second": 1}
    assert job.output().endswith(f"{second}\n")


def test_a_command_typed_at_a_shell_of_srun_is_one_rank(cluster, serial):
    keyboard, terminal = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    with cluster.started("srun", "-n2", "--pty", "bash", "--norc", **streams) as shell:
        os.write(keyboard, f"HISTFILE=; scope-launch -q '{serial}' work 1; exit\n".encode())
        assert shell.wait(60) == 0
    os.close(keyboard)
    os.close(terminal)
    assert hosts(Profile(only_file(r"profile-\d+\.0\.h5"))) == ["n1"]


def test_a_heterogeneous_step_has_one_file(cluster, build):
    parallel = build("support/programs/launched.c", "-DUSE_MPI", compiler="mpicc")
    parts = f"-N1 -n2 scope-launch {parallel} b 1 : -N1 -n1 scope-launch {parallel} a 1"
    # The srun of Slurm 22.05 sometimes hangs after such a step's tasks have left, profiled or not.
    with cluster.submitted("-N2", "-n4", "--wrap", f"srun --mpi=pmix {parts}") as job:
        file = f"profile-{job.id}.0.h5"
        wait_until(lambda: Path(file).exists() and not Path(f"{file}.journal").exists(), timeout=60)
    profile = Profile(file).check()
    assert hosts(profile) == ["n1", "n1", "n2"]
    assert (profile.region_calls()["a"], profile.region_calls()["b"]) == (1, 2)
    assert profile.attrs["writer"] == "collective"


@pytest.mark.parametrize("ranks", ["[0-3]", "3"])
def test_refusal_is_said_once_across_nodes(cluster, ranks):
    script = f"case $SLURM_PROCID in {ranks}) exec scope-launch --bogus true; esac"
    result = cluster.srun(*TWO_BY_TWO, "sh", "-c", script, status=2)
    assert result.stderr.count("unknown option") == 1
    assert os.listdir() == []


def test_user_without_a_writable_folder_hears_it_once_per_node(cluster):
    result = cluster.srun(*TWO_BY_TWO, "scope-launch", "echo", "ran", user=USER, cwd="/")
    assert len(re.findall(r"cannot write /profile-.*: Permission denied", result.stderr)) == 2
    assert result.stdout.split() == ["ran"] * 4
    assert not list(cluster.local_on("n1").glob(".scope-launch*"))


def test_wrong_order_still_runs_the_job(cluster):
    result = cluster.run("scope-launch", "-q", "srun", "-N2", "hostname")
    assert sorted(result.stdout.split()) == ["n1", "n2"]
    assert "srun [its options] scope-launch" in result.stderr
    only_file("profiling_data.h5")
