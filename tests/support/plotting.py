"""Reads back what a matplotlib figure shows. Times are milliseconds."""

from collections import defaultdict

import numpy as np
import pytest

from support.constructed import Job

NAMES = ("</script><b>", "$x_1$", "[red]", "=1+1", "a;b", "a/b", "温度", "_private", "$\\oops{$")


@pytest.fixture
def draw(sp):
    """Calls plot_<name>() on files, and returns the figure and the axes that are in use."""
    import matplotlib

    matplotlib.use("agg")
    from matplotlib import pyplot

    def draw(name, *files, **options):
        runs = [sp.load(file) for file in files]
        figure, axes = getattr(sp, f"plot_{name}")(runs, return_fig=True, verbose=False, **options)
        return figure, [part for part in axes.flat if part.axison]

    yield draw
    pyplot.close("all")


def solver(size=2, scale=1.0):
    """Three steps. In step k, "a" takes k + 1 on even ranks and k + 5 on odd ones; "b" takes 2."""
    job = Job(size)
    for step in range(3):
        with job.region("step"):
            job.work("a", (np.arange(size) % 2 * 4 + step + 1) * scale)
            job.work("b", 2)
            job.collective()
    return job


def named_oddly():
    job = Job(2)
    for length, name in enumerate(2 * NAMES):
        job.work(name, [5 + length, 6 + length])
    return job


def boxes(axes, x=1e3, y=1):
    """By name, each box as (left, right, bottom, top), times those factors."""
    found = defaultdict(list)
    for collection in axes.collections:
        for path in collection.get_paths():
            (left, bottom), (right, top) = path.get_extents().get_points() * (x, y)
            found[collection.get_label()].append(tuple(np.round([left, right, bottom, top], 6)))
    return {name: sorted(sides) for name, sides in found.items()}


def row_names(axes):
    return [label.get_text() for label in axes.get_yticklabels()]


def bar_lengths(axes, label, factor=1e3):
    names = row_names(axes)
    return {
        names[round((bottom + top) / 2)]: right
        for _, right, bottom, top in boxes(axes, factor)[label]
    }


def lines(axes):
    return {line.get_label(): np.array(line.get_data(), float).tolist() for line in axes.lines}


def titled(panels):
    return {axes.get_title("left").partition("\n")[0]: axes for axes in panels}


def notes(figure):
    return figure.texts[1].get_text().replace("\n", " ")


def legend(figure):
    return [text.get_text() for text in figure.legends[0].get_texts()]
