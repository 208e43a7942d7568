"""What a rank asks of MPI and of the file system, from launch to exit, as ranks are added."""

import collections
import statistics

from support.harness import mpirun

from .rig import PROGRAMS, Row
from .scale import LAUNCH, job

SIZES = 8, 32, 128
POINT_TO_POINT = "Send", "Isend", "Recv", "Imrecv", "Sendrecv"
# Open MPI's own count of all that a rank sends, for collectives and MPI-IO too.
MONITORING = {
    "OMPI_MCA_pml": "ob1,monitoring",
    "OMPI_MCA_pml_monitoring_enable": 2,
    "OMPI_MCA_pml_monitoring_enable_output": 3,
    "OMPI_MCA_pml_monitoring_filename": "sent",
}


def _take_lines(path):
    lines = path.read_text().splitlines()
    path.unlink()
    return lines


def _calls_of(rig, rank):
    found = collections.Counter()
    (rig.folder / f"opens-{rank}").unlink()
    for name, calls, size in map(str.split, _take_lines(rig.folder / f"calls-{rank}")):
        kind = "point-to-point" if name in POINT_TO_POINT else "collective"
        found[f"{kind} calls"] += 0 if name.endswith("_at") else int(calls)
        found["KiB in calls"] += int(size) / 1024
    return found


def _received(rig, ranks):
    received = [0] * ranks
    for rank in range(ranks):
        for line in _take_lines(rig.folder / f"sent.{rank}.prof"):
            if line.startswith(("E\t", "I\t")):
                _, _, peer, size, *_ = line.split()
                received[int(peer)] += int(size) / 1024
    return received


def _count_mpi(rig, ranks, *options):
    preload = rig.folder / "scale_calls.so"
    flags = "-O2", "-D_GNU_SOURCE", "-shared", "-fPIC"
    rig.run("mpicc", *flags, PROGRAMS / "scale_calls.c", "-o", preload)
    start = mpirun(ranks, "-x", f"LD_PRELOAD={preload}")
    rig.run(*start, *LAUNCH, *options, *job(rig, 1, 10, 10_000), env=MONITORING)
    rig.take_profile(ranks * 100_000)
    first, *others = (_calls_of(rig, rank) for rank in range(ranks))
    found = {f"{key}, most": max(rank[key] for rank in others) for key in first}
    found["KiB received, median"] = statistics.median(_received(rig, ranks))
    return found | {"KiB in calls, rank 0": first["KiB in calls"]}


def _count_files(rig, ranks):
    """System calls on the run's folder. The looks at the verdict depend on the wait, and the
    observer's on the length of the run, so both are left out."""
    strace = "strace -qq -y -f --seccomp-bpf -e trace=%file,getdents64"
    trace = f'exec {strace} -o "files-$OMPI_COMM_WORLD_RANK" "$@"'
    rig.run(*mpirun(ranks), "sh", "-c", trace, "sh", *LAUNCH, *job(rig, 1, 10, 10))
    rig.take_profile(ranks * 100)
    counts, polls = [], []
    for rank in range(ranks):
        lines = _take_lines(rig.folder / f"files-{rank}")
        observer = next(
            line.split()[0] for line in lines if "/scope-observer" in line and "execve(" in line
        )
        lines = [line for line in lines if ".journal" in line and line.split()[0] != observer]
        waiting = _after(lines, "/ready-0", "readlink(")
        counts.append(len(lines) - waiting)
        polls.append(waiting)
    return {
        "file operations, median": statistics.median(counts),
        "file operations, most": max(counts),
        "those of the meeting, median": statistics.median(polls),
    }


def _after(lines, first, last):
    """How many lines there are from the first with one text to the first with the other."""
    start, end = (next(i for i, line in enumerate(lines) if text in line) for text in (first, last))
    return end - start


def _rows(name, small, medium, large):
    """What grows with the logarithm adds as much at each size; what grows with the ranks adds four
    times as much. The target leaves a tenth for noise."""
    for key, ours in large.items():
        growth, factor = ("linear", 4) if key.endswith("rank 0") else ("logarithmic", 1)
        expected = medium[key] + factor * max(0, medium[key] - small[key])
        baseline = f"{growth} growth from {small[key]:.1f} on 8 ranks and {medium[key]:.1f} on 32"
        yield Row(f"{name}: {key}", "", ours, expected, baseline, 1.1)


def scale_calls(rig):
    yield from _rows("128 ranks", *(_count_mpi(rig, ranks) for ranks in SIZES))
    compressed = (_count_mpi(rig, ranks, "--compress") for ranks in SIZES)
    key = "KiB in calls, most"
    yield from _rows("Compressed", *({key: found[key]} for found in compressed))


def scale_files(rig):
    yield from _rows("128 ranks", *(_count_files(rig, ranks) for ranks in SIZES))
