"""What is not the user's mistake costs one warning, and the job runs."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.harness import PREFIX, PYTHON, PYTHON_PACKAGE, mpirun, run
from support.profile import Profile

JOB = ["sh", "-c", "echo ran; exit 3"]
BOTH_STREAMS = ["bash", "-c", "echo ran; echo said >&2"]


def mounting(mounts):
    """Goes before a command that sees the file systems with these options, by folder."""
    for folder in mounts:
        Path(folder).mkdir()
    script = "".join(f"mount -t tmpfs -o {how} none {at} && " for at, how in mounts.items())
    return ["unshare", "--mount", "sh", "-c", script + 'exec "$@"', "sh"]


@pytest.fixture
def home():
    Path("home").mkdir()
    return Path("home").absolute()


@pytest.mark.parametrize("how", ["ro", "nr_inodes=1"], ids=["read-only", "full"])
@pytest.mark.parametrize("ranks", [1, 3])
@pytest.mark.root
def test_a_working_folder_that_cannot_be_written(play_mpi, home, how, ranks):
    (home / "profiling_data.h5").write_text("precious")
    inside = [*mounting({"work": how}), "env", "--chdir=work", *mpirun(ranks)]
    done = run(*inside, "scope-launch", "-q", play_mpi, "mpi:init", "calls:2:a", "mpi:finalize",
               env={"HOME": home})  # fmt: skip
    (warning,) = done.stderr.splitlines()
    file = Path(re.fullmatch(r".*cannot write .*; the profile goes to (.*)", warning)[1])
    assert file.parent == home and Profile(file).check().region_calls()["a"] == 2 * ranks
    assert (home / "profiling_data.h5").read_text() == "precious"


@pytest.mark.root
def test_without_a_home_the_profile_goes_to_a_private_temporary_folder():
    Path("tmp").mkdir()
    env = {"HOME": Path("absent").absolute(), "TMPDIR": Path("tmp").absolute()}
    inside = [*mounting({"work": "ro"}), "env", "--chdir=work"]
    done = run(*inside, "scope-launch", "-q", *JOB, env=env, status=3)
    (file,) = Path("tmp").rglob("*.h5")
    assert str(file) in done.stderr and file.parent.stat().st_mode & 0o077 == 0
    assert not Path("absent").exists()


@pytest.mark.root
def test_an_output_that_cannot_be_written_goes_to_the_working_folder():
    done = run(*mounting({"out": "ro"}), "scope-launch", "-q", "-o", "out/p.h5", *JOB, status=3)
    (file,) = Path().glob("p.*.h5")
    assert file.name in done.stderr and Profile(file).ranks[0]["exit_status"] == 3


@pytest.mark.root
def test_a_journal_folder_that_cannot_be_written_is_done_without():
    options = ["-q", "-o", "p.h5", "--journal-dir", "local"]
    done = run(*mounting({"local": "ro"}), "scope-launch", *options, *JOB, status=3)
    assert "the journals are beside the profile" in done.stderr
    assert Profile("p.h5").ranks[0]["exit_status"] == 3


def test_a_file_that_has_the_name_of_the_journals():
    Path("run.journal").write_text("precious")
    done = run("scope-launch", "-q", "-o", "run", *JOB, status=3)
    assert Profile(done.stderr.split()[-1]).ranks[0]["exit_status"] == 3
    assert Path("run.journal").read_text() == "precious"


def test_a_session_in_a_working_folder_that_is_gone():
    code = """
import os, scope_profiler as sp
os.mkdir("gone"), os.chdir("gone"), os.rmdir("../gone")
with sp.session(verbose=False, return_results=True) as session, sp.region("a"):
    pass
print(session.results["a"].num_calls)
"""
    done = run(PYTHON, "-c", code, env={"PYTHONPATH": PYTHON_PACKAGE})
    assert done.stdout == "1\n"
    assert done.stderr.count("\n") == 1 and "no profile will be written" in done.stderr


def test_a_working_folder_that_is_gone(home):
    script = 'mkdir gone && cd gone && rmdir ../gone && exec "$@"'
    done = run("sh", "-c", script, "sh", "scope-launch", "-q", "true", env={"HOME": home})
    (file,) = home.iterdir()
    assert str(file) in done.stderr


def test_a_folder_with_the_default_name_is_no_mistake():
    Path("profiling_data.h5").mkdir()
    run("scope-launch", "-q", *JOB, status=3)
    assert len(list(Path().glob("profiling_data.*.h5"))) == 1


def test_with_no_place_at_all_the_job_has_its_own_environment():
    limit = ["prlimit", "--fsize=0"]
    done = run(*limit, "scope-launch", "--compress", "env", env={"HOME": ".", "TMPDIR": "."})
    assert done.stdout == run(*limit, "env", env={"HOME": ".", "TMPDIR": "."}).stdout
    assert done.stderr.count("\n") == 1 and "runs without a profile" in done.stderr


def cut_short(path):
    os.truncate(path, 8192)


@pytest.mark.parametrize(
    ("part", "damage", "options", "has_profile"),
    [
        ("lib/scope-profiler/preload.so", os.unlink, [], False),
        ("lib/scope-profiler/preload.so", cut_short, [], False),
        ("lib/libscope_profiler.so.0", os.unlink, [], False),
        ("lib/scope-profiler/placement.so", cut_short, [], False),
        ("lib/scope-profiler/placement.so", os.unlink, ["--pin", "cores"], True),
        ("lib/scope-profiler/memory.so", os.unlink, ["--memory"], True),
        ("lib/scope-profiler/counters.so", os.unlink, ["--counters", "os", "-g", "OS"], True),
        ("lib/scope-profiler/likwid.so", os.unlink, ["-g", "L3"], True),
        ("lib/scope-profiler/python-startup", shutil.rmtree, ["--recursive"], True),
        ("share/scope-profiler/groups", shutil.rmtree, ["-g", "OS"], True),
    ],
)
def test_a_broken_installation(part, damage, options, has_profile):
    shutil.copytree(PREFIX, "copy", symlinks=True, ignore=shutil.ignore_patterns("python", "doc"))
    damage(Path("copy", part))
    done = run(*mpirun(2), "copy/bin/scope-launch", "-q", *options, *BOTH_STREAMS)
    assert done.stdout == "ran\nran\n" and done.stderr.count("said\n") == 2
    assert done.stderr.count("\n") == 3
    assert Path("profiling_data.h5").exists() == has_profile
