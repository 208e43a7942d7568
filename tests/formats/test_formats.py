"""Every release opens what an earlier one stored. Each folder here is one version of the journal's
format. The profile's format has only version 1.

A run has its journals, and what scope-merge made of them then, as <name>-merged.h5. Version 1 has:

    killed      two ranks of an mpi4py program, killed inside "stuck"; finished.h5 ran to its end
    modes       a killed Python run with lines, tasks and call metadata
    sampled     one with --sample, --memory, and --gpu on the simulated driver
    counted     two ranks with LIKWID on the simulated PMU and every kind of message, killed after
                MPI_Finalize; archived.h5 is what that left in the archive
    partial     three ranks with Slurm's variables: one forks and uses the simulated GPU, one is
                switched off and calls _exit() inside "stuck", and one never starts
    checkpoint  a Python run with a greenlet and no timeline, killed after it wrote
                checkpoint-first.h5
    long        a killed rank that sent itself 4,500 messages, so that its chunks have fillers
    awaited     three ranks with Slurm's variables: one is switched on and ends inside "leaving",
                one fails, and scope-merge has kept their journals for the one that never starts
    closed      a killed rank that had given up on the other, which was not profiled
    mirrored    three ranks with their output on FUSE: one has packed workers and a hidden child and
                ends by a raw exit, one has two workers of 50 MiB, and one never starts
    crashed     two ranks, of which one died of SIGSEGV; only what scope-merge made of them

Version 2 has one:

    tables      two ranks of an mpi4py program with --gpu on the simulated driver, killed inside
                "stuck"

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

COMPLETED = {"step": 9005, "Ein/Aus ü": 2, "MPI_Send": 1, "MPI_Recv": 1, "MPI_Barrier": 2}
READ = """
import json, sys, scope_profiler as sp
results = sp.read_h5(sys.argv[1])
print(json.dumps({region.name: region.num_calls for region in results.get_regions()}))
"""


@pytest.fixture(autouse=True)
def _stored(_scratch_folder):
    for version in Path(__file__).parent.glob("[0-9]*"):
        shutil.copytree(version, ".", symlinks=True, dirs_exist_ok=True)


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
        ("counted", {"events", "constants", "messages", "communicators", "mpi_stats"}),
        ("partial", {"events", "notes", "gpu_events"}),
        ("checkpoint", {"stats", "lanes"}),
        ("long", {"events", "messages"}),
        ("awaited", {"events", "notes"}),
        ("closed", {"events", "notes"}),
        ("mirrored", {"events", "notes"}),
        ("tables", {"gpu_stats", "gpu_events", "gpu_devices", "gpu_samples"}),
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
        for key, value in then["metadata"].attrs.items():
            if key not in ("option_output", "hdf5_version"):
                assert now["metadata"].attrs[key] == value, key


def test_regions_without_a_category_get_it_from_their_tags():
    for name in ("counted", "checkpoint"):
        run("scope-merge", "--ended", f"{name}.h5")
    rows = load("counted.h5").tables["regions"] + load("checkpoint.h5").tables["regions"]
    expected = {"MPI_File_read_at": "io", "MPI_Send": "mpi", "flops": "work", "green": "work"}
    assert {row["name"]: row["category"] for row in rows}.items() >= expected.items()


def test_packed_workers_and_observations_open():
    run("scope-merge", "--ended", "mirrored.h5")
    profile = load("mirrored.h5")
    assert profile.region_calls(0) == {ROOT: 1, "solve": 1, "task": 6}
    assert "true was started" in profile.notes() and "without telling" in profile.notes()
    assert profile.ranks[1]["peak_rss_bytes"] > 100 << 20


def test_fillers_are_skipped():
    run("scope-merge", "--ended", "long.h5")
    profile = load("long.h5")
    assert profile.region_calls() == {"MPI_Send": 4500, "MPI_Recv": 4500}
    assert_every_call_is_an_event(profile)
    with h5py.File("long.h5") as h5:
        assert h5["messages"]["tag"].tolist() == [i // 2 % 7 for i in range(9000)]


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
        gpu = ("gpu_stats", "gpu_events", "gpu_devices", "gpu_samples")
        for key in (*gpu, "memory_processes", "memory_timeline"):
            assert len(then[key])
            for column in then[key].dtype.names:
                np.testing.assert_equal(now[key][column].tolist(), then[key][column].tolist(), key)


def test_counts_messages_lost_ranks_and_checkpoints_open():
    code = """
import scope_profiler as sp
for results in map(sp.read_h5, ("archived.h5", "counted-merged.h5", "counted.h5")):
    flops = results["flops"]
    assert flops.counters["RETIRED_SSE_AVX_FLOPS_ALL"] == 12e6 and flops.metrics["CPI"] == 2
    assert results["MPI_Bcast"].num_calls == 8500
    assert results.message_matrix() == {(0, 1): (1, 64)}
    assert results.message_sizes() == {(64, 127): 1}
    assert results.metadata["modules"] == "gcc/12:openmpi/4.1"
    if results.has_event_data:
        sizes = dict(results.messages()[["kind", "bytes"]].tolist())
        del sizes["collective"]
        assert sizes == dict(send=64, receive=64, put=16, get=24, read=32, write=40)
        assert results["late"].num_calls == 1
    else:
        assert results.metadata["archive_of"] == "/mnt/job/counted.h5"
    print(results.has_event_data)

for results in map(sp.read_h5, ("partial-merged.h5", "partial.h5")):
    assert [rank["status"] for rank in results.rank_info] == ["finished", "unfinished", "missing"]
    assert results["child"].num_calls == results["on"].num_calls == 1
    assert "off" not in results.region_names and results.rank_info[1]["off_ns"] > 1e8
    assert round(results["kernel"].gpu_total_duration, 6) == 4.2
    assert [ranks for text, ranks in results.notes.items() if "'never begun'" in text] == [[0]]
    assert (results.metadata["job_id"], results.metadata["array_task_id"]) == ("4711", "1")

assert sp.read_h5("checkpoint-first.h5").region_names == ["before"]
for results in map(sp.read_h5, ("checkpoint-merged.h5", "checkpoint.h5")):
    assert results["green"].num_calls == 1 and list(results["green"].tags) == ["io"]
    assert "before" not in results.region_names and not results.has_event_data
"""
    for name in ("counted", "partial", "checkpoint"):
        run("scope-merge", "--ended", f"{name}.h5")
    answer = run(PYTHON, "-c", code, env={"PYTHONPATH": PYTHON_PACKAGE}).stdout
    assert answer.split() == ["False", "True", "True"]
