"""The plots of counters and messages. Hardware counts are the simulated PMU's, through LIKWID."""

from pathlib import Path

import h5py
import numpy as np
import pytest
from pytest import approx

from support.constructed import Job, dtype_of
from support.harness import run
from support.plotting import bar_lengths, lines, notes, titled
from support.workload import FILE, launch, region, work

GROUP = """EVENTSET
PMC0 RETIRED_INSTRUCTIONS
PMC1 CPU_CLOCKS_UNHALTED
PMC2 RETIRED_SSE_AVX_FLOPS_ALL
DFC0 DRAM_CHANNEL_0
METRICS
CPI PMC1/PMC0
DP [MFLOP/s] 1.0E-06*PMC2/time
Memory bandwidth [MBytes/s] 1.0E-06*DFC0*64/time
"""


def replace_table(file, name, rows, dtype):
    with h5py.File(file, "a") as h5:
        h5.pop(name, None)
        h5[name] = np.array(rows, dtype)


def test_counters_and_roofline_of_a_counted_run(sp, draw, pmu, workload):
    Path("mine.txt").write_text(GROUP)
    steps = region("dense", *work(1000, 500, 64_000), "memory", 100)
    steps += region("stream", *work(1000, 3000, 1600), "memory", 200)
    steps += region("idle", *work(10, 10, 0))
    flags = "--counters", "likwid", "--likwid-access", "direct", "-g", "mine.txt"
    run(*launch(*flags, workload, *steps), env=pmu.environment())
    filters = {"exclude": "scope"}

    _, panels = draw("counters", FILE, **filters)
    assert list(titled(panels)) == ["CPI", "DP [MFLOP/s]", "Memory bandwidth [MBytes/s]"]
    assert bar_lengths(panels[0], "profile", 1) == {"dense": 0.5, "stream": 3, "idle": 1}
    _, (axes,) = draw("likwid", FILE, metric="DRAM_CHANNEL_0", **filters)
    assert bar_lengths(axes, "profile", 1) == {"dense": 100, "stream": 200, "idle": 0}
    assert bar_lengths(draw("perf_events", FILE, **filters)[1][0], "profile", 1)["dense"] == 2
    with pytest.raises(ValueError, match="no metric or counter 'MFLOPS'; there are: CPI; DP"):
        draw("counters", FILE, metric="MFLOPS")

    figure, (axes,) = draw("roofline", FILE, **filters)
    gflops = 64_000 / sp.load(FILE)["dense"].total_duration / 1e9
    assert list(lines(axes)) == ["dense", "stream"], "no ceiling is made up"
    assert lines(axes)["dense"] == [approx([10]), approx([gflops])]
    assert lines(axes)["stream"][0] == approx([0.125])
    assert "lack of FLOP or bytes: 1" in notes(figure)
    shown = lines(draw("roofline", FILE, peak_flops=80, peak_bandwidth=20)[1][0])
    (left, ridge), slope = shown["peak: 20 GB/s"]
    assert (ridge, slope, shown["peak: 80 GFLOP/s"][1]) == (4, approx([20 * left, 80]), [80, 80])


def dealt_groups(scope):
    """In 10 ms, each of three ranks does 2e7 FLOP and moves 1e7 bytes. Rank 1 counts the bytes."""
    job = Job(3)
    job.work("a", 10)
    file, text = job.write(), h5py.string_dtype()
    columns = [(name, text) for name in ("name", "group", "backend", "scope")]
    counters = [("F", "FLOPS_DP", "papi", "rank", "F"), ("B", "MEM", "papi", scope, "B")]
    metrics = [
        ("DP [MFLOP/s]", "FLOPS_DP", "papi", "rank", "1e-6*F/time"),
        ("Memory read bandwidth, estimated [MBytes/s]", "MEM", "papi", scope, "1e-6*B/time"),
    ]
    replace_table(file, "counter_names", counters, [*columns, ("symbol", text)])
    replace_table(file, "metric_names", metrics, [*columns, ("formula", text)])
    counts = [(0, 0, 1, 0, 2e7), (1, 1, 1, 1, 1e7), (2, 2, 1, 0, 2e7)]
    replace_table(file, "counters", counts, dtype_of("counters"))
    return file


def test_a_roofline_from_groups_that_were_dealt_round_the_ranks(draw):
    figure, (axes,) = draw("roofline", dealt_groups("rank"))
    assert lines(axes) == {"a": [approx([2]), approx([6])]}
    assert "An estimate" in notes(figure)
    with pytest.raises(ValueError, match="needs one group that has both"):
        draw("roofline", dealt_groups("socket"))


def ring(size):
    job = Job(size)
    job.work("a", 1)
    rows = [(rank, (rank + 1) % size, 3, 100 * (rank + 1)) for rank in range(size)]
    columns = [(name, "i8") for name in ("sender", "receiver", "messages", "bytes")]
    replace_table(file := job.write(), "message_matrix", rows, columns)
    return file


def test_communication_matrix(draw):
    def cells(**options):
        return draw("communication_matrix", ring(3), **options)[1][0].images[0].get_array().tolist()

    assert cells() == [[None, 100, None], [None, None, 200], [300, None, None]]
    assert cells(metric="messages", ranks=[0, 2]) == [[None, None], [3, None]]


def test_a_binned_matrix_keeps_every_byte(draw):
    figure, (axes,) = draw("communication_matrix", ring(1000))
    cells = axes.images[0].get_array()
    assert (cells.shape, cells.sum(), cells[0, 1]) == ((125, 125), 100 * 500_500, 800)
    assert "1,000 ranks in bins of 8" in notes(figure)
