"""Runs that want the same output name: no file is lost."""

import contextlib
from pathlib import Path

import h5py
import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run, started, wait_until
from support.writing import OUTPUT, as_rank, files, leave_dead_job, load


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


def calls_by_file(region):
    return {file.name: load(file).region_calls().get(region, 0) for file in Path().glob("*.h5")}


@pytest.mark.parametrize("kind", ["text", "hdf5", "half a profile"])
@pytest.mark.parametrize("writer", ["merge", "collective", "session"])
def test_an_older_file_that_is_no_profile_is_kept(steps, kind, writer):
    if kind == "hdf5":
        with h5py.File(OUTPUT, "w") as file:
            file["pressure"] = [3.5]
    else:
        run("scope-launch", "true")
        Path(OUTPUT).write_bytes(b"results" if kind == "text" else Path(OUTPUT).read_bytes()[:900])
    content = Path(OUTPUT).read_bytes()
    command = {
        "merge": ["scope-launch", steps, "call:a"],
        "collective": ["scope-launch", steps, "mpi", "call:a", "mpi-end"],
        "session": [steps, "session:profiling_data", "call:a", "session-end"],
    }[writer]
    assert run(*command).stderr.count("is no profile") == 1
    assert Path(OUTPUT).read_bytes() == content
    assert load(the_other_file()).region_calls()["a"] == 1


def test_an_empty_file_only_holds_the_place(steps):
    Path(OUTPUT).touch()
    run("scope-launch", steps, "call:a")
    assert calls_by_file("a") == {OUTPUT: 1}


def test_a_side_name_replaces_nothing(steps):
    Path(OUTPUT).write_text("results")
    run("scope-launch", steps, "own:1", env=as_rank(0, 1))
    side = Path(the_other_file())
    run("scope-launch", steps, "own:2", env=as_rank(0, 1))
    assert load(side).region_calls()["rank-0"] == 1
    side.write_text("more results")
    leave_dead_job(steps, "own:3")
    run("scope-merge", "--keep", OUTPUT)
    run("scope-merge", OUTPUT)
    assert [Path(OUTPUT).read_text(), side.read_text()] == ["results", "more results"]
    Path(OUTPUT).unlink()
    side.unlink()
    assert calls_by_file("rank-0") == {f"{side.stem}-2.h5": 2, f"{side.stem}-3.h5": 3}


@pytest.mark.parametrize("first_to_end", [0, 1])
@pytest.mark.parametrize("kind", ["launch", "session"])
def test_runs_that_overlap_in_one_task_keep_their_profiles(steps, kind, first_to_end):
    start = {"launch": ["scope-launch", steps], "session": [steps, "session:profiling_data"]}[kind]
    with contextlib.ExitStack() as stack:
        workers = []
        for worker in range(2):
            script = [f"own:{worker + 1}", f"touch:in-{worker}", f"await:go-{worker}"]
            workers.append(stack.enter_context(started(*start, *script, env=as_rank(0, 1))))
            wait_until(Path(f"in-{worker}").exists)
        for worker in (first_to_end, 1 - first_to_end):
            Path(f"go-{worker}").touch()
            workers[worker].communicate(timeout=60)
    assert sorted(calls_by_file("rank-0").values()) == [1, 2]


def test_launches_in_one_step_replace_only_a_name_that_was_given(cluster, steps):
    script = 'for n in 1 2 3; do scope-launch "$0" own:$n; scope-launch -o p.h5 "$0" own:$n; done'
    cluster.srun("-n1", "sh", "-c", script, steps)
    calls = calls_by_file("rank-0")
    assert calls.pop("p.h5") == 3 and sorted(calls.values()) == [1, 2, 3]


def test_overlapping_launches_of_several_ranks_keep_their_profiles(steps):
    script = (
        'scope-launch "$0" own:1 touch:in-$PMIX_RANK await:go-$PMIX_RANK & '
        "until [ -e in-$PMIX_RANK ]; do sleep 0.01; done; "
        'scope-launch "$0" own:2 touch:go-$PMIX_RANK; wait'
    )
    run(*mpirun(2), "sh", "-c", script, steps)
    assert sorted(calls_by_file("rank-1").values()) == [2, 4]


@pytest.mark.parametrize("how", ["alone", "ranks", "mpi"])
def test_a_second_sp_finalize_keeps_the_first_ones_calls(steps, how):
    script = [s for n in (1, 2, 3) for s in ("session:profiling_data", f"own:{n}", "session-end")]
    script = ["mpi", *script, "mpi-end"] if how == "mpi" else script
    run(*([] if how == "alone" else mpirun(2)), steps, *script)
    calls = calls_by_file("rank-0")
    assert calls[OUTPUT] == 3 and sorted(calls.values()) == [1, 2, 3]


def test_a_second_finalize_keeps_the_first_ones_calls():
    script = """if True:
        import scope_profiler as sp
        sp.setup()
        for calls in (5, 2, 0):
            for _ in range(calls):
                with sp.region("a"):
                    pass
            sp.finalize()
    """
    done = run(PYTHON, "-c", script, env={"PYTHONPATH": PYTHON_PACKAGE})
    calls = calls_by_file("a")
    assert calls[OUTPUT] == 0 and sorted(calls.values()) == [0, 2, 5]
    assert all(name in done.stderr for name in calls)


def test_a_program_that_is_run_again_in_its_task_replaces_its_profile(steps):
    for calls in (1, 2):
        run(steps, "session:profiling_data", f"own:{calls}", env=as_rank(0, 1))
    assert calls_by_file("rank-0") == {OUTPUT: 2}
