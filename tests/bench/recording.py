"""What one region, traced call or MPI call costs."""

import statistics
import sys
import sysconfig

import h5py

from support.harness import BUILD, mpirun

from .rig import PROFILE, PROGRAMS, Row, medians

RUNS = 15
CLOCK = "two clock_gettime calls"
CALIPER_CONFIGS = {"runtime-report": "(output=caliper.txt)", "event-trace": "(output=caliper.cali)"}


def _median_of_each(runs):
    return {name: statistics.median(run[name] for run in runs) for name in runs[0]}


def _median_row(name, runs, ours, baseline, baseline_name, factor):
    """The run with the median ratio. On a shared core, ratios change from second to second."""
    runs = sorted(runs, key=lambda run: run[ours] / run[baseline])
    low, high = (run[ours] / run[baseline] for run in (runs[0], runs[-1]))
    middle = runs[len(runs) // 2]
    baseline_name += f"; {len(runs)} ratios from {low:.2f} to {high:.2f}"
    return Row(name, "ns", middle[ours], middle[baseline], baseline_name, factor)


def _c_runs(rig, threads):
    """Our runs, and those of each of Caliper's configurations."""
    runs = {"ours": []}
    for _ in range(RUNS):
        env = {"SCOPE_PROFILER_QUIET": 1, "SCOPE_PROFILER_MAX_SIZE": None}
        runs["ours"].append(rig.numbers(rig.build("programs/region.c"), threads, 200_000, env=env))
        rig.take_profile(runs["ours"][-1]["events"])
        for config, options in CALIPER_CONFIGS.items() if rig.caliper_version else ():
            program = rig.build("programs/region.c", on_caliper=True)
            env = {"CALIPER_CONFIG": config + options}
            runs.setdefault(config, []).append(rig.numbers(program, threads, 20_000, env=env))
    return runs


def c_region(rig):
    for threads, name in ((1, "C region, one thread"), (2, "C region, two threads")):
        caliper = _c_runs(rig, threads)
        ours = caliper.pop("ours")
        yield _median_row(name, ours, "region", "cycles", "two cycle-counter reads", 1.35)
        yield _median_row("  beside clock_gettime", ours, "region", "clock", CLOCK, 0.75)
        for config, theirs in caliper.items():
            times = (_median_of_each(runs)["region"] for runs in (ours, theirs))
            baseline = "the same program on Caliper"
            yield Row(f"  beside Caliper's {config}", "ns", *times, baseline, speedup=7)


def python_region(rig):
    found = rig.numbers(sys.executable, PROGRAMS / "region.py")
    rig.take_profile(found["events"])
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
    yield from _beside_pure_python(rig)


def _beside_pure_python(rig):
    releases = (BUILD / "namesake").iterdir()
    newest = max(releases, key=lambda folder: [int(part) for part in folder.name.split(".")])
    command = sys.executable, PROGRAMS / "common_forms.py"
    ours, theirs = [], []
    for _ in range(5):
        theirs.append(rig.numbers(*command, env={"PYTHONPATH": newest}))
        (rig.folder / PROFILE).unlink()
        ours.append(rig.numbers(*command))
        rig.take_profile(1_500_000)
    ours, theirs = _median_of_each(ours), _median_of_each(theirs)
    baseline = f"the same script on the pure-Python scope-profiler {newest.name}"
    forms = {"named": 'with sp.region("x")', "kept": "with region", "decorated": "@sp.profile"}
    for form, name in forms.items():
        yield Row(
            f"{name}, beside pure Python", "ns", ours[form], theirs[form], baseline, speedup=3
        )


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
    found = rig.numbers(sys.executable, PROGRAMS / "tracing.py", env=env)
    rig.take_profile(found["events"])
    for tool, factor in (("cProfile", 0.8), ("VizTracer", 1), ("yappi", 1)):
        baseline = found[tool], f"what {tool} adds to the same call of an empty function"
        yield Row(f"Added to a traced call, beside {tool}", "ns", found["ours"], *baseline, factor)


def _mpi_run(rig):
    program = rig.build("programs/mpi_call.c", "mpicc")
    spinning = {"OMPI_MCA_mpi_yield_when_idle": 0}
    found = rig.numbers(*mpirun(1), "scope-launch", "-q", "-o", PROFILE, program, env=spinning)
    with h5py.File(rig.folder / PROFILE) as h5:
        assert len(h5["messages"]) == found.pop("messages"), "messages are missing"
    rig.take_profile(1)
    return found


def mpi_call(rig):
    runs = [_mpi_run(rig) for _ in range(RUNS)]
    for calls in runs[0]:
        if calls != "clock":
            yield _median_row(f"Added to each of MPI_{calls}", runs, calls, "clock", CLOCK, 1.5)
