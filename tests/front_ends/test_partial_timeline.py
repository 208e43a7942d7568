"""What the views say of a timeline that ends early. Times are milliseconds."""

import csv
import os

import h5py
import numpy as np
import pytest

from support.commands import command
from support.constructed import Job
from support.harness import run

AT_BUDGET = "the timeline reached its default size; statistics stay exact"
COVERAGE = "timeline covers the calls that ended in the first 300 ms of 1.00 s"


def cut_job(*notes):
    """Of 100 calls of 10 ms, rank 0 keeps 50 and rank 1 keeps 30."""
    job = Job(2, dropped_events=[51, 71])
    for _ in range(100):
        job.work("sweep", 10)
    with h5py.File(job.write(), "r+") as file:
        lanes = file["lanes"][()]
        lanes["event_count"] = 50, 30
        file["lanes"][...] = lanes
        del file["notes"]
        rows = [(rank, note) for rank in (0, 1) for note in notes]
        file["notes"] = np.array(rows, [("rank", "i4"), ("text", h5py.string_dtype())])
    return "job.h5"


@pytest.mark.parametrize(
    ("notes", "kinds"),
    [
        ([AT_BUDGET], []),
        (["the timeline stopped at --max-size"], ["dropped_data"]),
        ([AT_BUDGET, "the timeline could not be written (No space)"], ["dropped_data"]),
    ],
)
def test_only_the_default_size_is_no_finding(notes, kinds):
    document = command("inspect", cut_job(*notes), "--json").json
    assert [finding["kind"] for finding in document["findings"]] == kinds
    assert f"The {COVERAGE}." in document["notes"]
    sweep = next(row for row in document["regions"] if row["name"] == "sweep")
    assert (sweep["calls"], sweep["p95_seconds"]) == (200, None)
    command("check", "job.h5", "job.h5")


@pytest.mark.parametrize("kind", ["gantt", "flame_chart", "density", "histogram", "timeseries"])
def test_a_plots_numbers_say_what_they_cover(kind):
    shown = command("export", "plot-data", cut_job(AT_BUDGET), "-o", "out", "--plots", kind)
    assert COVERAGE.replace("300", "500" if kind == "flame_chart" else "300") in shown.errors


@pytest.mark.parametrize("kind", ["chrome-trace", "csv"])
def test_an_export_says_what_it_covers(kind):
    assert COVERAGE in command("export", kind, cut_job(AT_BUDGET), "-o", "out").errors


def test_the_part_without_a_timeline_does_not_look_idle():
    words = ["-o", "out", "--plots", "density", "-i", "sweep"]
    with open(command("export", "plot-data", cut_job(AT_BUDGET), *words).lines[0]) as file:
        rows = [{k: float(row[k]) for k in row if "seconds" in k} for row in csv.DictReader(file)]
    assert rows[-1]["bin_end_seconds"] == pytest.approx(0.3)
    for row in rows:
        length = row["bin_end_seconds"] - row["bin_start_seconds"]
        assert row["exclusive_seconds"] == pytest.approx(2 * length, rel=1e-3)


@pytest.mark.root
def test_a_real_run_that_reaches_the_default_size_reports_no_loss(play):
    """The default size is a share of the free space."""
    os.mkdir("small")
    launch = f"scope-launch -o small/p.h5 {play} calls:400000:a && cp small/p.h5 ."
    summary = run("unshare", "-m", "sh", "-c", f"mount -t tmpfs -o size=30m x small && {launch}")
    assert summary.stderr.count("timeline") == 1 and "its default size" in summary.stderr
    document = command("inspect", "p.h5", "--json").json
    assert "dropped_data" not in [finding["kind"] for finding in document["findings"]]
    assert any(note.startswith("The timeline covers") for note in document["notes"])
