"""scope-profiler history, on folders of real profiles."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import h5py
import pytest

from support.harness import mpirun, run, started, wait_until
from support.terminal import on_terminal
from support.writing import OUTPUT, as_rank, files, load

HISTORY = ["scope-profiler", "history"]


def history(*options, **settings):
    return json.loads(run(*HISTORY, "--json", *options, **settings).stdout)


def listed(document, *keys):
    return [tuple(profile[key] for key in keys) for profile in document["profiles"]]


def set_solve_times(file, seconds):
    """Measured times would make the trend depend on the machine's load."""
    path = [names[-1] for names in load(file).paths].index("solve")
    with h5py.File(file, "r+") as h5:
        stats = h5["stats"][()]
        stats["total_ns"][stats["path"] == path] = [round(value * 1e9) for value in seconds]
        h5["stats"][...] = stats


@pytest.fixture(scope="module")
def runs(play, tmp_path_factory):
    """Runs whose names are in another order than their starts, and their archive."""
    folder = tmp_path_factory.mktemp("runs")
    for number, (name, script) in enumerate(
        [("z", "calls:2:solve"), ("y", "calls:1:other"), ("x", "calls:3:solve")]
    ):
        env = {"SLURM_JOB_ID": 4711000 + number, "SLURM_JOB_NAME": "nightly"}
        options = ["-o", f"{name}.h5", "--archive", "archive", *["--label=[b]\x1b"] * (name == "y")]
        run(*mpirun(2), "scope-launch", *options, play, script, env=env, cwd=folder)
        with h5py.File(folder / f"{name}.h5", "r+") as h5:
            h5["metadata"].attrs["user"] = name
    set_solve_times(folder / "z.h5", [1, 2])
    set_solve_times(folder / "x.h5", [5, 3])
    return folder


def test_runs_are_listed_oldest_first(runs):
    document = history(runs)
    assert listed(document, "job_id", "label", "ranks", "status") == [
        ("4711000", None, 2, "finished"),
        ("4711001", "[b]\x1b", 2, "finished"),
        ("4711002", None, 2, "finished"),
    ]
    metadata = load(runs / "z.h5").metadata
    assert document["profiles"][0]["wall_seconds"] == metadata["wall_time_ns"] / 1e9
    date = metadata["timestamp"][:16].replace("T", " ")
    lines = run(*HISTORY, cwd=runs, env={"TZ": "UTC"}).stdout.splitlines()
    assert " ".join(lines[0].split()) == "Job Label User Date Ranks Wall Status File"
    assert re.fullmatch(rf"4711000 +nightly +z +{date} +2 +\S+s +finished +z\.h5", lines[2])
    assert r"[b]\x1b" in lines[3]


def test_the_archive_is_the_default_folder_and_tells_the_same(runs):
    keys = "run_id", "start_time_ns", "wall_seconds", "status"
    archive = history(env={"SCOPE_PROFILER_ARCHIVE": runs / "archive"})
    assert listed(archive, *keys) == listed(history(runs), *keys)


def test_selection(runs):
    assert listed(history(runs, "--label=nightly", "--last=2"), "user") == [("y",), ("x",)]
    assert listed(history(runs, "--label=[b]\x1b"), "user") == [("y",)]
    assert listed(history(runs, "--user=z"), "user") == [("z",)]
    assert "matches" in run(*HISTORY, runs, "--user=nobody").stderr


def test_a_regions_trend(runs):
    assert [profile["region"] for profile in history(runs, "--region=solve")["profiles"]] == [
        {"calls": 4, "ranks": 2, "mean_seconds": 1.5, "max_seconds": 2, "slowest_rank": 1},
        None,
        {"calls": 6, "ranks": 2, "mean_seconds": 4, "max_seconds": 5, "slowest_rank": 0},
    ]
    rows = run(*HISTORY, runs, "--region=solve").stdout.splitlines()[3:]
    assert [row.split()[6:] for row in rows] == [
        ["4", "2.000", "####", "z.h5"],
        ["-", "-", "y.h5"],
        ["6", "5.000", "+150%", "#" * 10, "x.h5"],
    ]
    assert "the nearest is 'solve'" in run(*HISTORY, runs, "--region=slove", status=1).stderr


@pytest.mark.parametrize("options", [[], ["--region=solve"]])
def test_at_80_columns_each_run_has_one_whole_line(runs, options):
    shown = on_terminal(*HISTORY, runs / "archive", *options)
    assert max(map(len, shown.splitlines())) <= 80 and "…" not in shown
    assert len(re.findall(r"^4711000 +nightly .*\d{4}-", shown, re.MULTILINE)) == 1
    assert "or in a pipe, also: File" in shown
    assert "-z-" in on_terminal(*HISTORY, runs / "archive", *options, columns=160)


def test_every_status_and_a_dead_job_is_merged(play):
    launch = ["scope-launch", "-q", "-o"]
    run(*launch, "failed.h5", play, "calls:1:solve", "exit:3", status=3)
    run(*launch, "partial.h5", play, "calls:1:solve", env=as_rank(0, 2))
    run(*launch, "dead.h5", play, "calls:1:solve", "kill:9", status=-signal.SIGKILL)
    run(*launch, OUTPUT, play, "calls:1:solve")
    with started(*launch, OUTPUT, play, "touch:.in", "await:never"):
        wait_until(Path(".in0").exists)
        done = run(*HISTORY, "--json")
        trend = run(*HISTORY, "--region=solve").stdout
    assert "dead.h5 exists only as journals" in done.stderr and "dead.h5.journal" not in files()
    assert listed(json.loads(done.stdout), "file", "status") == [
        ("failed.h5", "failed"),
        ("partial.h5", "partial"),
        ("dead.h5", "unfinished"),
        (OUTPUT, "finished"),
        (OUTPUT, "running"),
    ]
    assert "%" not in trend and "unfinished" in trend


def test_files_that_are_no_profiles_get_a_line_each(runs):
    content = (runs / "z.h5").read_bytes()
    Path("good").write_bytes(content)
    Path("cut.h5").write_bytes(content[:5000])
    Path("empty\x1b.h5").touch()
    Path("notes.txt").touch()
    Path("dangling.h5").symlink_to("nowhere")
    os.mkfifo("pipe.h5")
    os.mkfifo("pipe")
    h5py.File("mesh.h5", "w").close()
    for name, owner, key, value in [
        ("newer.h5", "/", "format_version", 99),
        ("odd.h5", "metadata", "start_time_ns", "soon"),
        ("far.h5", "metadata", "start_time_ns", 1e300),
    ]:
        with h5py.File(shutil.copy(runs / "z.h5", name), "r+") as h5:
            h5[owner].attrs[key] = value
    done = run(*HISTORY)
    assert done.stdout.split()[-1] == "good" and len(done.stdout.splitlines()) == 3
    assert len(done.stderr.splitlines()) == 9 and "\x1b" not in done.stderr
    for part in ("cut.h5 is damaged", "mesh.h5 is an HDF5 file, but", "format version 99"):
        assert part in done.stderr
    assert "2 other files: notes.txt, pipe" in done.stderr
    assert {entry["file"] for entry in history()["skipped"]} == set(files()) - {"good"}


def test_a_file_on_which_hdf5_never_returns_does_not_stop_the_list(runs):
    content = (runs / "z.h5").read_bytes()
    first_string = content.index(b"GCOL") + 16
    # An entry of the string heap without a size is read again and again.
    Path("a.h5").write_bytes(content[:first_string] + bytes(16) + content[first_string + 16 :])
    Path("b.h5").write_bytes(content)
    document = history()
    assert listed(document, "file") == [("b.h5",)]
    assert "a.h5 is damaged" in document["skipped"][0]["reason"]


def test_an_empty_folder_and_a_missing_one():
    assert run(*HISTORY).stderr == "scope-profiler: no profiles in .\n"
    assert history()["profiles"] == []
    assert "gone: No such file or directory" in run(*HISTORY, "gone", status=1).stderr
