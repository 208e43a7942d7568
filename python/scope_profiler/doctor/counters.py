"""Each counter back end: whether it counts, and which permission it lacks."""

from __future__ import annotations

import glob
import os
import platform
import shutil
import stat

from .bench import PYTHON, Bench, Verdict, kernel_setting

_GROUPS = {"likwid": "BRANCH", "papi": "CPI", "os": "OS"}
_CORE_PMUS = ("cpu", "cpu_core", "armv*", "cpum_cf")


def check(backend: str, bench: Bench) -> Verdict:
    if backend != "os":
        bench.need(f"{backend}.so", backend.upper(), f"build it again with --with-{backend}")
    group = _GROUPS[backend]
    trial = bench.launch("--counters", backend, "--group", group, *PYTHON, "sum(range(10**6))")
    if trial.status != 0 or not trial.file.exists():
        return Verdict("limited", trial.cause, _remedy(backend))
    with trial.open() as file:
        names, counts = file["counter_names"][()], file["counters"][()]
    if not counts["value"][names["group"][counts["counter"]] == group.encode()].any():
        cause = "; ".join(trial.read().notes) or "its counters did not move"
        return Verdict("limited", f"the group {group} has no counts: {cause}", _remedy(backend))
    return Verdict("ok", f"the group {group} was counted")


def _has_pmu() -> bool:
    return any(glob.glob(f"/sys/bus/event_source/devices/{name}") for name in _CORE_PMUS)


def _remedy(backend: str) -> str:
    if backend == "os":
        return "mount /proc, which the counts of I/O come from"
    if not _has_pmu():
        return (
            "the kernel shows no hardware counters, as in most virtual machines; "
            "give the machine a PMU, or use --group OS"
        )
    return _likwid_remedy() if backend == "likwid" else _perf_remedy()


def _perf_remedy() -> str:
    level = kernel_setting("/proc/sys/kernel/perf_event_paranoid") or "0"
    if int(level) > 2 and os.geteuid() != 0:
        return f"perf_event_paranoid is {level}; as root: sysctl kernel.perf_event_paranoid=2"
    return (
        "if papi_avail lists no event, build with a PAPI that knows this CPU; "
        "in a container, allow the system call perf_event_open"
    )


def _likwid_remedy() -> str:
    if platform.machine() != "x86_64":
        return _perf_remedy()
    if not os.path.exists("/dev/cpu/0/msr"):
        return "/dev/cpu/0/msr does not exist; as root: modprobe msr"
    daemon = shutil.which("likwid-accessD", path=f"{os.environ.get('PATH')}:/usr/sbin")
    if daemon and os.geteuid() != 0 and not os.stat(daemon).st_mode & stat.S_ISUID:
        return f"{daemon} cannot open the registers; as root: chmod u+s {daemon}"
    if not daemon and not os.access("/dev/cpu/0/msr", os.R_OK | os.W_OK):
        return "/dev/cpu/0/msr is root's; put a set-uid likwid-accessD on PATH"
    return (
        "if likwid-perfctr -i does not know this CPU, build with a newer LIKWID; "
        "if another tool holds the counters, LIKWID_FORCE=1 takes them"
    )
