"""--archive: a small copy of each profile, in a folder that many users may share."""

import os
import re
import signal
import stat
import struct
from pathlib import Path

import pytest

from support.cluster import USER
from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run, started, wait_until
from support.profile import ROOT
from support.writing import OUTPUT, files, load

LAUNCH = ["scope-launch", "-q", "--archive", "archive"]
MPI_JOB = ["mpi:init", "calls:50000:work", "@1:calls:7:extra", "mpi:barrier", "mpi:finalize"]
TIMELINE = {"messages", "lanes", "rank_info"}


def archived(folder="archive"):
    (path,) = Path(folder).iterdir()
    return path


@pytest.mark.parametrize("writer", ["collective", "merge"])
def test_the_copy_has_all_but_the_timeline(play, play_mpi, writer):
    command = [play_mpi, *MPI_JOB] if writer == "collective" else [play, *MPI_JOB[1:3]]
    done = run(*mpirun(3), *LAUNCH, "--group", "OS", *command, umask=0o027)
    full, small = load(), load(archived())
    assert not done.stderr and files() == ["archive", OUTPUT]
    assert re.fullmatch(r"\d{8}-\d{6}-profiling_data-[0-9a-f]{16}\.h5", archived().name)
    assert small.attrs["writer"] == writer and small.region_calls()["work"] == 150_000
    for name in full.tables.keys() - TIMELINE:
        assert small.tables[name] == full.tables[name], name
    assert len(small.events) == 0 and not small.tables["messages"]
    assert bool(full.tables["messages"]) == (writer == "collective")
    assert [(row["status"], row["dropped_events"]) for row in small.ranks] == [("finished", 0)] * 3
    assert small.metadata["archive_of"] == os.path.abspath(OUTPUT)
    assert (small.metadata["aggregation_mode"], full.metadata["aggregation_mode"]) == (1, 0)
    assert len(full.events) > 150_000 and archived().stat().st_size < 100_000
    assert stat.S_IMODE(archived().stat().st_mode) == 0o600


def default_acl(group):
    """As `setfacl -d -m g:GROUP:r,o::r`: a version, then the tag, rights and id of each entry."""
    entries = [(0x01, 7, -1), (0x04, 0, -1), (0x08, 4, group), (0x10, 7, -1), (0x20, 4, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


@pytest.mark.parametrize("sharing", ["none", "group", "acl"])
@pytest.mark.root
def test_only_the_folder_can_share_a_copy_and_never_with_everyone(sharing):
    staff, other = 4242, 4343
    Path("archive").mkdir()
    os.chown("archive", 0, staff)
    Path("archive").chmod(0o3777 if sharing == "group" else 0o1777)
    if sharing == "acl":
        os.setxattr("archive", "system.posix_acl_default", default_acl(staff))
    run(*LAUNCH, "true", umask=0o022)

    def can_read(group):
        user = ["setpriv", "--reuid=4444", f"--regid={group}", "--clear-groups"]
        return run(*user, "test", "-r", archived().name, cwd="archive", status=None).returncode == 0

    assert (can_read(staff), can_read(other)) == (sharing != "none", False)


def test_each_run_gets_one_file_however_often_it_is_written(play_mpi):
    job = [*mpirun(2), *LAUNCH, "-o", "a b\x1b*.h5", play_mpi, "mpi:init", "mpi:finalize"]
    run(*job, "calls:1:late")
    run(*job, "calls:2:late")
    copies = list(Path("archive").iterdir())
    assert sorted(load(copy).region_calls()["late"] for copy in copies) == [2, 4]
    assert all("-a_b__-" in copy.name for copy in copies)


def test_a_job_is_archived_once_it_is_dead_and_not_while_it_runs(play):
    env = {"SCOPE_PROFILER_ARCHIVE": "deep/archive"}
    script = ["chdir:/", "calls:3:work", f"touch:{Path.cwd()}/in", "await:never"]
    with started("scope-launch", play, *script, env=env) as job:
        wait_until(Path("in0").exists)
        run("scope-merge", OUTPUT)
        assert not Path("deep").exists()
        job.send_signal(signal.SIGKILL)
    run("scope-merge", Path.cwd() / OUTPUT, cwd="/")
    small = load(archived("deep/archive"))
    assert small.calls() == {(ROOT, "work"): 3} and small.ranks[0]["status"] == "unfinished"


def test_a_session_is_archived_unless_it_was_to_leave_no_file():
    script = """if True:
        import scope_profiler as sp
        for settings in ({"output": None}, {"output": "p.h5"}, {"archive": "other"}):
            with sp.session(**settings), sp.region("work"):
                pass
    """
    env = {"PYTHONPATH": PYTHON_PACKAGE, "SCOPE_PROFILER_ARCHIVE": "archive"}
    run(PYTHON, "-c", script, env=env)
    assert load(archived()).metadata["archive_of"] == os.path.abspath("p.h5")
    assert load(archived("other")).region_calls()["work"] == 1


@pytest.mark.parametrize(
    ("preparation", "cause"),
    [
        ("mkdir archive && mount -t tmpfs -o size=8k tmpfs archive", "No space left on device"),
        ("mkdir archive && mount -t tmpfs -o ro tmpfs archive", "Read-only file system"),
        ("touch archive", "Not a directory"),
    ],
)
@pytest.mark.parametrize("script", [MPI_JOB, MPI_JOB[1:3]], ids=["collective", "merge"])
@pytest.mark.root
def test_an_archive_that_cannot_be_written_costs_one_warning(play_mpi, preparation, cause, script):
    inside = f'{preparation} && "$@" && find archive -mindepth 1'
    done = run("unshare", "-m", "sh", "-c", inside, "sh", *mpirun(2), *LAUNCH, play_mpi, *script)
    warning = f"scope-profiler: the profile was not archived in {Path.cwd()}/archive: {cause}\n"
    assert (done.stdout, done.stderr) == ("", warning)
    assert len(load().events) > 100_000 and files() == ["archive", OUTPUT]


def test_a_link_in_place_of_the_copy_is_not_followed(play):
    run(*LAUNCH, play, "calls:3:work", "kill:9", status=-signal.SIGKILL)
    run("scope-merge", "--keep", OUTPUT)
    copy = archived()
    Path("precious").write_text("mine")
    copy.unlink()
    copy.symlink_to("../precious")
    run("scope-merge", OUTPUT)
    assert Path("precious").read_text() == "mine" and not archived().is_symlink()
    assert load(copy).region_calls()["work"] == 3


def test_users_and_array_tasks_share_a_folder_on_slurm(cluster):
    folder = cluster.user_folder()
    shared = folder / "archive"
    shared.mkdir()
    shared.chmod(0o1733)
    env = {"SCOPE_PROFILER_ARCHIVE": shared}
    script = "srun -N2 -n2 scope-launch -o same.h5 true"
    cluster.sbatch("-N2", "--array=1-2", "--wrap", script, env=env, user=USER, cwd=folder)
    cluster.sbatch("-N2", "--wrap", script, env=env)
    copies = list(shared.iterdir())
    assert sorted(copy.owner() for copy in copies) == [USER, USER, "root"]
    assert len({load(copy).metadata["job_id"] for copy in copies}) == 3
