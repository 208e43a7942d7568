"""The node: its clock, the binding of ranks, and the file system of the journals."""

from __future__ import annotations

import os
import re
import shutil

from ..base.installation import COMMANDS_FOLDER
from .bench import PYTHON, Bench, Verdict, kernel_setting
from .software import plain_run

_CLOCK_SOURCE = "/sys/devices/system/clocksource/clocksource0/{}_clocksource"
_SLOW_CLOCKS = ("hpet", "acpi_pm", "jiffies", "refined-jiffies")
_IN_MEMORY = ("tmpfs", "ramfs")
_ROOM_FOR_BUDGET = 20 * (256 << 20)  # the default timeline takes up to 5% of the free space


def check_clock(bench: Bench) -> Verdict:
    trial = bench.once(plain_run)
    if not trial.file.exists():
        return Verdict("skipped", "this check needs a profile")
    metadata = trial.read().metadata
    source = kernel_setting(_CLOCK_SOURCE.format("current")) or "unknown"
    found = f"regions are timed by {metadata['clock']} (the kernel's source is {source})"
    if cost := metadata.get("event_cost_ns"):
        found += f", at {cost:.0f} ns a call"
    if source not in _SLOW_CLOCKS:
        return Verdict("ok", found)
    remedy = "ask why the kernel gave up the cycle counter: dmesg | grep clocksource"
    if "tsc" in (kernel_setting(_CLOCK_SOURCE.format("available")) or "").split():
        remedy = f"as root: echo tsc > {_CLOCK_SOURCE.format('current')}"
    return Verdict("limited", f"{found}; that source is slow to read", remedy)


def check_pinning(bench: Bench) -> Verdict:
    script = "import os; print(*sorted(os.sched_getaffinity(0)))"
    trial = bench.launch("--pin", "cores", *PYTHON, script, env={"OMP_NUM_THREADS": "1"})
    remedy = "load the hwloc of this build, and unset HWLOC_XMLFILE and HWLOC_SYNTHETIC"
    if trial.status != 0:
        return Verdict("limited", trial.cause, remedy)
    allowed, bound = os.sched_getaffinity(0), set(map(int, trial.stdout.split()))
    topology = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    if len({kernel_setting(topology.format(cpu)) for cpu in bound}) > 1:
        return Verdict("limited", f"a rank that asked for a core kept {len(bound)} CPUs", remedy)
    cpus = ",".join(map(str, sorted(bound)))
    return Verdict("ok", f"a rank was bound to one core: CPU {cpus}, of {len(allowed)} allowed")


def _file_system(folder: str) -> str:
    """The type of the last and longest mount that holds the folder."""
    real, kind, longest = os.path.join(os.path.realpath(folder), ""), "unknown", 0
    for line in (kernel_setting("/proc/self/mounts") or "").splitlines():
        _, escaped, this_kind, *_ = line.split(" ")
        point = re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), escaped)
        if real.startswith(os.path.join(point, "")) and len(point) >= longest:
            kind, longest = this_kind, len(point)
    return kind


def check_journal(bench: Bench) -> Verdict:
    bench.need_launcher()
    if bench.refusal:
        found = f"no profile can be written in {bench.folder}: {bench.refusal.strerror}"
        return Verdict("failed", found, "start jobs in another folder, or name one with --output")
    folder = os.environ.get("SCOPE_PROFILER_JOURNAL_DIR") or bench.folder
    elsewhere = "keep journals on another file system, with --journal-dir"
    killed = bench.launch("--pin", "none", *PYTHON, "import os; os.kill(os.getpid(), 9)")
    merged = bench.run(os.path.join(COMMANDS_FOLDER, "scope-merge"), "-q", "--ended", killed.file)
    if merged.status != 0:
        cause = killed.cause if killed.stderr else merged.cause
        return Verdict("failed", f"a killed rank left no profile: {cause}", elsewhere)
    if killed.stderr:
        return Verdict("limited", killed.cause, elsewhere)
    kind, free = _file_system(folder), shutil.disk_usage(folder).free
    place = f"{folder} ({kind}, {free / 2**30:.1f} GiB free)"
    found = f"a killed rank's profile was recovered from {place}"
    if kind in _IN_MEMORY:
        return Verdict("limited", f"{found}, where journals take the job's memory", elsewhere)
    if free < _ROOM_FOR_BUDGET:
        remedy = f"free some space, or {elsewhere}"
        return Verdict("limited", f"{found}, so the default timeline is shorter", remedy)
    return Verdict("ok", found)
