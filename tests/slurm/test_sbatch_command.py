"""`scope-profiler sbatch`, and what real sbatch makes of its scripts."""

import json
import os
import shutil
from pathlib import Path

import pytest

from support.harness import PREFIX, PYTHON, run
from support.jobs import calls, groups, profiles
from support.modules import BARE, module_shell

TEMPLATES = PREFIX / "share/scope-profiler/sbatch"
AWKWARD = 'it\'s "$(touch x)" `touch y` \\ # é; *'


def script(*words, **options):
    return run("scope-profiler", "sbatch", *words, **options)


def save(*words):
    Path("job.sbatch").write_text(script(*words).stdout)
    return "job.sbatch"


def test_each_listed_template_is_printed_as_installed():
    listed = dict(line.split(maxsplit=1) for line in script("--list").stdout.splitlines())
    assert sorted(listed) == sorted(file.stem for file in TEMPLATES.iterdir())
    assert listed["mpi"] == "Profiles an MPI program."
    for name in listed:
        assert script(name).stdout == (TEMPLATES / f"{name}.sbatch").read_text()
    assert script().stdout == script("mpi").stdout


def test_options_replace_the_templates_and_may_come_on_either_side():
    text = script("-N3", "hybrid", "-t", "1-12", "--slurm", "exclusive", "--slurm=mem=4G").stdout
    assert [line.split()[1] for line in text.splitlines() if line.startswith("#SBATCH")] == [
        "--cpus-per-task=2",
        "--signal=B:USR1@60",
        "--nodes=3",
        "--time=1-12",
        "--exclusive",
        "--mem=4G",
    ]


def test_a_filled_in_script_runs_with_no_flags(cluster, play_mpi):
    steps = ["mpi:init", "calls:4:solve", "mpi:finalize", "exit:9"]
    flags = ["-N2", "-n3", "-g", "OS", "-o", "run-%j.h5", "-p", "test", "-t", "7"]
    file = save("mpi", *flags, "--", play_mpi, *steps)
    job = cluster.sbatch(file, env=BARE | {"SCOPE_PROFILER_GROUP": "CPI"}, status=None)
    profile = profiles()[f"run-{job.id}.h5"]
    assert (calls(profile), groups(profile)) == ([4, 4, 4], {"OS"})
    assert (job.field("TimeLimit"), job.field("ExitCode")) == ("00:07:00", "9:0")


def test_users_text_stays_text(cluster):
    words = [AWKWARD, "", "--", "-h", "a\r\n#SBATCH --hold\n", "\x1b[2J'\\", "\udcff", "~", "!x"]
    show = "import json, os, sys; print(json.dumps([os.environ['SLURM_JOB_NAME'], *sys.argv[1:]]))"
    flags = ["-J", AWKWARD, "--label", AWKWARD, "-o", f"{AWKWARD}.h5", "--slurm=output=out"]
    file = save("python", *flags, "--", PYTHON, "-c", show, *words)
    assert all(line.isprintable() for line in Path(file).read_bytes().decode().split("\n"))
    cluster.sbatch(file, env={"SCOPE_PROFILER_QUIET": 1})
    assert json.loads(Path("out").read_text()) == [AWKWARD, *words]
    assert profiles()[f"{AWKWARD}.h5"].metadata["label"] == AWKWARD
    assert sorted(os.listdir()) == [f"{AWKWARD}.h5", file, "out"]


def test_arguments_of_sbatch_replace_the_command(cluster, play):
    job = cluster.sbatch(save("-n1", "--", "false"), play, "calls:3:solve")
    assert [calls(profile) for profile in profiles().values()] == [[3]]
    assert "Warning" not in job.output()


@pytest.mark.parametrize(("module", "status"), [("solver", 0), ("no such; true", 1)])
def test_modules_are_loaded_or_the_job_stops(cluster, play, module, status):
    Path("modules").mkdir()
    Path("modules/solver").write_text("#%Module\nsetenv CALLS 6\n")
    file = save("python", "-m", module, "--", "sh", "-c", 'exec "$0" calls:$CALLS:solve', play)
    wrapper = module_shell('exec "$@"', modulefiles=Path("modules").absolute())
    cluster.sbatch(file, wrapper=wrapper, env=BARE | {"HOME": Path.cwd()}, status=status)
    assert [calls(profile) for profile in profiles().values()] == ([] if status else [[6]])


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["./app"], "'./app' is none of the templates (array, hybrid,"),
        (["python", "app.py"], "unexpected 'app.py'; a command goes after --"),
        (["mpi", "-N", "0"], "a whole number from 1, not '0'"),
        (["-t", "1h"], "'1h' is not a time"),
        (["-J", "a\nrm x"], r"cannot hold 'a\nrm x'"),
        (["--slurm", "comment=a\nb"], r"cannot hold 'a\nb'"),
        (["--slurm", "mem 4G"], "not a long option of sbatch"),
        (["mpi", "--bogus"], "unrecognized arguments: --bogus"),
    ],
)
def test_a_mistake_is_named_and_prints_no_script(words, cause):
    result = script(*words, status=2)
    assert cause in result.stderr
    assert result.stdout == ""


def test_a_sites_own_templates_are_offered():
    moved = shutil.copytree(PREFIX, Path("moved").absolute(), symlinks=True)
    folder = moved / "share/scope-profiler/sbatch"
    text = (folder / "mpi.sbatch").read_text().replace("--nodes=2", "--partition=big")
    (folder / "big.sbatch").write_text(text)
    (folder / "bare.sbatch").write_text("#!/bin/bash\n")
    command = [moved / "bin/scope-profiler", "sbatch"]
    assert "#SBATCH --partition=big\n" in run(*command, "big", "-N9").stdout
    assert "bare\nbig " in run(*command, "--list").stdout
    assert "bare.sbatch needs an #SBATCH line" in run(*command, "bare", status=1).stderr
