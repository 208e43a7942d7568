"""The view's totals and streamed percentiles, against the results' arrays of every call."""

import tracemalloc

import h5py
import numpy as np
import pytest
from bench.profiles import events_profile, ranks_profile
from pytest import approx

from support.commands import command
from support.constructed import Job
from support.harness import SOURCE

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def with_percentiles(view):
    return {
        name
        for name, p50 in zip(view.regions.names, view.regions.durations.p50, strict=True)
        if p50 >= 0
    }


def irregular_job(steps=40):
    """With a recursion, a region under two callers, and ranks that skip regions."""
    random, job = np.random.default_rng(1), Job(5)
    for _ in range(steps):
        with job.region("descend"):
            job.work("leaf", random.lognormal(0, 2, 5) * (random.random(5) < 0.7))
            with job.region("descend", [1, 3]):
                job.work("leaf", random.random(5) * [0, 1, 0, 1, 0])
        job.work("rare", [0, 0, 0, 0, 7])
    return job.write()


FILES = {
    "irregular": irregular_job,
    "real": lambda: SOURCE / "tests/formats/1/finished.h5",
    "killed": lambda: SOURCE / "tests/formats/1/killed-merged.h5",
    "tasks": lambda: SOURCE / "tests/formats/1/modes-merged.h5",
}


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("piece", [7, 1 << 14])
def test_the_table_equals_the_calls(sp, monkeypatch, file, piece):
    monkeypatch.setattr("scope_profiler.model.totals._BLOCK_ROWS", piece)
    monkeypatch.setattr("scope_profiler.model.view._ROWS_AT_ONCE", piece)
    monkeypatch.setattr("scope_profiler.format.stream._CHUNK_ROWS", 20 * piece)
    results = sp.read_h5(FILES[file]())
    table, cells = results.view.regions, results.view.regions.by_rank()
    assert table.names == results.region_names != []
    for row, region in enumerate(results):
        parts = {row * results.num_ranks + rank: part for rank, part in region.regions.items()}
        for totals, at, calls in (table, row, region), *((cells, *it) for it in parts.items()):
            check_calls(totals, at, calls)
        totals = {
            rank: sum(
                path.total_duration
                for path in part.call_paths
                if region.name not in path.names[:-1]
            )
            for rank, part in region.regions.items()
        }
        mean, most = np.mean([*totals.values()]), max(totals.values())
        assert (table.total[row], table.ranks[row]) == (approx(sum(totals.values())), len(totals))
        assert table.slowest_rank[row] == max(totals, key=totals.get)
        assert table.imbalance[row] == approx(100 * (most / mean - 1), abs=1e-9)


def check_calls(totals, row, region):
    times = region.durations
    assert totals.calls[row] == len(times)
    if not len(times):
        assert np.isnan([totals.avg[row], totals.min[row], totals.durations.p50[row]]).all()
        return
    found = totals.avg[row], totals.min[row], totals.max[row], totals.exclusive[row] / len(times)
    own = region.exclusive_durations.mean()
    assert found == approx((times.mean(), times.min(), times.max(), own), abs=2e-9)
    for key in ("std", "first", "last", "p50", "p95", "p99"):
        streamed = getattr(totals.ends if key in ("first", "last") else totals.durations, key)[row]
        assert streamed == approx(getattr(region, f"{key}_duration"), 1e-9), key


def test_a_region_with_dropped_calls_has_no_percentiles(sp):
    with h5py.File(irregular_job(3), "r+") as h5:
        lanes = h5["lanes"][()]
        lanes["event_count"][0] -= 2
        h5["lanes"][:] = lanes
    results = sp.read_h5("job.h5")
    assert with_percentiles(results.view) == {"leaf", "rare"}
    assert "descend" in with_percentiles(results.view.select(ranks=[1, 3]))


def test_percentiles_are_rounded_to_keep_memory_bounded(sp, monkeypatch, tmp_path):
    monkeypatch.setattr("scope_profiler.model.durations._MOST_BINS", 1000)
    monkeypatch.setattr("scope_profiler.format.stream._CHUNK_ROWS", 1 << 13)
    peaks = []
    for events in (50_000, 400_000):
        results = sp.read_h5(events_profile(tmp_path, events))
        tracemalloc.start()
        durations = results.view.regions.durations
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
    for name in ("kernel", "halo", "step"):
        row = results.view.regions.index(name)
        assert 0 < durations.error < 0.02
        assert durations.p95[row] == approx(results[name].p95_duration, durations.error)
        assert durations.std[row] == approx(results[name].std_duration)


def test_the_profiles_of_the_benchmarks_are_consistent(sp, tmp_path):
    results = sp.read_h5(events_profile(tmp_path, 100_000))
    for region in results:
        assert region.durations.sum() == approx(region.total_duration)
        assert region.exclusive_durations.sum() == approx(region.exclusive_duration)
    assert results.message_matrix()[7, 0][0] * 3 == len(results.messages(7))
    document = command("inspect", ranks_profile(tmp_path, 1001, 31), "--json").json
    finding = document["findings"][0]
    assert (finding["region"], finding["ranks"]) == ("phase_0.kernel_0", [0, 1000])


def test_a_view_of_some_lanes_has_only_their_calls(sp):
    view = sp.read_h5(FILES["killed"]()).view
    lanes = np.flatnonzero(view.tables.lanes["kind"] != b"main")
    threads = view.select(lanes=lanes).regions
    assert (threads.names, threads.calls.tolist()) == (["Ein/Aus ü"], [2])
    assert len(view.select(lanes=lanes).select(ranks=1, lanes=[0]).regions) == 0


def test_a_task_outside_all_regions_takes_no_more_than_the_run(sp):
    view = sp.read_h5(FILES["tasks"]()).view
    share = view.regions.percent()[view.regions.index("task")]
    assert share == approx(100 * view.regions.total[view.regions.index("task")] / view.wall_seconds)
