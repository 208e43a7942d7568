"""Runs that want the same output name: no profile is lost."""

import contextlib
from pathlib import Path

import pytest

from support.harness import run, started, wait_until
from support.writing import OUTPUT, files, leave_dead_job, load


def side_name(profile):
    return f"profiling_data.{profile.metadata['run_id']}.h5"


def the_other_file():
    (name,) = (name for name in files() if name.endswith(".h5") and name != OUTPUT)
    return name


def test_a_new_run_replaces_an_earlier_one(steps):
    run("scope-launch", steps, "call:first")
    run("scope-launch", steps, "call:second")
    assert files() == [OUTPUT]
    assert "second" in load().region_calls()


def test_jobs_that_end_together_all_keep_their_profiles(steps):
    run("scope-launch", steps, "call:outdated")
    with contextlib.ExitStack() as stack:
        scripts = [[f"call:job-{job}", f"touch:ready-{job}", "await:go"] for job in range(6)]
        jobs = [stack.enter_context(started("scope-launch", steps, *s)) for s in scripts]
        wait_until(lambda: len(list(Path().glob("ready-*"))) == len(jobs))
        Path("go").touch()
        logs = [job.communicate(timeout=60)[1] for job in jobs]
    assert len(list(Path().glob("*.h5"))) == len(jobs)
    assert sum("belongs to another run" in log for log in logs) == len(jobs) - 1
    for job, log in enumerate(logs):
        file = Path(log.split()[-1])
        assert f"job-{job}" in load(file).region_calls()
        assert file.name in (OUTPUT, side_name(load(file)))
    assert not Path(f"{OUTPUT}.journal").exists()


def test_a_file_that_the_program_wrote_is_kept():
    run("scope-launch", "bash", "-c", f"sleep 0.05; echo results > {OUTPUT}")
    assert Path(OUTPUT).read_text() == "results\n"
    assert the_other_file() == side_name(load(the_other_file()))


@pytest.mark.parametrize("first", ["session", "launcher"])
def test_a_session_gets_its_name_and_the_launcher_the_side_name(steps, first):
    session = ["session:profiling_data", "call:inside", "session-end"]
    job = ["mpi", "mpi-end"]
    run("scope-launch", steps, *(session + job if first == "session" else job + session))
    assert load().metadata["run_kind"] == "session"
    launched = load(the_other_file())
    assert launched.metadata["run_kind"] == "launch"
    assert launched.region_calls()["inside"] == 1
    assert the_other_file() == side_name(launched)


def test_merging_an_old_dead_run_keeps_the_newer_profile(steps):
    leave_dead_job(steps, "call:old")
    (old_run,) = files(f"{OUTPUT}.journal")
    run("scope-launch", steps, "call:new")
    side = Path.cwd() / f"profiling_data.{old_run}.h5"
    for _ in range(2):
        assert run("scope-merge", "--run", old_run, "--print-file", OUTPUT).stdout == f"{side}\n"
    assert "new" in load().region_calls()
    assert "old" in load(side).region_calls()
