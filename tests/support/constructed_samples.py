"""Adds imagined samples of CPU time and memory to a constructed profile."""

from dataclasses import dataclass

import h5py
import numpy as np

from support.constructed import MS, Job

MIB = 1 << 20
SAMPLE = 10 * MS
_COLUMNS = {
    "frames": "function:s file:s line module:s kind:s own text:s",
    "stacks": "parent frame",
    "samples": "rank lane path stack samples python_ns native_ns system_ns",
    "memory": "rank process lane path stack allocations allocated_bytes peak_bytes at_peak_bytes "
    "unfreed_bytes unfreed_error_bytes growth_steps growth_start_ns growth_end_ns",
    "memory_peaks": "rank process frame region peak_bytes",
    "memory_processes": "rank process pid is_rank has_ended peak_bytes at_ns unfreed_bytes "
    "interval_bytes",
    "memory_timeline": "rank process at_ns rss_bytes live_bytes",
}


@dataclass
class Line:
    """Called from main. `samples`, and the MiB that it `holds` or `leaks`, may be lists by rank."""

    number: int
    text: str
    samples: object = 0
    holds: object = 0
    leaks: object = 0
    function: str = "work"


def _rows(lines, size, end, path):
    for rank in range(size):
        held = kept = 0
        for stack, line in enumerate(lines, 1):
            amounts = line.samples, line.holds, line.leaks
            count, holds, leaks = (int(np.broadcast_to(it, size)[rank]) for it in amounts)
            if count:
                parts = count * SAMPLE * 7 // 10, count * SAMPLE // 5, count * SAMPLE // 10
                yield "samples", (rank, rank, path, stack, count, *parts)
            if peak := (holds + leaks) * MIB:
                sizes = 10, peak + 2 * holds * MIB, peak, peak, leaks * MIB, 0
                yield "memory", (rank, 0, rank, path, stack, *sizes, 10 * bool(leaks), 0, end)
            held, kept = held + peak, kept + leaks * MIB
        if any(np.any(line.holds) or np.any(line.leaks) for line in lines):
            yield "memory_processes", (rank, 0, 100 + rank, 1, 1, held, end, kept, 1 << 16)
            yield "memory_timeline", (rank, 0, 0, 20 * MIB, 0)
            yield "memory_timeline", (rank, 0, end, 20 * MIB + held, held)


def sampled_job(file, lines, size=2, source="/src/app.py", region="solve"):
    """A second in `region`, or with None in no region. A line's time is 70% Python."""
    job = Job(size)
    job.work(region, 1000)
    job.collective()
    job.write(file)
    frames = [("main", source, 99, "", "python", 1, "work()")]
    frames += [(it.function, source, it.number, "", "python", 1, it.text) for it in lines]
    tables = {"frames": frames, "stacks": [(-1, 0), *((0, at) for at in range(1, len(frames)))]}
    for name, row in _rows(lines, size, 1000 * MS, int(bool(region))):
        tables.setdefault(name, []).append(row)
    with h5py.File(file, "a") as h5:
        for name, columns in _COLUMNS.items():
            kinds = [
                (it.removesuffix(":s"), h5py.string_dtype() if ":" in it else "i8")
                for it in columns.split()
            ]
            h5[name] = np.array(tables.get(name, []), kinds)
    return file
