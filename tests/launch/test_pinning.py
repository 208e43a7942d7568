"""Real binding under mpirun and srun, on two of this machine's cores."""

import os
import re
from pathlib import Path

import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run
from support.profile import Profile

RANK = "${OMPI_COMM_WORLD_RANK:-${SLURM_PROCID:-0}}"
REPORT = ["sh", "-c", f"echo {RANK} $(grep Cpus_allowed_list /proc/self/status)"]
DECLINED = ["--bind-to", "none"]
# Ranks that are not bound, and cannot tell that anyone asked for that.
UNBOUND = [*DECLINED, "env", "-u", "OMPI_MCA_hwloc_base_binding_policy"]


@pytest.fixture(scope="module")
def pair():
    """Two allowed CPUs, each of another core."""
    cores = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text(), cpu)
    if len(cores) < 2:
        pytest.skip("needs two cores")
    return list(cores.values())[:2]


@pytest.fixture
def on_pair(pair):
    return ["taskset", "-c", f"{pair[0]},{pair[1]}"]


def parse_list(text):
    ranges = (part.split("-") for part in text.split(","))
    return {cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)}


def bindings(result):
    """Each rank's CPUs, as the kernel reports them."""
    lines = sorted(line.split() for line in result.stdout.splitlines())
    return [parse_list(words[-1]) for words in lines]


def shown(result):
    """Each rank's CPUs and the reason, as --show-pinning prints them."""
    found = re.findall(r"rank (\d+) on \S+: CPUs (\S+) \((.*)\)", result.stderr)
    return [(parse_list(cpus), reason) for _, cpus, reason in sorted(found)]


def launch(*options):
    return ["scope-launch", "-q", "--show-pinning", *options, *REPORT]


def test_unbound_ranks_split_the_allowed_cpus(pair, on_pair):
    result = run(*mpirun(2, *UNBOUND), *on_pair, *launch())
    assert sorted(map(list, bindings(result))) == [[pair[0]], [pair[1]]]
    assert [cpus for cpus, _ in shown(result)] == bindings(result)
    recorded = [parse_list(rank["cpus"]) for rank in Profile("profiling_data.h5").ranks]
    assert recorded == bindings(result)


@pytest.mark.parametrize(("ranks", "options"), [(1, []), (3, []), (2, ["--pin", "none"])])
def test_lone_oversubscribed_and_unpinned_ranks_are_left_alone(pair, on_pair, ranks, options):
    result = run(*mpirun(ranks, *UNBOUND), *on_pair, *launch(*options))
    assert bindings(result) == [set(pair)] * ranks
    assert all(reason.startswith("left alone") for _, reason in shown(result))


MPICH = ["mpiexec.mpich", "-n", 2]


@pytest.mark.parametrize(
    ("starter", "env"),
    [
        (mpirun(2, *DECLINED), {}),
        (mpirun(2), {"OMPI_MCA_hwloc_base_binding_policy": "NONE"}),
        ([*MPICH, "-bind-to", "none"], {}),
        ([*MPICH, "--bind-to=none", "sh", "-c", '"$@"; true', "sh"], {}),
        (MPICH, {"HYDRA_BINDING": "none"}),
    ],
)
def test_ranks_that_the_user_wants_unbound_stay_so(pair, on_pair, starter, env):
    result = run(*starter, *on_pair, *launch(), env=env)
    assert bindings(result) == [set(pair)] * 2
    assert all("told not to bind" in reason for _, reason in shown(result))


def test_so_do_those_of_a_user_who_says_so_in_open_mpis_file(pair, on_pair, tmp_path):
    (tmp_path / ".openmpi").mkdir()
    (tmp_path / ".openmpi/mca-params.conf").write_text("# mine\nhwloc_base_binding_policy = none\n")
    result = run(*mpirun(2), *on_pair, *launch(), env={"HOME": tmp_path})
    assert bindings(result) == [set(pair)] * 2


@pytest.mark.parametrize(
    ("starter", "options"), [(MPICH, []), (mpirun(2, *DECLINED), ["--pin", "cores"])]
)
def test_other_unbound_ranks_are_pinned(pair, on_pair, starter, options):
    result = run(*starter, *on_pair, *launch(*options))
    assert sorted(map(list, bindings(result))) == [[pair[0]], [pair[1]]]


@pytest.mark.parametrize(
    ("options", "is_pinned"),
    [
        (["-g", "FLOPS_DP"], True),
        (["-g", "OS,FLOPS_DP"], True),
        (["-g", "OS"], False),
        (["-g", "FLOPS_DP", "--counters", "papi"], False),
    ],
)
def test_only_likwid_overrides_the_wish_for_no_binding(pair, on_pair, pmu, options, is_pinned):
    simulated = ["env", *(f"{name}={value}" for name, value in pmu.environment().items())]
    result = run(*mpirun(2, *DECLINED), *on_pair, *simulated, *launch(*options))
    assert [len(cpus) for cpus in bindings(result)] == [1 if is_pinned else 2] * 2
    assert [cpus for cpus, _ in shown(result)] == bindings(result)


@pytest.mark.parametrize("unit", ["core", "socket"])
def test_binding_of_mpirun_is_kept(pair, unit):
    command = mpirun(2, "--bind-to", unit)
    result = run(*command, *launch())
    assert bindings(result) == bindings(run(*command, *REPORT))
    assert all(reason.startswith("kept") for _, reason in shown(result))


def test_explicit_mode_divides_a_shared_binding(pair):
    command = mpirun(2, "--map-by", "core", "--bind-to", "socket")
    first, second = bindings(run(*command, *launch("--pin", "cores")))
    assert not first & second
    assert first | second <= bindings(run(*command, *REPORT))[0]


@pytest.mark.parametrize("mode", ["auto", "cores", "numa", "sockets"])
def test_no_mode_leaves_the_allowed_cpus(pair, mode):
    result = run(*mpirun(2, *UNBOUND), "taskset", "-c", pair[1], *launch("--pin", mode))
    assert bindings(result) == [{pair[1]}] * 2


def test_ranks_find_out_who_shares_their_binding(pair):
    """As under mpirun's default, where ranks are dealt round the sockets."""
    # The shell stays, with all CPUs, and no rank ends before all have looked.
    wrapper = f'taskset -c $(({RANK} % 2 ? {pair[1]} : {pair[0]})) "$@"; true'
    application = [PYTHON, "-c", "from mpi4py import MPI"]
    launcher = ["scope-launch", "--show-pinning", "--pin", "cores"]
    result = run(*mpirun(3, *UNBOUND), "sh", "-c", wrapper, "sh", *launcher, *application)
    shared = ({pair[0]}, "pinned to cores: 2 ranks on 1 core")
    assert shown(result) == [shared, ({pair[1]}, "pinned to cores: 1 rank on 1 core"), shared]
    assert result.stderr.count("2 ranks are pinned to 1 core") == 1


@pytest.mark.parametrize(
    ("binding", "threads", "text"),
    [
        ("hwthread", "2", "2 threads, but rank 0 has 1 CPU"),
        ("none", "2", "2 threads, but 2 ranks share 2 CPUs"),
        ("none", "4,2", "8 threads, but rank 0 has 2 CPUs"),
    ],
)
def test_too_many_threads_get_one_warning(on_pair, binding, threads, text):
    narrow = on_pair if binding == "none" else []
    result = run(
        *mpirun(2, "--bind-to", binding), *narrow, *launch(), env={"OMP_NUM_THREADS": threads}
    )
    assert result.stderr.count("OMP_NUM_THREADS") == 1
    assert text in result.stderr


@pytest.mark.parametrize(
    ("binding", "neighbour", "is_shared"),
    [("none", "profiled", False), ("core", "plain", False), ("none", "plain", True)],
)
def test_likwid_needs_the_other_ranks_off_its_cpus(pair, pmu, binding, neighbour, is_shared):
    simulated = ["env", *(f"{name}={value}" for name, value in pmu.environment().items())]
    likwid = [*simulated, "scope-launch", "--counters", "likwid", "-g", "FLOPS_DP"]
    # The neighbour is there until the first rank's program has started.
    waiter = ["sh", "-c", "until test -e started; do sleep 0.1; done"]
    second = ["scope-launch", "--pin", "cores", *waiter] if neighbour == "profiled" else waiter
    first = [*mpirun(1, "--bind-to", binding), *likwid, "touch", "started"]
    result = run(*first, ":", "-n", 1, *second)
    assert bool(re.search(r"(?i)likwid.*CPUs", result.stderr)) == is_shared


def test_simulated_topology_is_shown_but_not_applied():
    topology = "HWLOC_SYNTHETIC=pack:2 numa:1 core:67 pu:2"
    result = run(*mpirun(2, *UNBOUND), "env", topology, *launch())
    assert [cpus for cpus, _ in shown(result)] == [set(range(134)), set(range(134, 268))]
    assert "not applied" in result.stderr
    assert bindings(result) == [os.sched_getaffinity(0)] * 2


def test_c_call_binds_all_threads_and_can_be_repeated(build, pair, on_pair):
    program = build("launch/programs/pin_self.c")
    env = {"OMP_NUM_THREADS": 1, "HWLOC_SYNTHETIC": None}
    lines = run(*on_pair, program, "cores", "sideways", "auto", env=env).stdout.splitlines()
    both = f"{pair[0]},{pair[1]}"
    assert lines[0] in [f"cores 0 {cpu} {cpu}" for cpu in pair]
    assert lines[1] == lines[0].replace("cores 0", "sideways 8")
    assert lines[2] == f"auto 0 {both} {both}"


def test_application_with_an_older_hwloc_runs_on_unpinned(build, pair, on_pair):
    old = build("launch/programs/old_hwloc.c", "-shared", "-fPIC", instrumented=False)
    program = build("launch/programs/pin_self.c")
    result = run(*on_pair, program, "cores", env={"OMP_NUM_THREADS": 1, "LD_PRELOAD": old})
    _, status, cpus, _ = result.stdout.split()
    assert status != "0"
    assert parse_list(cpus) == set(pair)
    assert "has loaded hwloc 1" in result.stderr


def test_python_setup_pins_after_mpi_has_loaded_hwloc(pair, on_pair):
    program = """
import os
from mpi4py import MPI
import scope_profiler as sp
sp.setup(pin="auto")
os.write(1, f"{MPI.COMM_WORLD.rank} {','.join(map(str, os.sched_getaffinity(0)))}\\n".encode())
sp.finalize()
"""
    env = {"PYTHONPATH": PYTHON_PACKAGE}
    result = run(*mpirun(2, *UNBOUND), *on_pair, PYTHON, "-c", program, env=env)
    assert sorted(map(list, bindings(result))) == [[pair[0]], [pair[1]]]


def test_binding_of_srun_is_kept(binding_cluster, pair):
    masks = f"--cpu-bind=map_cpu:{pair[1]},{pair[0]}"
    result = binding_cluster.srun("-N1", "-n2", "--exclusive", masks, *launch())
    assert bindings(result) == [{pair[1]}, {pair[0]}]
    assert all(reason.startswith("kept") for _, reason in shown(result))


@pytest.mark.parametrize(
    ("flags", "env"), [(["--cpu-bind=none"], {}), ([], {"SLURM_CPU_BIND": "none"})]
)
def test_tasks_that_srun_was_told_not_to_bind_stay_unbound(binding_cluster, pair, flags, env):
    result = binding_cluster.srun("-N1", "-n2", "--exclusive", *flags, *launch(), env=env)
    assert [cpus >= set(pair) for cpus in bindings(result)] == [True, True]


def test_tasks_that_srun_gives_the_same_cpus_split_them_on_each_node(binding_cluster, pair):
    option = f"--cpu-bind=mask_cpu:{1 << pair[0] | 1 << pair[1]:#x}"
    layout = ["-N2", "-n4", "--ntasks-per-node=2", "--exclusive"]
    cpus = bindings(binding_cluster.srun(*layout, option, *launch()))
    assert not cpus[0] & cpus[1]
    assert cpus[2:] == cpus[:2]


def test_a_saved_topology_with_offline_cpus_is_this_machines(pair, on_pair):
    saved = run("lstopo-no-graphics", "--whole-system", "--no-io", "--of", "xml").stdout
    offline = ",".join(["0xffffffff"] * (os.cpu_count() // 32 + 1))
    saved = re.sub('complete_cpuset="[^"]*"', f'complete_cpuset="{offline}"', saved, count=1)
    Path("node.xml").write_text(saved)
    launcher = ["env", "HWLOC_XMLFILE=node.xml", "OMP_NUM_THREADS=1", "scope-launch", "-q"]
    result = run(*on_pair, *launcher, "--pin", "cores", *REPORT)
    assert bindings(result) in ([{pair[0]}], [{pair[1]}])
