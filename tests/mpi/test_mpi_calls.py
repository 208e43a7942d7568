"""MPI calls of unmodified programs, in each language, against sums worked out by hand."""

import re
from collections import Counter
from pathlib import Path

import pytest

from support.exchange import OUTPUT, check_exchange
from support.harness import PREFIX, PYTHON, PYTHON_PACKAGE, SOURCE, mpirun, run
from support.messages import check_balance, check_totals, matrix, messages, total
from support.profile import ROOT, Profile

PROGRAMS = Path(__file__).parent / "programs"
LAUNCH = ["scope-launch", "-q", "-o", "out.h5"]
WITH_PACKAGE = {"PYTHONPATH": PYTHON_PACKAGE}
FORTRAN = ["-Wno-error", "-w", "-fallow-argument-mismatch"]


@pytest.mark.parametrize(
    ("source", "compiler", "flags"),
    [
        ("exchange.c", "mpicc", []),
        ("exchange.c", "mpicxx", ["-DOMPI_SKIP_MPICXX"]),
        ("exchange.F90", "mpifort", [*FORTRAN, "-DUSE_MPIF_H"]),
        ("exchange.F90", "mpifort", [*FORTRAN, "-DUSE_MPI"]),
        ("exchange.F90", "mpifort", [*FORTRAN, "-DUSE_MPI_F08"]),
    ],
    ids=["c", "c++", "mpif.h", "mpi", "mpi_f08"],
)
def test_compiled_programs(build, source, compiler, flags):
    program = build(PROGRAMS / source, *flags, compiler=compiler, instrumented=False)
    result = run(*mpirun(4), *LAUNCH, program)
    assert (result.stdout, result.stderr) == (OUTPUT, "")
    check_exchange(Profile("out.h5"))


def test_mpi4py():
    assert run(*mpirun(4), *LAUNCH, PYTHON, PROGRAMS / "exchange.py").stdout == OUTPUT
    check_exchange(Profile("out.h5"))


@pytest.mark.parametrize("imported", ["early", "late"])
def test_a_session_without_the_launcher(imported):
    command = [*mpirun(4), PYTHON, PROGRAMS / "exchange.py", imported]
    result = run(*command, env=WITH_PACKAGE)
    assert (result.stdout, result.stderr) == (OUTPUT, "")
    check_exchange(Profile("session.h5"))


def test_a_sessions_write_is_not_in_the_launchers_profile():
    run(*mpirun(4), *LAUNCH, PYTHON, PROGRAMS / "exchange.py", "late")
    assert Profile("session.h5").attrs["writer"] == "collective"
    check_exchange(Profile("session.h5"))
    check_exchange(Profile("out.h5"))


def test_no_mpi_calls_leaves_them_to_a_session_that_asks():
    run(*mpirun(4), *LAUNCH, "--no-mpi-calls", PYTHON, PROGRAMS / "exchange.py", "early")
    check_exchange(Profile("session.h5"))
    launched = Profile("out.h5")
    assert launched.region_calls() == {"scope_profiler.session": 4}
    assert launched.tables["messages"] == launched.tables["mpi_stats"] == []


@pytest.mark.parametrize("launched", [True, False])
def test_another_tool_keeps_its_calls(build, launched):
    flags = ["-shared", "-fPIC"]
    tool = build(PROGRAMS / "other_tool.c", *flags, compiler="mpicc", instrumented=False)
    program = [PYTHON, PROGRAMS / "exchange.py"]
    command = [*LAUNCH, *program] if launched else [*program, "early"]
    result = run(*mpirun(4), "env", f"LD_PRELOAD={tool}", *command, env=WITH_PACKAGE)
    assert (result.stdout, result.stderr) == (OUTPUT, 4 * "the other tool saw it\n")
    check_exchange(Profile("out.h5" if launched else "session.h5"))


def test_an_exception_ends_the_call_that_it_leaves(build):
    flags = {"compiler": "mpicxx", "instrumented": False}
    run(*LAUNCH, build(PROGRAMS / "throws.cpp", "-DOMPI_SKIP_MPICXX", **flags))
    assert Profile("out.h5").calls() == {
        (ROOT,): 1,
        (ROOT, "MPI_Send"): 1,
        (ROOT, "MPI_Barrier"): 1,
    }


def test_an_inner_mpirun_is_not_taken_for_the_job():
    assert run(*LAUNCH, *mpirun(4), PYTHON, PROGRAMS / "exchange.py").stdout == OUTPUT
    profile = Profile("out.h5")
    assert profile.tables["mpi_stats"] == []
    assert "its MPI_COMM_WORLD is not the ranks" in profile.notes()


FUTURES = """
from mpi4py.futures import MPIPoolExecutor
if __name__ == "__main__":
    with MPIPoolExecutor(2) as pool:
        print(sum(pool.map(abs, range(-20, 0))))
"""


def test_mpi4py_futures():
    Path("pool.py").write_text(FUTURES)
    result = run(*mpirun(3), *LAUNCH, PYTHON, "-m", "mpi4py.futures", "pool.py")
    assert (result.stdout, result.stderr) == ("210\n", "")
    pairs = matrix(check_balance(Profile("out.h5").check()))
    assert sum(count for (_, receiver), (count, _) in pairs.items() if receiver == 0) >= 20


def test_mpi4py_futures_that_spawns_its_workers():
    Path("pool.py").write_text(FUTURES)
    # Shared memory does not connect one job to another.
    loopback = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    assert run(*mpirun(1), *LAUNCH, PYTHON, "pool.py", env=loopback).stdout == "210\n"
    profile = check_totals(Profile("out.h5").check())
    assert profile.region_calls()["MPI_Comm_spawn"] == 1
    assert total(profile, "received_messages") >= 20
    assert {peer for _, _, kind, peer, _, _ in messages(profile) if kind == "receive"} == {-1}
    assert "processes outside its MPI_COMM_WORLD" in profile.notes()


def test_lammps_receives_what_it_sends():
    def thermodynamics(*launcher):
        melt = ["lmp", "-log", "none", "-in", "/usr/share/lammps/examples/melt/in.melt"]
        output = run(*mpirun(4), *launcher, *melt, timeout=120).stdout
        return re.search(r"^ *Step .*?(?=^Loop time)", output, re.MULTILINE | re.DOTALL)[0]

    assert thermodynamics(*LAUNCH) == thermodynamics()
    profile = check_balance(Profile("out.h5").check())
    assert set(matrix(profile)) == {(rank, rank ^ bit) for rank in range(4) for bit in (1, 2)}


@pytest.mark.parametrize("mode", [[], ["-a", "-z"]], ids=["blocking", "preposted"])
def test_netpipe_receives_what_it_sends(mode):
    def integrity_check(*launcher):
        netpipe = ["NPopenmpi", "-i", "-n", "20", "-u", "300000", "-o", "np.out", *mode]
        result = run(*mpirun(2), *launcher, *netpipe)
        assert "Integrity check passed" in result.stderr
        return Path("np.out").read_text()

    results = integrity_check(*LAUNCH)
    assert results == integrity_check()
    profile = check_balance(Profile("out.h5").check())
    sizes = Counter(size for _, _, kind, _, _, size in messages(profile, 0) if kind == "send")
    for size in (int(line.split()[0]) for line in results.splitlines()):
        assert sizes[size] >= 20


# What MPI-3.1 has that neither communicates, waits nor does I/O, and what starts and ends MPI.
UNWRAPPED = re.compile(
    r".*_(c2f|f2c|errhandler|keyval|attr|name|get_info)|.*_get_(group|amode|view)"
    r"|(T|Type|Group|Info|Status|Op|Attr|Keyval|Errhandler|Error|Add_error|Grequest|Aint)_.*"
    r"|Get_(address|count|elements.*|.*version)"
    r"|(Pack|Unpack|Dims|Topo|Cartdim|Graphdims|Graph_neighbors|Dist_graph_neighbors).*"
    r"|(Cart|Graph)_(coords|get|map|rank|shift)|.*_(mem|port|thread)|Reduce_local"
    r"|Comm_(rank|size|group|compare|remote_.*|test_inter|get_parent|set_info)"
    r"|File_(seek|get_(position|atomicity|byte_offset|type_extent))"
    r"|Win_(attach|detach|shared_query|set_info)|Buffer_attach|Test_cancelled|Register_datarep"
    r"|Init|Initialized|Finalize|Finalized|Abort|Is_thread_main|Wtime|Wtick|Address"
)


def exported(library):
    symbols = run("nm", "-D", "--defined-only", library).stdout
    return set(re.findall(r" PMPI_([A-Z][a-z_0-9]*)$", symbols, re.MULTILINE))


def test_the_preload_wraps_all_calls_and_links_no_mpi():
    preload = PREFIX / "lib/scope-profiler/preload.so"
    folder = run("pkg-config", "--variable=libdir", "ompi-c").stdout.strip()
    missing = exported(f"{folder}/libmpi.so") - exported(preload)
    assert {name for name in missing if not UNWRAPPED.fullmatch(name)} == set()
    assert {"Comm_rank", "Wtime"} <= missing
    assert "libmpi" not in run("ldd", preload).stdout


@pytest.mark.parametrize("options", [[], ["--group", "OS", "--sample", "--memory"]])
def test_nesting_is_judged_by_class_and_the_profilers_own_calls_are_left_out(build, options):
    wrappers = build(PROGRAMS / "file_wrappers.c", "-shared", "-fPIC", f"-I{SOURCE}")
    program = build(PROGRAMS / "two_classes.c", compiler="mpicc")
    preloaded = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD $0" exec "$1"', wrappers, program]
    run(*mpirun(1), *LAUNCH, *options, *preloaded, env={"OMPI_MCA_io": "^ompio"})
    profile = Profile("out.h5")
    calls = {path[2:]: n for path, n in profile.calls().items() if path[1:2] == ("main",)}
    assert calls == {
        (): 1,
        ("creat",): 1,
        ("pwrite",): 1,
        ("MPI_File_write_at",): 1,
        ("MPI_File_write_at", "pwrite"): 1,
        ("step",): 20000,
        ("step", "MPI_Barrier"): 20000,
    }
    assert {row["category"] for row in profile.tables["regions"] if row["name"] == "creat"} == {
        "io"
    }
