"""What each plot of times shows, read back from the figure."""

import numpy as np
import pytest
from pytest import approx

from support.constructed import Job, write_large_job
from support.plotting import bar_lengths, boxes, legend, lines, notes, row_names, solver, titled
from support.profile import ROOT


def spans(axes, name, row=None):
    found = boxes(axes)[name]
    return [box[:2] for box in found if row is None or box[2] < row < box[3]]


def killed():
    """Rank 1 dies 4 ms into "b", in the second step."""
    job = Job(2)
    with job.region("step"):
        job.work("a", 3)
    job.begin("step", 1)
    job.work("a", [0, 2])
    job.begin("b", 1)
    job.work(None, [0, 4])
    return job.write(dead=[1])


def test_gantt_has_each_call_of_each_rank(draw):
    figure, (axes,) = draw("gantt", solver().write())
    assert row_names(axes) == ["rank 0", "rank 1"]
    assert spans(axes, "a", row=0) == [(0, 1), (7, 9), (15, 18)]
    assert spans(axes, "a", row=1) == [(0, 5), (7, 13), (15, 22)]
    order = [collection.get_label() for collection in axes.collections]
    assert order.index(ROOT) < order.index("step") < order.index("a")
    assert set(legend(figure)) == {ROOT, "step", "a", "b", "MPI_Allreduce"}


def test_gantt_of_one_rank_has_a_row_per_region(draw):
    _, (axes,) = draw("gantt", solver().write(), ranks=1, exclude="MPI")
    assert row_names(axes) == [ROOT, "step", "a", "b"]
    assert spans(axes, "b", row=3) == [(5, 7), (13, 15), (22, 24)]


def test_the_options_of_a_timeline(draw):
    file = solver().write()

    def shown(**options):
        return draw("gantt", file, ranks=0, **options)[1][0]

    axes = shown(start_time=0.008, end_time=0.012)
    assert (axes.get_xlim(), spans(axes, "a")) == ((0.008, 0.012), [(7, 9)])
    assert spans(shown(min_duration=0.002), "a") == [(7, 9), (15, 18)]
    assert row_names(shown(collapse_depth=1)) == [ROOT, "step"]
    assert spans(shown(aggregate_calls=2), "a") == [(0, 9), (15, 18)]
    with pytest.raises(ValueError, match="no calls in this span"):
        shown(start_time=1)


def test_a_large_timeline_is_binned_and_says_so(draw):
    file = write_large_job("large.h5", 1024, 20)
    figure, (axes,) = draw("gantt", file)
    assert "40,960 calls are binned" in notes(figure)
    assert "16 neighbouring ranks" in notes(figure)
    colours = {
        name: tuple(np.round(np.array(patch.get_facecolor()) * 255))
        for name, patch in zip(legend(figure), figure.legends[0].get_patches(), strict=True)
    }
    pixels = np.asarray(axes.images[0].get_array()).reshape(-1, 4)
    refine, barrier = ((pixels == colours[name]).all(1).sum() for name in ("refine", "MPI_Barrier"))
    assert refine / (refine + barrier) == approx(0.25, abs=0.01)
    figure, (axes,) = draw("timeline_density", file, bins=20)
    shares = dict(zip(row_names(axes), np.asarray(axes.images[0].get_array()), strict=True))
    assert shares["refine"] == approx(np.full(20, 100 * (1023 + 4) / 4096))


def test_flame_chart_stacks_the_calls_of_the_first_rank(draw):
    file = solver().write()
    _, (axes,) = draw("flame_chart", file)
    assert spans(axes, "step", row=1.5) == [(0, 7), (7, 15), (15, 24)]
    assert spans(axes, "b", row=2.5) == [(1, 3), (9, 11), (18, 20)]
    _, panels = draw("flame_chart", file, ranks=[0, 1], exclude="step")
    assert spans(titled(panels)["rank 1"], "b", row=1.5) == [(5, 7), (13, 15), (22, 24)]


def test_flame_graph_sums_the_ranks(draw):
    file = solver().write()
    _, (axes,) = draw("flame_graph", file)
    frames = {name: box[:3] for name, (box,) in boxes(axes).items()}
    assert (frames[ROOT], frames["step"], frames["a"]) == ((0, 48, 0), (0, 48, 1), (0, 24, 2))
    assert sorted([frames["b"], frames["MPI_Allreduce"]]) == [(24, 36, 2), (36, 48, 2)]
    _, (axes,) = draw("flame_graph", file, exclude=["step", "b"], ranks=1)
    assert {name: box[:3] for name, (box,) in boxes(axes).items()} == {
        ROOT: (0, 24, 0),
        "a": (0, 18, 1),
    }


def test_a_dead_ranks_open_calls_count_until_it_was_last_heard_from(draw):
    file = killed()
    figure, (axes,) = draw("durations", file)
    assert bar_lengths(axes, "job") == {ROOT: 12, "step": 12, "a": 8, "b": 4}
    assert "1 rank did not finish" in notes(figure)
    assert bar_lengths(draw("durations", file, metric="own")[1][0], "job")["step"] == 0
    assert bar_lengths(draw("durations", file, metric="avg")[1][0], "job").keys() == {
        ROOT,
        "step",
        "a",
    }
    assert spans(draw("flame_graph", file)[1][0], "b") == [(8, 12)]
    assert lines(draw("gantt", file)[1][0]) == {"last heard from": [[0.009], [1]]}
    _, (axes,) = draw("flame_chart", file, ranks=1)
    assert spans(axes, "never ended") == [(0, 9), (3, 9), (5, 9)]


@pytest.mark.parametrize(
    ("metric", "length"),
    [("total", 18), ("avg", 6), ("min", 5), ("max", 7), ("first", 5), ("last", 7), ("own", 18)],
)
def test_durations(draw, metric, length):
    _, (axes,) = draw("durations", solver().write(), metric=metric, ranks=[1])
    assert bar_lengths(axes, "job")["a"] == length


def test_durations_of_several_runs_sorted_and_cut(draw):
    files = solver().write("x.h5"), solver(scale=2).write("y.h5")
    options = {"sort_by": "total", "top_n": 2, "exclude": [ROOT, "step"], "labels": ["old", "new"]}
    figure, (axes,) = draw("durations", *files, **options)
    assert row_names(axes) == ["a", "MPI_Allreduce"]
    assert bar_lengths(axes, "old") == {"a": 24, "MPI_Allreduce": 12}
    assert bar_lengths(axes, "new") == {"a": 48, "MPI_Allreduce": 24}
    assert "The 2 of 3 regions" in notes(figure)


def test_combined_regions_count_their_time_once(draw):
    file = solver().write()
    _, (axes,) = draw("durations", file, combine_regions={"work": ["a", "b"]})
    assert bar_lengths(axes, "job") == {ROOT: 48, "step": 48, "work": 36, "MPI_Allreduce": 12}
    _, (axes,) = draw("durations", file, combine_regions={"all": "step|a"})
    assert bar_lengths(axes, "job")["all"] == 48


def test_stacked_bars_add_up_under_recursion(draw):
    job = Job(1)
    with job.region("f"):
        job.work(None, 1)
        with job.region("f"):
            job.work(None, 2)
            with job.region("g"):
                job.work("f", 4)
    _, (axes,) = draw("durations", job.write(), include="f", stack_children=True)
    assert (spans(axes, "(own time)"), spans(axes, "g")) == ([(0, 3)], [(3, 7)])


def test_timeseries_is_the_mean_and_range_over_ranks(draw):
    _, panels = draw("duration_timeseries", solver().write())
    axes = titled(panels)["a"]
    assert lines(axes)["job"] == [approx([0, 0.007, 0.015]), approx([0.003, 0.004, 0.005])]
    assert [box[2:] for (box,) in boxes(axes, y=1e3).values()] == [(1, 7)]


def test_calls_are_counted_across_the_pieces_of_a_long_timeline(draw):
    file = write_large_job("long.h5", 2, 140_000)
    figure, (axes,) = draw("duration_timeseries", file, include="refine")
    starts, means = lines(axes)["long"]
    assert starts == approx((np.arange(400) * 350 + 174.5) * 0.004)
    assert means == approx(np.full(400, 0.0025))
    assert "350 consecutive calls" in notes(figure)


def test_histogram(draw):
    _, panels = draw("duration_histogram", solver().write(), bins=3)
    assert boxes(titled(panels)["a"])["job"] == [(1, 3, 0, 2), (3, 5, 0, 1), (5, 7, 0, 3)]
    assert sum(box[3] for box in boxes(titled(panels)["b"])["job"]) == 6


def test_an_outlier_leaves_the_histogram_its_shape(draw):
    job = Job(1)
    for milliseconds in 10, 12, 14, 200:
        job.work("a", milliseconds)
    _, panels = draw("duration_histogram", job.write())
    assert [box[3] for box in boxes(titled(panels)["a"])["job"] if box[3]] == [1, 1, 1, 1]


def test_imbalance_names_the_slowest_rank(draw):
    _, panels = draw("imbalance", solver().write())
    axes = titled(panels)["a"]
    assert boxes(axes, x=1, y=1e3)["job"] == [(-0.4, 0.4, 0, 6), (0.6, 1.4, 0, 18)]
    assert lines(axes)["mean of the ranks"][1] == approx([0.012, 0.012])
    assert axes.get_title("left") == "a\nrank 1: 50 % above the mean"


def test_heatmap_leaves_blank_what_a_rank_never_entered(draw):
    job = Job(3)
    with job.region("outer"):
        job.work("inner", [2, 0, 5])
        job.work(None, 1)
    for exclusive, outer in ((False, [3, 1, 6]), (True, [1, 1, 1])):
        _, (axes,) = draw("rank_heatmap", job.write(), exclusive=exclusive)
        rows = dict(zip(row_names(axes), (axes.images[0].get_array() * 1e3).tolist(), strict=True))
        assert (rows["outer"], rows["inner"]) == (approx(outer), [2, None, 5])


def test_one_slow_rank_of_many_stays_visible(draw):
    job = Job(1024)
    job.work("a", np.where(np.arange(1024) == 777, 9, 1))
    file = job.write()
    figure, (axes,) = draw("rank_heatmap", file, include="a")
    assert np.flatnonzero(axes.images[0].get_array()[0] == 0.009).tolist() == [777 // 4]
    assert "1,024 ranks in bins of 4" in notes(figure)
    _, (axes,) = draw("imbalance", file, include="a")
    assert "rank 777" in axes.get_title("left")


def test_a_short_region_with_one_slow_rank_is_not_cut(draw):
    job = Job(64)
    for length in range(5, 10):
        job.work(f"even {length}", length)
    job.work("culprit", np.where(np.arange(64) == 41, 4, 1))
    file = job.write()
    figure, (axes,) = draw("rank_heatmap", file, top_n=4)
    assert row_names(axes) == [ROOT, "even 8", "even 9", "culprit"]
    assert "1 in which a rank stands out" in notes(figure)
    _, panels = draw("imbalance", file, top_n=4)
    assert "rank 41" in titled(panels)["culprit"].get_title("left")
    for filters in ({"exclude": "culprit"}, {"ranks": range(40)}):
        _, (axes,) = draw("rank_heatmap", file, top_n=4, **filters)
        assert row_names(axes) == [ROOT, "even 7", "even 8", "even 9"]


def test_the_legend_tells_files_of_one_name_apart(draw, tmp_path):
    files = [tmp_path / folder / "profile.h5" for folder in ("before", "after")]
    for file in files:
        file.parent.mkdir()
        solver().write(file)
    assert legend(draw("durations", *files)[0]) == ["before", "after"]


def scaled_runs():
    """Of 24 ms of work, all ranks share 16."""
    for size in (4, 1, 2):
        job = Job(size)
        job.work("parallel", 16 / size)
        job.work("serial", [8] + [0] * (size - 1))
        job.metadata["omp_num_threads"] = "2"
        job.metadata["case"] = f"on {size}"
        yield job.write(f"n{size}.h5")


@pytest.mark.parametrize(
    ("name", "options", "parallel", "root", "ideal"),
    [
        ("speedup", {}, [1, 2, 4], [1, 1.5, 2], [1, 2, 4]),
        ("scaling_efficiency", {}, [1, 1, 1], [1, 0.75, 0.5], [1, 1, 1]),
        ("weak_scaling", {}, [1, 0.5, 0.25], [1, 2 / 3, 0.5], [1, 1, 1]),
        (
            "weak_scaling_efficiency",
            {"work_per_rank": [4, 16, 8]},
            [1, 1, 1],
            [1, 0.75, 0.5],
            [1] * 3,
        ),
    ],
)
def test_scaling(draw, name, options, parallel, root, ideal):
    shown = lines(draw(name, *scaled_runs(), **options)[1][0])
    assert shown["parallel"] == [[1, 2, 4], approx(parallel)]
    assert (shown[ROOT][1], shown["ideal"][1]) == (approx(root), ideal)


def test_the_x_axis_of_scaling(draw):
    files = list(scaled_runs())
    assert lines(draw("speedup", *files, x_field="total_cores")[1][0])["serial"][0] == [2, 4, 8]
    _, (axes,) = draw("speedup", *files, x_field="case")
    assert [label.get_text() for label in axes.get_xticklabels()] == ["on 4", "on 1", "on 2"]
    assert "ideal" not in lines(axes)
    for field, cause in (("omp_num_threads", "all profiles have"), ("size", "no 'size'")):
        with pytest.raises(ValueError, match=cause):
            draw("speedup", *files, x_field=field)
