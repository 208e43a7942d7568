"""CPU time and peak memory at ten times the events, regions, threads and ranks."""

import os
import re
import shutil
import statistics
import sys

from support.harness import mpirun
from support.writing import as_rank

from .rig import HERE, PROFILE, Row

MEBIBYTE = 1 << 20
TENFOLD = 11  # with a tenth for noise
LAUNCH = "scope-launch", "-o", PROFILE
READ = f"""
import scope_profiler as sp
results = sp.load("{PROFILE}")
assert len(results.summary()) > 1 and len(results["region-0"].durations) > 0
"""


def job(rig, threads, regions, calls, writer="mpi"):
    return rig.build("programs/scale_job.c", "mpicc"), writer, threads, regions, calls


def usage(rig, step, *command):
    return rig.numbers(sys.executable, HERE / "programs/scale_usage.py", step, *command)


def _read_and_remove(rig, events):
    found = usage(rig, "inspect", "scope-profiler", "inspect", PROFILE)
    found |= usage(rig, "reader", sys.executable, "-c", READ)
    rig.take_profile(events)
    return found


def _compare(name, baseline, small, large, rounds=3):
    """Each trial returns the figures `<step>_seconds` and `<step>_peak`."""
    samples = [(large(), small()) for _ in range(rounds)]
    for key in samples[0][0]:
        step, what = key.split("_")
        unit, scale = ("ms", 1e-3) if what == "seconds" else ("MiB", MEBIBYTE)
        figures = (statistics.median(pair[i][key] for pair in samples) / scale for i in (0, 1))
        title = f"{name}: {step}, {'CPU time' if unit == 'ms' else 'memory'}"
        yield Row(title, unit, *figures, baseline, TENFOLD)


def _recorded(rig, ranks, threads, regions, calls):
    def trial():
        found = rig.numbers(*mpirun(ranks), *LAUNCH, *job(rig, threads, regions, calls))
        return found | _read_and_remove(rig, ranks * threads * regions * calls)

    return trial


def scale_events(rig):
    trials = (_recorded(rig, 1, 1, 10, calls) for calls in (500_000, 5_000_000))
    yield from _compare("50 M events", "5 M; one rank, 10 regions", *trials)


def scale_regions(rig):
    trials = (_recorded(rig, 1, 1, regions, 10) for regions in (10_000, 100_000))
    yield from _compare("100,000 regions", "10,000; one rank, 10 calls of each", *trials)


def scale_threads(rig):
    trials = (_recorded(rig, 1, threads, 100, 1000) for threads in (26, 256))
    yield from _compare("256 threads", "26; one rank, 100,000 events on each thread", *trials)


def scale_ranks(rig):
    trials = (_recorded(rig, ranks, 1, 100, 1000) for ranks in (13, 128))
    baseline = "13; 100,000 events on each rank; record and write are rank 0's"
    yield from _compare("128 ranks", baseline, *trials, rounds=1)


def _record_one_rank(rig):
    """The other rank of its job never comes, so its journals are kept."""
    rig.run(*LAUNCH, *job(rig, 1, 100, 10, writer="serial"), env=as_rank(0, 2))
    rig.take_profile(1000)
    (run,) = (rig.folder / f"{PROFILE}.journal").iterdir()
    return run.rename(rig.folder / run.name)


def _multiply(model, run, ranks):
    """Gives a run that many ranks, whose files are links to those of the model's rank 0."""
    run.mkdir(parents=True)
    manifest = (model / "manifest").read_bytes()
    (run / "manifest").write_bytes(re.sub(rb"\0ranks=2\0", b"\0ranks=%d\0" % ranks, manifest))
    for rank in range(ranks):
        shutil.copytree(model / "rank-0", run / f"rank-{rank}", copy_function=os.link)


def scale_merge(rig):
    model = _record_one_rank(rig)

    def merged(ranks):
        def trial():
            _multiply(model, rig.folder / f"{PROFILE}.journal" / model.name, ranks)
            found = usage(rig, "merge", "scope-merge", PROFILE)
            assert not (rig.folder / f"{PROFILE}.journal").exists(), "the journals were kept"
            return found | _read_and_remove(rig, ranks * 1000)

        return trial

    baseline = "1,638; 100 regions and 1,000 events in each, merged and removed by one process"
    yield from _compare("16,384 journals", baseline, merged(1638), merged(16384), rounds=1)
    shutil.rmtree(model)
