"""Every release opens what an earlier one stored. Each folder here is one format version.

Its files come from two ranks of an mpi4py program, run to its end and killed inside "stuck";
from "modes", a killed Python run with lines, tasks and call metadata; and from "sampled", one with
--sample, --memory and --gpu on the simulated driver.
They are never made again: a new format version gets a new folder.
"""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, run
from support.play import assert_every_call_is_an_event, open_regions, statuses
from support.profile import ROOT
from support.writing import load

VERSIONS = sorted(Path(__file__).parent.glob("[0-9]*"))
COMPLETED = {"step": 9005, "Ein/Aus ü": 2, "MPI_Send": 1, "MPI_Recv": 1, "MPI_Barrier": 2}
READ = """
import json, sys, scope_profiler as sp
results = sp.read_h5(sys.argv[1])
print(json.dumps({region.name: region.num_calls for region in results.get_regions()}))
"""


@pytest.fixture(autouse=True, params=VERSIONS, ids=lambda folder: folder.name)
def _stored(request, _scratch_folder):
    shutil.copytree(request.param, ".", symlinks=True, dirs_exist_ok=True)


@pytest.mark.parametrize("file", ["finished.h5", "killed-merged.h5"])
def test_a_profile_opens(file):
    calls = json.loads(run(PYTHON, "-c", READ, file, env={"PYTHONPATH": PYTHON_PACKAGE}).stdout)
    assert calls.items() >= COMPLETED.items()
    assert "solve" in run("scope-profiler", "inspect", file).stdout


def test_journals_merge():
    run("scope-merge", "--ended", "killed.h5")
    profile = load("killed.h5")
    assert profile.region_calls() == COMPLETED
    assert statuses(profile) == ["unfinished"] * 2
    assert open_regions(profile, 1) == {ROOT, "solve", "stuck"}
    assert_every_call_is_an_event(profile)


@pytest.mark.parametrize(
    ("name", "filled"),
    [
        ("killed", {"events", "counters", "metrics", "messages"}),
        ("modes", {"events", "annotations", "lines", "source_lines"}),
    ],
)
def test_journals_give_every_value_that_they_gave_when_they_were_stored(name, filled):
    run("scope-merge", "--ended", f"{name}.h5")
    with h5py.File(f"{name}-merged.h5") as then, h5py.File(f"{name}.h5") as now:
        tables = {key: table for key, table in then.items() if isinstance(table, h5py.Dataset)}
        assert all(len(tables[key]) for key in filled)
        for key, table in tables.items():
            for column in table.dtype.names:
                np.testing.assert_equal(now[key][column].tolist(), table[column].tolist(), key)


def test_lines_and_tasks_open():
    code = """
import scope_profiler as sp
results = sp.read_h5("modes-merged.h5")
print(results["lines"].num_calls, results.line_profile[0][0]["function"], results["task"].num_calls)
print(results["task"][0].await_times[0] > 0.009)
"""
    answer = run(PYTHON, "-c", code, env={"PYTHONPATH": PYTHON_PACKAGE}).stdout
    assert answer.split() == ["2", "lines", "1", "True"]


def test_samples_memory_and_gpu_times_open_and_merge():
    """The names of native frames are left out: they come from the libraries that merging finds."""
    code = """
import scope_profiler as sp
for results in map(sp.read_h5, ("sampled-merged.h5", "sampled.h5")):
    for spot in results.samples.select("solve").lines():
        print(spot.frame.place, spot.samples, round(spot.time, 6))
    most = results.memory.lines()[0]
    print(most.name, most.by_rank[0].unfreed, results["kernel"].gpu_total_duration)
"""
    run("scope-merge", "--ended", "sampled.h5")
    answer = run(PYTHON, "-c", code, env={"PYTHONPATH": PYTHON_PACKAGE}).stdout
    expected = [
        "app.py:13 5 0.08",
        "app.py:12 5 0.06",
        "app.py:11 3 0.03",
        "app.py:11 20971540 0.1",
    ]
    assert answer.splitlines() == 2 * expected
    with h5py.File("sampled-merged.h5") as then, h5py.File("sampled.h5") as now:
        for key in ("gpu_stats", "gpu_events", "gpu_devices", "gpu_samples"):
            assert len(then[key])
            for column in then[key].dtype.names:
                np.testing.assert_equal(now[key][column].tolist(), then[key][column].tolist(), key)
