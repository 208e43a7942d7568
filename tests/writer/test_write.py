"""The collective write at MPI_Finalize, and the file that it gives."""

import datetime
import os
import re
import time
from pathlib import Path

import h5py
import numpy as np
import pytest

from support.harness import PYTHON, mpirun, run
from support.profile import ROOT
from support.writing import OUTPUT, files, load, own_calls

SHARED = {"events": "event", "stats": "stat", "counters": "counter", "metrics": "metric"}


def launch(ranks, *command, **options):
    return run(*mpirun(ranks), "scope-launch", *command, **options)


def assert_views_are_slices(file):
    with h5py.File(file) as h5:
        assert len(h5["ranks"]) == len(h5["rank_info"])
        for table, row in SHARED.items():
            whole = h5[table][()]
            views = [h5[f"ranks/{rank}/{table}"][()] for rank in range(len(h5["ranks"]))]
            assert np.array_equal(np.concatenate(views), whole)
            for rank, (info, view) in enumerate(zip(h5["rank_info"][()], views, strict=True)):
                first = info[f"first_{row}"]
                assert np.array_equal(view, whole[first : first + info[f"{row}_count"]])
                assert table == "events" or (view["rank"] == rank).all()


def dumped_numbers(file, dataset, *selection):
    text = run("h5dump", "--noindex", "-d", dataset, *selection, file).stdout
    return re.findall(r"-?\d[\d.e+-]*", text.split("DATA {")[1])


def test_one_file_has_every_ranks_rows(steps):
    before = time.time_ns()
    script = ["mpi", "own:2", "begin:outer", "call:inner", "end:outer", "sum", "mpi-end"]
    result = launch(3, "-g", "OS", "--label", "trial", steps, *script, umask=0o027)
    assert result.stdout == "sum 3\n"
    assert files() == [OUTPUT]
    assert Path(OUTPUT).stat().st_mode & 0o777 == 0o640

    profile = load()
    assert profile.attrs == {
        "format": "scope-profiler",
        "format_version": 1,
        "writer": "collective",
    }
    assert own_calls(profile) == {0: 2, 1: 4, 2: 6}
    assert profile.calls()[ROOT, "outer", "inner"] == 3
    assert len(profile.events) == sum(profile.calls().values())
    assert [rank["status"] for rank in profile.ranks] == ["finished"] * 3
    assert min(rank["start_ns"] for rank in profile.ranks) == 0
    resources = profile.values("counter", 2, (ROOT,), scope="rank")
    assert resources["PEAK_RSS"] == profile.ranks[2]["peak_rss_bytes"] > 1 << 20
    assert profile.values("metric", 1, (ROOT, "outer"))

    metadata = profile.metadata
    end = metadata["start_time_ns"] + metadata["wall_time_ns"]
    assert before < metadata["start_time_ns"] < end < time.time_ns()
    started = datetime.datetime.strptime(metadata["timestamp"], "%Y-%m-%dT%H:%M:%S%z")
    assert started.timestamp() == metadata["start_time_ns"] // 10**9
    assert (metadata["label"], metadata["option_group"]) == ("trial", "OS")
    assert (metadata["mpi_size"], metadata["num_nodes"]) == (3, 1)
    assert "own:2" in metadata["command"]
    assert "MPI" in metadata["mpi_version"]
    assert "job_id" not in metadata

    Path(OUTPUT).rename("renamed.h5")
    assert_views_are_slices("renamed.h5")
    for table, row in SHARED.items():
        first, count = (profile.ranks[1][key] for key in (f"first_{row}", f"{row}_count"))
        expected = dumped_numbers("renamed.h5", table, "-s", first, "-c", count)
        assert dumped_numbers("renamed.h5", f"/ranks/1/{table}") == expected != []


@pytest.mark.parametrize("binding", [1, 2, 3], ids=["mpif.h", "mpi", "mpi_f08"])
def test_fortran_writes_collectively(build, binding):
    flags = [f"-DBINDING={binding}", "-Wno-unused-parameter"]
    program = build("writer/programs/write_fortran.F90", *flags, compiler="mpifort")
    assert launch(2, program).stdout == "sum 1\n"
    profile = load()
    assert profile.attrs["writer"] == "collective"
    assert profile.region_calls()[ROOT] == 2


def test_mpi4py_writes_collectively_beside_h5py():
    script = (
        "import h5py, scope_profiler as sp\n"
        "from mpi4py import MPI\n"
        "own = h5py.File(f'own-{MPI.COMM_WORLD.rank}.h5', 'w')\n"
        "with sp.region('fill'): own['x'] = [1, 2]\n"
        "MPI.Finalize()\n"
        "own['y'] = [3]\n"
        "own.close()\n"
    )
    launch(2, PYTHON, "-c", script)
    profile = load()
    assert profile.attrs["writer"] == "collective"
    assert profile.calls()[ROOT, "fill"] == 2
    with h5py.File("own-1.h5") as own:
        assert list(own) == ["x", "y"]


def test_another_parallel_hdf5_is_never_called(build, steps):
    other = build("writer/programs/write_other_hdf5.c", "-shared", "-fPIC", instrumented=False)
    preload = 'LD_PRELOAD="$LD_PRELOAD:$0" exec "$@"'
    launch(2, "sh", "-c", preload, other, steps, "mpi", "own:1", "mpi-end")
    profile = load()
    assert profile.attrs["writer"] == "merge"
    assert own_calls(profile) == {0: 1, 1: 2}


@pytest.mark.parametrize("calls", [1, 70_001])
def test_compression_with_uneven_and_empty_ranks(steps, calls):
    launch(4, "--compress", steps, "mpi", f"!1:own:{calls}", "mpi-end")
    profile = load()
    assert profile.attrs["writer"] == "collective"
    assert own_calls(profile) == {0: calls, 2: 3 * calls, 3: 4 * calls}
    assert_views_are_slices(OUTPUT)
    for row in profile.stats:
        lane = profile.lanes[row["lane"]]
        events = profile.events[lane["first_event"] :][: lane["event_count"]]
        durations = events["duration_ns"][events["path"] == row["path"]]
        assert len(durations) == row["calls"]
        assert durations.sum() == pytest.approx(row["total_ns"], abs=row["calls"] + 1)
    with h5py.File(OUTPUT) as h5:
        assert h5["events"].compression == "gzip"


@pytest.fixture(scope="module")
def beside_hdf5(build):
    flags = run("pkg-config", "--cflags", "--libs", "hdf5-openmpi").stdout.split()
    return build("writer/programs/write_beside_hdf5.c", *flags, compiler="mpicc")


def test_an_hdf5_without_zlib_gives_a_plain_timeline(beside_hdf5):
    result = launch(2, "--compress", beside_hdf5, "no-zlib")
    profile = load()
    assert profile.attrs["writer"] == "collective"
    assert [profile.region_calls(rank)["no-zlib"] for rank in range(2)] == [1, 1]
    with h5py.File(OUTPUT) as h5:
        assert h5["events"].compression is None
    assert result.stderr.count("not compressed, because this HDF5 was built without zlib") == 1


def test_a_profile_that_the_application_has_open_is_recognized(steps, beside_hdf5):
    first = "profile-7.h5"
    in_job = [*mpirun(2), "env", "SLURM_JOB_ID=7", "scope-launch", "--output", first]
    run(*in_job, steps, "mpi", "own:1", "mpi-end")
    run(*in_job, beside_hdf5, "hold", first)
    assert own_calls(load(first)) == {0: 1, 1: 2}
    (second,) = set(files()) - {first}
    assert load(second).attrs["writer"] == "collective"
    assert load(second).region_calls(0)["hold"] == 1


def test_an_event_takes_twenty_bytes(steps):
    launch(2, steps, "mpi", "own:200000", "mpi-end")
    assert 20 < Path(OUTPUT).stat().st_size / len(load().events) <= 20.1


@pytest.mark.alone
def test_64_ranks_with_disjoint_regions_and_an_empty_rank(steps):
    script = ["mpi", "!17:own:3", "mpi-end"]
    result = launch(64, "--pin", "none", steps, *script, timeout=240)
    profile = load()
    assert profile.attrs["writer"] == "collective", result.stderr
    assert own_calls(profile) == {rank: 3 * (rank + 1) for rank in range(64) if rank != 17}
    assert not any(name.startswith("rank-") for name in profile.region_calls(17))
    assert_views_are_slices(OUTPUT)


def test_only_some_ranks_under_the_launcher(steps):
    program = [steps, "mpi", "own:1", "sum", "mpi-end"]
    result = run(*mpirun(1), *program, ":", "-n", 2, "scope-launch", *program)
    assert result.stdout == "sum 3\n"
    profile = load()
    assert own_calls(profile) == {1: 2, 2: 3}
    assert [rank["status"] for rank in profile.ranks] == ["missing", "finished", "finished"]
    assert "own:1" in profile.metadata["command"]
    assert_views_are_slices(OUTPUT)


def test_a_rank_that_runs_two_programs_reports_its_resources_once(steps):
    run("scope-launch", "sh", "-c", '"$0" "$@" && "$0" "$@"', steps, "mpi", "own:1", "mpi-end")
    profile = load()
    names = [profile.tables["counter_names"][row["counter"]] for row in profile.tables["counters"]]
    assert [name["name"] for name in names] == ["CPU_TIME", "PEAK_RSS"]
    assert profile.region_calls()["rank-0"] == 2


def test_odd_names_stay_distinct_text(steps):
    valid = ["a/b", ".", 'say "hi"', "größe 行列", "%s%n", "line\nbreak", "\\xff", "x" * 1000]
    script = [f"call:{name}" for name in valid] + ["@1:call:" + os.fsdecode(b"\xff")]
    launch(2, "--label", os.fsdecode(b"caf\xe9"), steps, "mpi", *script, "mpi-end")
    profile = load()
    calls = profile.region_calls()
    assert [calls[name] for name in valid] == [2] * len(valid)
    assert calls["\\xff (2)"] == 1
    assert profile.metadata["label"] == "caf\\xe9"


@pytest.mark.parametrize("io", ["ompio", "romio321"])
def test_awkward_output_paths(steps, io):
    folder = Path("nfs:a b" if io == "romio321" else f"{'x' * 200}/{'y' * 100}")
    folder.mkdir(parents=True)
    launch(2, "-o", folder / "100%%b.h5", steps, "mpi", "own:1", "mpi-end", env={"OMPI_MCA_io": io})
    assert files(folder) == ["100%b.h5"]
    assert load(folder / "100%b.h5").attrs["writer"] == "collective"
    assert_views_are_slices(folder / "100%b.h5")
