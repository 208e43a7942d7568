"""One rank with more than 4 GiB of events, written each way and read back row by row."""

import h5py
import numpy

from support.harness import mpirun

from .rig import PROFILE, Row
from .scale import LAUNCH, MEBIBYTE, TENFOLD, job, usage

REGIONS, CALLS, FEW_CALLS = 10, 22_000_000, 1000
PIECE = 1_000_000
UNLIMITED = *LAUNCH, "--max-size", "8G"


def _check_rank(h5, rank, calls):
    """Its regions' calls follow each other, and add up to what the statistics say."""
    events = h5[f"ranks/{rank}/events"]
    stats = [row for row in h5[f"ranks/{rank}/stats"][:] if row["calls"] == calls]
    assert len(stats) == REGIONS and len(events) == REGIONS * calls + 1
    end = 0
    for first, expected in zip(range(0, REGIONS * calls, calls), stats, strict=True):
        total = 0
        for start in range(first, first + calls, PIECE):
            rows = events[start : min(start + PIECE, first + calls)]
            ends = rows["start_ns"] + rows["duration_ns"]
            assert (rows["path"] == expected["path"]).all(), f"wrong path near row {start}"
            assert (rows["start_ns"] >= numpy.append(end, ends[:-1])).all(), f"row {start}"
            end, total = ends[-1], total + rows["duration_ns"].sum()
        # Each duration is rounded to a nanosecond.
        assert abs(total - expected["total_ns"]) <= calls


def _check_and_remove(rig, writer, *calls_by_rank):
    with h5py.File(rig.folder / PROFILE) as h5:
        assert h5.attrs["writer"] == writer
        for rank, calls in enumerate(calls_by_rank):
            _check_rank(h5, rank, calls)
    size = rig.take_profile(REGIONS * sum(calls_by_rank))
    assert (size > 1 << 32) == (CALLS in calls_by_rank)


def _collective(rig, calls):
    """The rows of rank 1 lie behind all of rank 0's."""
    second = "-n", 1, *UNLIMITED, *job(rig, 1, REGIONS, FEW_CALLS)
    found = rig.numbers(*mpirun(1), *UNLIMITED, *job(rig, 1, REGIONS, calls), ":", *second)
    _check_and_remove(rig, "collective", calls, FEW_CALLS)
    return found["write_seconds"], found["write_peak"] / MEBIBYTE


def _merged(rig, calls):
    found = usage(rig, "job", *UNLIMITED, *job(rig, 1, REGIONS, calls, writer="serial"))
    _check_and_remove(rig, "merge", calls)
    return found["job_seconds"], found["job_peak"] / MEBIBYTE


def scale_huge(rig):
    baseline = "a tenth of its 220 M events"
    for step, trial in ("collective write", _collective), ("record and merge", _merged):
        (seconds, peak), (base_seconds, base_peak) = trial(rig, CALLS), trial(rig, CALLS // 10)
        yield Row(f"4.1 GiB: {step}, CPU time", "s", seconds, base_seconds, baseline, TENFOLD)
        yield Row(f"4.1 GiB: {step}, memory", "MiB", peak, base_peak, baseline, factor=1.1)
