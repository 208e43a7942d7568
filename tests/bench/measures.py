"""The measures. To add one, write a function that yields Rows, and list it in MEASURES."""

import re
import sys
import sysconfig
import time
from pathlib import Path

import h5py

from support.harness import BUILD, mpirun

from .allocating import allocations
from .export import export_memory
from .gpu import gpu_region
from .inspecting import inspect
from .plots import plots
from .report import html_report
from .rig import HERE, Row, medians
from .sampling import sampling

MEBIBYTE = 1 << 20
PROFILE = "profile.h5"
LAMMPS_STEPS = 1000


def event_count(rig):
    with h5py.File(rig.folder / PROFILE) as h5:
        return len(h5["events"])


def take_profile(rig, events):
    """Checks that the profile has its whole timeline, removes it, and returns its size."""
    found = event_count(rig)
    assert found >= events, f"the profile has {found} events of {events}"
    size = (rig.folder / PROFILE).stat().st_size
    (rig.folder / PROFILE).unlink()
    return size


def run_job(rig, ranks, mode, amount, env=None):
    env = {"SCOPE_PROFILER_QUIET": 1} | (env or {})
    return rig.numbers(*mpirun(ranks), rig.build("job.c", "mpicc"), mode, amount, env=env)


def c_region(rig):
    found = rig.numbers(rig.build("region.c"), env={"SCOPE_PROFILER_QUIET": 1})
    take_profile(rig, found["events"])
    baseline = found["clock"], "two clock_gettime calls"
    yield Row("C region, enter and leave", "ns", found["region"], *baseline, factor=0.75)


def python_region(rig):
    found = rig.numbers(sys.executable, HERE / "region.py")
    take_profile(rig, found["events"])
    empty = found["empty"], "the same line on an empty pure-Python context manager"
    yield Row('with sp.region("x")', "ns", found["region"], *empty, factor=1)
    yield Row('with ProfileManager.profile_region("x")', "ns", found["manager"], *empty, factor=1)
    with_form = found["function_with"], "a call of a function that holds the `with` form"
    yield Row("Call of an @sp.profile function", "ns", found["decorated"], *with_form, factor=1)
    yield Row(
        'with sp.region("x"), left out by its tag', "ns", found["left_out"], *empty, factor=0.6
    )
    empty = found["disabled_empty"], empty[1]
    yield Row('with sp.region("x"), switched off', "ns", found["disabled"], *empty, factor=0.6)


def python_import(rig):
    def importing(module):
        script = (
            f"import time; t = time.perf_counter(); import {module}; print(time.perf_counter() - t)"
        )
        return lambda: float(rig.run(sys.executable, "-S", "-c", script)) * 1e3

    times = medians(21, importing("scope_profiler"), importing("cProfile"))
    baseline = "import cProfile; both without `site`, which would import some of their modules"
    yield Row("import scope_profiler", "ms", *times, baseline, allowance=15)


def tracing(rig):
    package = rig.run("printenv", "PYTHONPATH").strip()
    others = BUILD / "profilers" / sysconfig.get_python_version()
    env = {"PYTHONPATH": f"{package}:{others}"}
    found = rig.numbers(sys.executable, HERE / "tracing.py", env=env)
    take_profile(rig, found["events"])
    for tool, factor in (("cProfile", 0.8), ("VizTracer", 1), ("yappi", 1)):
        baseline = found[tool], f"what {tool} adds to the same call of an empty function"
        yield Row(f"Added to a traced call, beside {tool}", "ns", found["ours"], *baseline, factor)


def memory(rig):
    ranks, events = 2, 50_000_000

    def profiled():
        peak = run_job(rig, ranks, "profiled", events)["peak_rss"]
        take_profile(rig, ranks * events)
        return peak / MEBIBYTE

    def plain():
        return run_job(rig, ranks, "plain", events)["peak_rss"] / MEBIBYTE

    yield Row(
        "Peak memory of a rank, 50 M events and write",
        "MiB",
        *medians(1, profiled, plain),
        f"the same program unprofiled; each of {ranks} ranks has that many events",
        factor=1,
        allowance=32,
    )


def finalize(rig):
    ranks, events = 4, 1_000_000
    sizes = []

    def profiled():
        seconds = run_job(rig, ranks, "profiled", events)["seconds"]
        sizes.append(take_profile(rig, ranks * events))
        return seconds * 1e3

    def raw():
        return run_job(rig, ranks, "raw", sizes[-1] // ranks)["seconds"] * 1e3

    yield Row(
        "Finalize, 4 ranks x 1 M events",
        "ms",
        *medians(7, profiled, raw),
        "a collective MPI-IO write of as many bytes, from open to close, with no sync",
        factor=2,
        allowance=50,
    )


def file_size(rig):
    ranks, events = 4, 1_000_000

    def per_event(compress):
        run_job(rig, ranks, "profiled", events, {"SCOPE_PROFILER_COMPRESS": compress})
        return take_profile(rig, ranks * events) / (ranks * events)

    plain, compressed = medians(3, lambda: per_event(0), lambda: per_event(1))
    row = 20, "an event's two 8-byte times and 4-byte path"
    yield Row("File size per event", "B", plain, *row, allowance=20.1)
    yield Row("File size per event, compressed", "B", compressed, *row, allowance=3)


def mpi_call(rig):
    program = rig.build("mpi_call.c", "mpicc")
    spinning = {"OMPI_MCA_mpi_yield_when_idle": 0}
    found = rig.numbers(*mpirun(1), "scope-launch", "-q", "-o", PROFILE, program, env=spinning)
    with h5py.File(rig.folder / PROFILE) as h5:
        assert len(h5["messages"]) == found.pop("messages"), "messages are missing"
    take_profile(rig, 1)
    baseline = found.pop("clock"), "two clock_gettime calls"
    for calls, added in found.items():
        yield Row(f"Added to each of MPI_{calls}", "ns", added, *baseline, factor=1.5)


def lammps(rig):
    melt = Path("/usr/share/lammps/examples/melt/in.melt").read_text()
    # The size of LAMMPS's own Lennard-Jones benchmark.
    melt = re.sub(r"(?m)^region.*", "region box block 0 20 0 20 0 20", melt)
    (rig.folder / "in.melt").write_text(re.sub(r"(?m)^run.*", f"run {LAMMPS_STEPS}", melt))

    def seconds(*launcher):
        start = time.perf_counter()
        rig.run(*mpirun(2), *launcher, "lmp", "-log", "none", "-in", "in.melt")
        return time.perf_counter() - start

    def profiled():
        elapsed = seconds("scope-launch", "-o", PROFILE)
        take_profile(rig, 10 * LAMMPS_STEPS)
        return elapsed

    yield Row(
        f"LAMMPS melt, 32,000 atoms, {LAMMPS_STEPS:,} steps",
        "s",
        *medians(5, profiled, seconds),
        "the same 2 ranks unprofiled; each from the start of mpirun to its end, write included",
        factor=1.01,
    )


MEASURES = {
    "c": c_region,
    "python": python_region,
    "import": python_import,
    "tracing": tracing,
    "memory": memory,
    "allocations": allocations,
    "finalize": finalize,
    "size": file_size,
    "mpi": mpi_call,
    "gpu": gpu_region,
    "lammps": lammps,
    "export": export_memory,
    "sampling": sampling,
    "report": html_report,
    "inspect": inspect,
    "plots": plots,
}
