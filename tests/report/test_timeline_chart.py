"""The timeline that the report and the plots draw."""

import h5py
import numpy as np
import pytest
from numpy.lib.recfunctions import append_fields

from support.constructed import Job, write_large_job
from support.profile import ROOT


@pytest.fixture
def timeline(sp):
    from scope_profiler.analysis.charts.timeline import timeline

    def draw(file, regions=None, ranks=None, window=(None, None), **options):
        view = sp.load(file).view.select(ranks=ranks, start=window[0], end=window[1])
        return timeline(view.named(regions or view.names), **options)

    return draw


def solver(size=2):
    job = Job(size)
    for _ in range(5):
        with job.region("step"):
            job.work("a", np.arange(size) % 2 * 4 + 3)
            job.work(None, 3)
            job.collective()
    return job


def bars_of(chart, bars):
    columns = bars.depth, bars.region, bars.start * 1e3, bars.end * 1e3
    return [
        (d, chart.name(r), round(s, 6), round(e, 6)) for d, r, s, e in np.rec.fromarrays(columns)
    ]


def own_ms(chart, track):
    step = (chart.end - chart.start) / chart.bins * 1e3
    return dict(zip(map(chart.name, track.mix_regions), track.mix.sum(axis=1) * step, strict=True))


def test_few_calls_are_drawn_one_by_one(timeline):
    chart = timeline(solver().write())
    assert (chart.bins, chart.calls, chart.notes) == (0, 32, [])
    assert [track.label for track in chart.tracks] == ["rank 0", "rank 1"]
    bars = bars_of(chart, chart.tracks[0].bars)
    assert bars[:2] == [(0, ROOT, 0, 50), (1, "step", 0, 10)]
    assert bars[6:8] == [(2, "a", 0, 3), (2, "MPI_Allreduce", 6, 10)]


@pytest.mark.parametrize("bins", [1, 7, 50, 999])
def test_bins_keep_each_regions_own_time(timeline, bins):
    chart = timeline(solver().write(), most_calls=10, most_bins=bins)
    assert chart.bins == bins
    assert "32 calls are binned" in chart.notes[0]
    expected = {ROOT: 0, "step": 15, "a": 15, "MPI_Allreduce": 20}
    assert own_ms(chart, chart.tracks[0]) == pytest.approx(expected, abs=1e-3)


def test_a_bin_shows_its_longest_region(timeline):
    chart = timeline(solver().write(), most_calls=10, most_bins=5)
    assert bars_of(chart, chart.tracks[0].bars)[2:] == [(2, "MPI_Allreduce", 0, 50)]
    assert bars_of(chart, chart.tracks[1].bars)[2:] == [(2, "a", 0, 50)]
    assert chart.tracks[1].bars.coverage.tolist() == pytest.approx([1, 1, 0.7])


def test_calls_move_up_when_their_caller_is_left_out(timeline):
    file, kept = solver().write(), {ROOT, "a"}
    chart = timeline(file, regions=kept, ranks=[1])
    assert bars_of(chart, chart.tracks[0].bars)[:2] == [(0, ROOT, 0, 50), (1, "a", 0, 7)]
    chart = timeline(file, regions=kept, ranks=[1], most_calls=1)
    assert own_ms(chart, chart.tracks[0]) == pytest.approx({ROOT: 15, "a": 35}, abs=1e-3)


def test_many_ranks_are_pooled_and_none_is_left_out(timeline):
    chart = timeline(write_large_job("large.h5", 100, 100), most_tracks=8)
    assert [rank for track in chart.tracks for rank in track.ranks] == list(range(100))
    assert chart.tracks[-1].label == "ranks 91-99"
    assert "mean of up to 13" in chart.notes[1]
    for track in chart.tracks:
        assert own_ms(chart, track)["refine"] == pytest.approx(103, rel=1e-4)


def test_a_dead_rank_stays_in_its_open_calls(timeline):
    job = solver()
    job.begin("stuck", 1)
    job.work(None, 10)
    chart = timeline(job.write(dead=[1]))
    assert bars_of(chart, chart.tracks[1].open_bars) == [(0, ROOT, 0, 60), (1, "stuck", 50, 60)]
    assert not len(chart.tracks[0].open_bars)


def test_without_events_it_says_so(timeline):
    chart = timeline(solver().write(timeline=False))
    assert (chart.tracks, chart.notes) == ([], ["The profile has no timeline, only totals."])


def test_a_short_window_of_many_calls_has_single_calls(timeline):
    chart = timeline(solver().write(), most_calls=10, window=(0.0205, 0.021))
    assert (chart.bins, chart.calls) == (0, 6)
    assert bars_of(chart, chart.tracks[1].bars)[1:] == [(1, "step", 20, 30), (2, "a", 20, 27)]


def test_threads_of_one_name_are_told_apart(timeline):
    file = solver(4).write()
    with h5py.File(file, "a") as h5:
        names = np.array([b"app", b"app", b"app", b"io"])
        lanes = append_fields(h5["lanes"][:][["first_event", "event_count"]], "name", names)
        kinds = np.array([b"main", b"thread", b"thread", b"thread"])
        lanes = append_fields(lanes, ("rank", "kind"), (np.zeros(4, "i4"), kinds), usemask=False)
        del h5["lanes"]
        h5["lanes"] = lanes
        h5["stats"]["rank"] = 0
    labels = [track.label.removeprefix("rank 0, ") for track in timeline(file).tracks]
    assert labels == ["rank 0", "thread 1 (app)", "thread 2 (app)", "io"]
