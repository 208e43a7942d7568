"""What the launch and the write cost, in time, memory and bytes."""

from support.harness import mpirun

from .rig import PROFILE, Row, medians

MEBIBYTE = 1 << 20


def run_job(rig, ranks, mode, amount, env=None):
    env = {"SCOPE_PROFILER_QUIET": 1} | (env or {})
    return rig.numbers(*mpirun(ranks), rig.build("programs/job.c", "mpicc"), mode, amount, env=env)


def launch(rig):
    program = rig.build("programs/empty.c")

    def launched():
        seconds = rig.seconds("scope-launch", "-o", PROFILE, program)
        rig.take_profile(1)
        return seconds * 1e3

    times = medians(31, launched, lambda: rig.seconds(program) * 1e3)
    baseline = "the same program without scope-launch, from its start to its end"
    yield Row("Launch and write, empty serial program", "ms", *times, baseline, 1, allowance=50)


def memory(rig):
    ranks, events = 2, 50_000_000

    def profiled():
        peak = run_job(rig, ranks, "profiled", events)["peak_rss"]
        rig.take_profile(ranks * events)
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
        sizes.append(rig.take_profile(ranks * events))
        return seconds * 1e3

    def raw():
        return run_job(rig, ranks, "raw", sizes[-1] // ranks)["seconds"] * 1e3

    def caliper():
        program = rig.build("programs/job.c", "mpicc", on_caliper=True)
        env = {"CALIPER_CONFIG": "event-trace"}
        seconds = rig.numbers(*mpirun(ranks), program, "profiled", events, env=env)["seconds"]
        traces = [path for path in rig.folder.glob("*.cali") if path.name != "caliper.cali"]
        assert len(traces) == ranks, "traces are missing"
        for path in traces:
            path.unlink()
        return seconds * 1e3

    ours, plain, *peer = medians(7, profiled, raw, *([caliper] if rig.caliper_version else []))
    baseline = "a collective MPI-IO write of as many bytes, from open to close, with no sync"
    yield Row("Finalize, 4 ranks x 1 M events", "ms", ours, plain, baseline, 2, allowance=50)
    if peer:
        baseline = "the flush of Caliper's event-trace in the same program, to a file for each rank"
        yield Row("  beside Caliper's event-trace", "ms", ours, *peer, baseline, speedup=10)


def file_size(rig):
    ranks, events = 4, 1_000_000

    def per_event(compress):
        run_job(rig, ranks, "profiled", events, {"SCOPE_PROFILER_COMPRESS": compress})
        return rig.take_profile(ranks * events) / (ranks * events)

    plain, compressed = medians(3, lambda: per_event(0), lambda: per_event(1))
    row = 20, "an event's two 8-byte times and 4-byte path"
    yield Row("File size per event", "B", plain, *row, allowance=20.1)
    yield Row("File size per event, compressed", "B", compressed, *row, allowance=3)
