"""The sbatch templates, on a real two-node Slurm cluster after a real `module load`."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from support.cluster import USER
from support.harness import PREFIX, PYTHON, run, wait_until
from support.jobs import TWO_BY_TWO, calls, groups, profiles
from support.modules import BARE, SYSTEMS, module_shell, site_copy
from support.play import open_regions, statuses
from support.profile import ROOT, Profile

TEMPLATES = PREFIX / "share/scope-profiler/sbatch"
NAMES = ["array", "hybrid", "mpi", "python", "scaling", "sweep"]
WITH_OS = "--export=ALL,SCOPE_PROFILER_GROUP=OS"
STUCK = ["calls:5:solve", "+stuck", "touch:ready", "sleep:600000"]
LOADING = 'module load scope-profiler; exec "$@"'

pytestmark = pytest.mark.usefixtures("limited_jobs")


def loaded(system="lmod", **env):
    """Options for cluster.sbatch(): the module is loaded first, as on a login node."""
    variables = {f"SCOPE_PROFILER_{name.upper()}": value for name, value in env.items()}
    return {"wrapper": module_shell(LOADING, system), "env": BARE | variables}


def journals(cluster, place, name):
    return {"journal_dir": cluster.local / name} if place == "node-local" else {}


def template(name):
    return TEMPLATES / f"{name}.sbatch"


def await_ranks(folder, count=2):
    wait_until(lambda: len(list(Path(folder).glob("ready*"))) == count, timeout=60)


def save_now(job):
    """Once this has worked, the step that merges on every node is known to be up."""
    job.cluster.run("scancel", "--batch", "--signal=USR1", job.id)
    (file,) = wait_until(lambda: list(job.folder.glob("*.h5")), timeout=60)
    return file


def assert_no_journals(cluster, folder, name):
    places = [Path(folder), *(cluster.local_on(node) / name for node in ("n1", "n2"))]
    assert [path for place in places for path in place.glob("*.journal")] == []


def assert_stuck(profile):
    assert calls(profile) == [5, 5]
    assert statuses(profile) == ["unfinished"] * 2
    assert [open_regions(profile, rank) for rank in (0, 1)] == [{ROOT, "stuck"}] * 2


@pytest.fixture(scope="module")
def limited_jobs(cluster, play, tmp_path_factory):
    """Slurm looks at time limits every 30 s, so these jobs wait while the other tests run."""
    cases = [("limit", "shared"), ("limit", "node-local"), ("warning", "node-local")]
    jobs = {}
    with contextlib.ExitStack() as stack:
        for event, place in cases:
            folder = tmp_path_factory.mktemp(event)
            flags = ["--time=10", "--signal=B:USR1@600"] if event == "warning" else []
            command = ["-N2", "-n2", *flags, template("mpi"), play, *STUCK]
            options = loaded(**journals(cluster, place, event))
            jobs[event, place] = stack.enter_context(
                cluster.submitted(*command, cwd=folder, **options)
            )
            # One at a time: Slurm 22.05's slurmd has died of steps that started together.
            await_ranks(folder)
        for (event, _), job in jobs.items():
            if event == "limit":
                cluster.run("scontrol", "update", f"JobId={job.id}", "EndTime=now+2")
        yield jobs


def test_these_are_all_the_templates():
    assert sorted(file.stem for file in TEMPLATES.iterdir()) == NAMES


@pytest.mark.parametrize("system", SYSTEMS)
def test_mpi(cluster, play_mpi, system):
    steps = ["mpi:init", "calls:7:solve", "@3:calls:2:solve", "mpi:barrier", "mpi:finalize"]
    job = cluster.sbatch(WITH_OS, *TWO_BY_TWO, template("mpi"), play_mpi, *steps, **loaded(system))
    name = f"profile-{job.id}.0.h5"
    assert sorted(os.listdir()) == [name, f"slurm-{job.id}.out"]
    profile = profiles()[name]
    assert calls(profile) == [7, 7, 7, 9]
    assert [rank["host"] for rank in profile.ranks] == ["n1", "n1", "n2", "n2"]
    assert (profile.attrs["writer"], groups(profile)) == ("collective", {"OS"})
    assert job.output().rstrip().endswith(name)


def test_mpi4py_aborts_under_a_sites_defaults(cluster):
    Path("app.py").write_text(
        "from mpi4py import MPI\n"
        "import scope_profiler as sp, time\n"
        "for _ in range(5):\n"
        "    with sp.region('solve'): pass\n"
        "with sp.region('stuck'):\n"
        "    MPI.COMM_WORLD.Barrier()\n"
        "    MPI.COMM_WORLD.Abort(6) if MPI.COMM_WORLD.rank else time.sleep(600)\n"
    )
    site = site_copy(
        GROUP="OS", JOURNAL_DIR=cluster.local / "site", ARCHIVE=Path("kept").absolute()
    )
    wrapper = module_shell(LOADING, "environment-modules", site)
    cluster.sbatch(template("mpi"), PYTHON, "app.py", wrapper=wrapper, env=BARE, status=6)
    (profile,) = profiles().values()
    assert (calls(profile), groups(profile)) == ([5, 5], {"OS"})
    assert statuses(profile) == ["unfinished"] * 2
    assert [calls(Profile(file)) for file in Path("kept").iterdir()] == [[5, 5]]
    assert_no_journals(cluster, ".", "site")


def test_hybrid_gives_each_rank_a_thread_for_each_cpu(cluster, build):
    program = build("slurm/programs/hybrid.c", "-fopenmp", compiler="mpicc")
    cluster.sbatch(WITH_OS, "-c3", template("hybrid"), program, **loaded())
    (profile,) = profiles().values()
    assert (calls(profile, "thread"), groups(profile)) == ([3, 3], {"OS"})


def test_python_gets_its_arguments_intact_and_keeps_its_status(cluster):
    Path("my app.py").write_text(
        "import json, multiprocessing, sys\n"
        "import scope_profiler\n"
        "@scope_profiler.profile('solve')\n"
        "def solve(): pass\n"
        "solve()\n"
        "worker = multiprocessing.get_context('fork').Process(target=solve)\n"
        "worker.start(); worker.join()\n"
        "json.dump(sys.argv[1:], open('arguments', 'w'))\n"
        "sys.exit(3)\n"
    )
    words = ["a b", "", "it's", '"$HOME"', "*", "--", "--name", "x\ny", "\\", "é", "%j"]
    command = [template("python"), PYTHON, "my app.py", *words]
    cluster.sbatch(WITH_OS, *command, status=3, **loaded())
    assert json.loads(Path("arguments").read_text()) == words
    (profile,) = profiles().values()
    assert (calls(profile), groups(profile), statuses(profile)) == ([2], {"OS"}, ["finished"])


def test_array_tasks_keep_their_own_profile_and_status(cluster, play):
    script = 'exec "$0" calls:$((SLURM_ARRAY_TASK_ID + 1)):solve exit:$SLURM_ARRAY_TASK_ID'
    command = [WITH_OS, template("array"), "sh", "-c", script, play]
    job = cluster.sbatch(*command, status=None, **loaded())
    found = {p.metadata["label"]: (calls(p), groups(p)) for p in profiles().values()}
    assert found == {f"task{task}": ([task + 1], {"OS"}) for task in range(4)}
    for task in range(4):
        shown = cluster.run("scontrol", "show", "job", f"{job.id}_{task}").stdout
        assert f" ExitCode={task}:0" in shown


def test_array_tasks_do_not_share_a_fixed_name(cluster, play):
    cluster.sbatch("-a1,2", template("array"), play, "calls:4:solve", **loaded(output="a.h5"))
    found = {name: calls(profile) for name, profile in profiles().items()}
    assert found == {"a.task1.h5": [4], "a.task2.h5": [4]}


def test_sweep_goes_on_after_a_failure_and_keeps_the_first_status(cluster, play):
    Path("MINE.txt").write_text((PREFIX / "share/scope-profiler/groups/OS.txt").read_text())
    export = "--export=ALL,SCOPE_PROFILER_GROUP=OS+NO_SUCH_GROUP+./MINE.txt"
    job = cluster.sbatch(export, template("sweep"), play, "calls:6:solve", status=2, **loaded())
    assert {name: (calls(p), groups(p)) for name, p in profiles().items()} == {
        f"profile-{job.id}.0.OS.h5": ([6, 6], {"OS"}),
        f"profile-{job.id}.2.MINE.h5": ([6, 6], {"MINE"}),
    }
    assert "NO_SUCH_GROUP" in job.output()


def test_a_comma_in_export_is_pointed_out(cluster, play):
    job = cluster.sbatch(f"{WITH_OS},CPI", template("sweep"), play, **loaded())
    assert "for several groups write OS+CPI" in job.output()


def test_scaling_doubles_the_ranks(cluster, play_mpi):
    steps = ["mpi:init", "calls:3:solve", "mpi:finalize"]
    flags = [WITH_OS, "-N2", "--ntasks-per-node=3"]
    job = cluster.sbatch(*flags, template("scaling"), play_mpi, *steps, timeout=120, **loaded())
    found = profiles()
    assert {name: calls(profile) for name, profile in found.items()} == {
        f"profile-{job.id}.{step}.n{ranks}.h5": [3] * ranks
        for step, ranks in enumerate([1, 2, 4, 6])
    }
    assert [len({rank["host"] for rank in p.ranks}) for p in found.values()] == [1, 1, 2, 2]
    assert [groups(profile) for profile in found.values()] == [{"OS"}] * 4


def test_every_template_merges_after_a_kill(cluster, play):
    """Each run of each template dies, with its journals on the nodes."""
    runs = {"array": [1] * 4, "hybrid": [2], "mpi": [2], "python": [1], "scaling": [1, 2]}
    runs["sweep"] = [2, 2]
    steps = ["calls:8:solve", "+doomed", f"kill:{signal.SIGKILL.value}"]
    with contextlib.ExitStack() as stack:
        jobs = {}
        for name in NAMES:
            os.mkdir(name)
            group = "OS,CPI" if name == "sweep" else "OS"
            options = loaded(group=group, journal_dir=cluster.local / name)
            jobs[name] = stack.enter_context(
                cluster.submitted(template(name), play, *steps, cwd=name, **options)
            )
        for name, job in jobs.items():
            job.wait(120, status=128 + signal.SIGKILL)
            found = profiles(name).values()
            assert [calls(profile) for profile in found] == [[8] * n for n in runs[name]]
            assert all(open_regions(profile, 0) == {ROOT, "doomed"} for profile in found)
            assert_no_journals(cluster, name, name)


@pytest.mark.parametrize("place", ["shared", "node-local"])
def test_an_mpi_rank_fails(cluster, play_mpi, place):
    steps = ["mpi:init", "calls:5:solve", "+stuck", "touch:ready", "await:ready0"]
    steps += ["@1:mpi:abort 7", "sleep:600000"]
    options = loaded(output="odd [*] %% 'name'/%j.h5", **journals(cluster, place, "fails"))
    job = cluster.sbatch(template("mpi"), play_mpi, *steps, status=7, **options)
    folder = "odd [*] % 'name'"
    assert_stuck(profiles(folder)[f"{job.id}.h5"])
    assert_no_journals(cluster, folder, "fails")


def test_a_programs_own_session_is_merged_too(cluster, play):
    steps = ["sp:init own", "calls:4:solve", "_exit:5"]
    job = cluster.sbatch(template("python"), play, *steps, status=5, **loaded())
    found = {name: calls(profile) for name, profile in profiles().items()}
    assert found == {"own.h5": [4], f"profile-{job.id}.0.h5": [4]}


@pytest.mark.parametrize("place", ["shared", "node-local"])
def test_scancel_merges_and_ends_a_sweep(cluster, play, place):
    options = loaded(group="OS,CPI", **journals(cluster, place, "scancel"))
    with cluster.submitted(template("sweep"), play, *STUCK, **options) as job:
        await_ranks(".")
        save_now(job).unlink()
        cluster.run("scancel", job.id)
        job.wait(status=None)
    (profile,) = profiles().values()
    assert_stuck(profile)
    assert_no_journals(cluster, ".", "scancel")


def test_scancel_before_the_merging_step_is_up_saves_the_first_node(cluster, play):
    prolog = Path("prolog").absolute()
    prolog.write_text(
        '#!/bin/sh\n[ "$SLURM_STEP_ID.$SLURM_PROCID" = 1.1 ] || exit 0\n>slow; exec sleep 600\n'
    )
    prolog.chmod(0o755)
    options = loaded(journal_dir=cluster.local / "early")
    options["env"]["SLURM_TASK_PROLOG"] = prolog
    with cluster.submitted(template("mpi"), play, *STUCK, **options) as job:
        await_ranks(".")
        wait_until(Path("slow").exists)
        cluster.run("scancel", job.id)
        job.wait(status=None)
    (profile,) = profiles().values()
    assert (calls(profile), statuses(profile)) == ([5, 0], ["unfinished", "missing"])
    assert "run scope-merge on each node" in job.output()
    cluster.srun("-N2", "scope-merge", "--ended", f"profile-{job.id}.0.h5")
    assert_stuck(profiles()[f"profile-{job.id}.0.h5"])


@pytest.mark.parametrize("place", ["shared", "node-local"])
def test_a_job_that_ends_after_the_warning_has_a_whole_profile(cluster, play_mpi, place):
    """The script is one that a user has made strict, and that purges its modules."""
    text = template("mpi").read_text().replace("\nPATH=", "\nset -euo pipefail\nPATH=")
    Path("job").write_text(text.replace("\nscope_run", "\nmodule purge\nPATH=/usr/bin\nscope_run"))
    steps = ["mpi:init", *STUCK[:-1], "await:go", "-stuck", "calls:3:solve", "mpi:finalize"]
    options = loaded(**journals(cluster, place, "whole"))
    with cluster.submitted("job", play_mpi, *steps, **options) as job:
        await_ranks(".")
        name = save_now(job).name
        assert_stuck(profiles()[name])
        Path("go").touch()
        job.wait()
    assert {name: (calls(p), statuses(p)) for name, p in profiles().items()} == {
        name: ([8, 8], ["finished"] * 2)
    }
    assert_no_journals(cluster, ".", "whole")


def test_an_application_that_outlasts_term_is_saved_before_kill(cluster, play):
    command = [template("mpi"), "sh", "-c", 'trap "" TERM; exec "$0" "$@"', play, *STUCK]
    with cluster.submitted(*command, **loaded()) as job:
        await_ranks(".")
        cluster.run("scancel", job.id)
        job.wait(status=None)
    (profile,) = profiles().values()
    assert_stuck(profile)


def test_a_user_who_exports_nothing_else(cluster):
    folder = cluster.user_folder()
    export = f"--export=SCOPE_PROFILER_GROUP=OS,PATH={cluster.prefix}/bin"
    script = cluster.prefix / "share/scope-profiler/sbatch/mpi.sbatch"
    cluster.sbatch(export, script, "sh", "-c", "exit 4", status=4, user=USER, cwd=folder)
    (profile,) = profiles(folder).values()
    assert (calls(profile, ROOT), groups(profile)) == ([1, 1], {"OS"})


def test_a_job_without_the_modules_variables_finds_the_installation(cluster, play):
    cluster.sbatch("--export=NONE", template("python"), play, "calls:2:solve", **loaded())
    assert [calls(profile) for profile in profiles().values()] == [[2]]


def test_a_missing_command_gets_the_shells_status(cluster):
    job = cluster.sbatch(template("mpi"), "./no-such-program", status=127, **loaded())
    assert "no-such-program" in job.output()
    assert os.listdir() == [f"slurm-{job.id}.out"]


@pytest.mark.parametrize("name", NAMES)
def test_no_command_or_no_job_is_refused(name):
    result = run("bash", template(name), env={"SLURM_JOB_ID": 1}, status=2)
    assert "no command to run" in result.stderr
    assert "usage: sbatch" in run("bash", template(name), "true", status=2).stderr


def test_the_profile_is_saved_before_the_limit_and_the_job_goes_on(limited_jobs):
    job = limited_jobs["warning", "node-local"]
    wait_until(lambda: list(job.folder.glob("*.h5")), timeout=90)
    assert_stuck(profiles(job.folder)[f"profile-{job.id}.0.h5"])
    assert "the time limit is near" in job.output()
    assert f"{job.id}.0" in job.cluster.run("squeue", "--steps").stdout


@pytest.mark.parametrize("place", ["shared", "node-local"])
def test_time_limit(cluster, limited_jobs, place):
    job = limited_jobs["limit", place]
    job.wait(90, status=None)
    assert job.field("JobState") == "TIMEOUT"
    assert_stuck(profiles(job.folder)[f"profile-{job.id}.0.h5"])
    assert_no_journals(cluster, job.folder, "limit")
