"""The analysis's flat table and percentiles, against the results' own, which keep every call."""

import importlib
import tracemalloc
from types import SimpleNamespace

import h5py
import numpy as np
import pytest
from bench.profiles import events_profile, ranks_profile
from pytest import approx

from support.commands import command
from support.constructed import Job
from support.harness import SOURCE

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.fixture
def library(sp):
    names = "selection", "regions", "durations", "totals"
    modules = {name: importlib.import_module(f"scope_profiler.analysis.{name}") for name in names}

    def table(results, **filters):
        selection = modules["selection"].Selection(results, **filters)
        regions = modules["regions"].region_statistics(selection)
        return regions, modules["durations"].read_durations(selection, regions)

    return SimpleNamespace(table=table, **modules)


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
def test_the_table_equals_the_results(sp, library, monkeypatch, file, piece):
    monkeypatch.setattr(library.totals, "_BLOCK_ROWS", piece)
    monkeypatch.setattr("scope_profiler.format.stream._CHUNK_ROWS", 20 * piece)
    results = sp.read_h5(FILES[file]())
    regions, durations = library.table(results)
    assert [region.name for region in regions] == results.region_names != []
    for ours, theirs in zip(regions, results, strict=True):
        counts = theirs.num_calls, theirs.open_calls, len(theirs.ranks)
        assert (ours.calls, ours.open_calls, ours.ranks) == counts
        if not ours.calls:
            assert ours.total_seconds is None and ours.name not in durations
            continue
        found = vars(ours) | vars(durations[ours.name]) | {"average_seconds": ours.avg_seconds}
        for key in ("total", "exclusive", "average", "min", "max", "std", "first", "last"):
            assert found[f"{key}_seconds"] == approx(getattr(theirs, f"{key}_duration"), 1e-9), key
        for n in (50, 95, 99):
            assert found[f"p{n}_seconds"] == approx(theirs.percentile_duration(n), 1e-12)
        totals = theirs.total_durations()
        assert ours.slowest_rank == max(totals, key=totals.get)
        assert ours.imbalance_pct == approx(theirs.rank_imbalance_pct, abs=1e-9)


def test_a_region_with_dropped_calls_has_no_percentiles(sp, library):
    with h5py.File(irregular_job(3), "r+") as h5:
        lanes = h5["lanes"][()]
        lanes["event_count"][0] -= 2
        h5["lanes"][:] = lanes
    results = sp.read_h5("job.h5")
    assert set(library.table(results)[1]) == {"leaf", "rare"}
    assert "descend" in library.table(results, ranks=[1, 3])[1]


def test_percentiles_are_rounded_to_keep_memory_bounded(sp, library, monkeypatch, tmp_path):
    monkeypatch.setattr(library.durations, "_MOST_BINS", 1000)
    monkeypatch.setattr("scope_profiler.format.stream._CHUNK_ROWS", 1 << 13)
    peaks = []
    for events in (50_000, 400_000):
        results = sp.read_h5(events_profile(tmp_path, events))
        tracemalloc.start()
        _, durations = library.table(results)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]
    for name in ("kernel", "halo", "step"):
        found = durations[name]
        assert 0 < found.percentile_error < 0.02
        assert found.p95_seconds == approx(results[name].p95_duration, found.percentile_error)
        assert found.std_seconds == approx(results[name].std_duration)


def test_the_profiles_of_the_benchmarks_are_consistent(sp, tmp_path):
    results = sp.read_h5(events_profile(tmp_path, 100_000))
    for region in results:
        assert region.durations.sum() == approx(region.total_duration)
        assert region.exclusive_durations.sum() == approx(region.exclusive_duration)
    assert results.message_matrix()[7, 0][0] * 3 == len(results.messages(7))
    document = command("inspect", ranks_profile(tmp_path, 1001, 31), "--json").json
    finding = document["findings"][0]
    assert (finding["region"], finding["ranks"]) == ("phase_0.kernel_0", [0, 1000])
