"""The cost of a region with counters, beside two bare reads through the back end's own API."""

import os
import shlex
import subprocess

from support import pmu
from support.profile import ROOT, Profile
from support.workload import counts

from .rig import PROFILE, PROGRAMS, Row, medians

ROUNDS = 301
ROUND_NS = 200_000  # far below a time slice, so that other processes disturb few rounds
PAPI_HARDWARE = ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_BR_INS"]
PAPI_SOFTWARE = ["perf::TASK-CLOCK", "perf::PAGE-FAULTS", "perf::CPU-CLOCK"]


def timer(process):
    """A trial: one round in a running counter_reads.c."""
    passes = 1

    def one_round():
        nonlocal passes
        print(passes, file=process.stdin, flush=True)
        answer = process.stdout.readline()
        assert answer, f"{shlex.join(process.args)} failed\n{process.stderr.read()}"
        passes = max(1, int(ROUND_NS / float(answer)))
        return float(answer)

    one_round()
    return one_round


def compare(rig, options, bare, env=None):
    """The nanoseconds of a region under these options, and of the bare program's pass."""
    launcher = rig.run("which", "scope-launch").strip()
    ours = [launcher, "-q", "-o", PROFILE, *options, rig.build(PROGRAMS / "counter_reads.c")]
    pinned = ["taskset", "-c", max(os.sched_getaffinity(0))]
    # The bare program starts second, and shares the registers that ours has programmed.
    forced = (env or {}) | {"LIKWID_FORCE": 1}
    with rig.started(*pinned, *ours, env=env, stdin=subprocess.PIPE) as profiled:
        regions = timer(profiled)
        with rig.started(*pinned, *bare, env=forced, stdin=subprocess.PIPE) as reading:
            times = medians(ROUNDS, regions, timer(reading))
            profiled.communicate(timeout=60)
            reading.communicate(timeout=60)
    assert counts(Profile(rig.folder / PROFILE), (ROOT, "empty")), "the regions have no counts"
    rig.take_profile(ROUNDS)
    return times


def build_bare(rig, backend, *libraries):
    program = rig.folder / f"bare_{backend}"
    flags = ["-O2", "-Wall", "-Wextra", "-D_GNU_SOURCE", f"-DBARE_{backend.upper()}"]
    rig.run("cc", *flags, PROGRAMS / "counter_reads.c", "-o", program, *libraries)
    return program


def has_hardware(rig, backend):
    rig.run("scope-launch", "-q", "-o", PROFILE, "--counters", backend, "-g", "BRANCH", "true")
    has_counts = "no counters" not in Profile(rig.folder / PROFILE).notes()
    rig.take_profile(1)
    return has_counts


def os_cases(rig):
    baseline = "twice getrusage() for the process and its children, and pread() of /proc/self/io"
    yield "OS", baseline, compare(rig, ["-g", "OS"], [build_bare(rig, "os")])


def papi_cases(rig, machine):
    kind, events, env = "real PMU", PAPI_HARDWARE, None
    if not has_hardware(rig, "papi"):
        kind, events = "software events", PAPI_SOFTWARE
        env = machine.software_environment(inherited=True)
    options = ["--counters", "papi", "--events", ",".join(events)]
    times = compare(rig, options, [build_bare(rig, "papi", "-lpapi"), *events], env)
    yield f"PAPI, {kind}", f"two PAPI_read() of {', '.join(events)}, inherited by threads", times


def likwid_cases(rig, machine):
    options = ["--counters", "likwid", "-g", "FLOPS_DP"]
    bare = [build_bare(rig, "likwid", "-llikwid"), "FLOPS_DP"]
    baseline = "twice perfmon_readGroupThreadCounters() and the results of FLOPS_DP, on one CPU"
    if has_hardware(rig, "likwid"):
        yield "LIKWID, real PMU", baseline, compare(rig, options, bare)
        return
    for access in ("daemon", "direct"):
        chosen = [*options, "--likwid-access", access]
        times = compare(rig, chosen, [*bare, access], machine.environment())
        yield f"LIKWID {access}, simulated PMU", baseline, times


def counters(rig):
    folder = rig.folder / "pmu"
    (folder / "machine").mkdir(parents=True)
    machine = pmu.fresh_machine(pmu.build_parts(folder), folder / "machine")
    for cases in (os_cases(rig), papi_cases(rig, machine), likwid_cases(rig, machine)):
        for name, baseline, times in cases:
            yield Row(f"Region with {name}", "ns", *times, baseline, factor=1.1)
