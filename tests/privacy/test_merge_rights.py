"""Root merges another user's run with that user's rights, or not at all."""

import os
import pwd
import tempfile
from pathlib import Path

import pytest

from support.harness import mpirun, run
from support.writing import OUTPUT, files, leave_dead_job, load, own_calls

pytestmark = pytest.mark.root

USER = pwd.getpwnam("nobody")


@pytest.fixture
def folder(monkeypatch):
    """The user's own, in one that only root can write to. pytest's is closed to others."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        Path(name, "user").mkdir()
        monkeypatch.chdir(Path(name, "user"))
        yield Path(name)


def give_away(path=".", owner=USER.pw_uid):
    run("chown", "-hR", f"{owner}:0", path)


@pytest.mark.parametrize("launcher", [[], mpirun(2)], ids=["alone", "tasks"])
@pytest.mark.parametrize("owner", [USER.pw_uid, 54321], ids=["known", "unknown"])
def test_the_profile_is_the_users_and_roots_folders_stay_closed(steps, folder, launcher, owner):
    (folder / "staff").mkdir()
    (folder / "staff").chmod(0o770)
    leave_dead_job(steps, "own:3", options=["--archive", folder / "staff"])
    give_away(owner=owner)
    done = run("setpriv", "--groups=0", *launcher, "scope-merge", "-q", OUTPUT)
    assert "not archived" in done.stderr and files(folder / "staff") == []
    assert own_calls(load()) == {0: 3} and files() == [OUTPUT]
    assert (os.stat(OUTPUT).st_uid, os.stat(OUTPUT).st_gid) == (owner, USER.pw_gid)


def test_a_task_that_starts_after_the_merge_does_not_wait_for_the_others(steps, folder):
    leave_dead_job(steps, "own:3")
    give_away()
    late = f'while [ "$OMPI_COMM_WORLD_RANK" = 1 ] && [ -e {OUTPUT}.journal ]; do sleep 0.05; done'
    run(*mpirun(2), "sh", "-c", f"{late}; exec scope-merge -q {OUTPUT}", timeout=30)
    assert own_calls(load()) == {0: 3} and files() == [OUTPUT]


def test_a_users_run_in_roots_folder_of_journals_gets_no_more_rights(steps, folder):
    leave_dead_job(steps, "own:3", options=["--archive", folder / "archive"])
    give_away(*Path(f"{OUTPUT}.journal").iterdir())
    assert "Permission denied" in run("scope-merge", OUTPUT, status=1).stderr
    assert files(folder) == ["user"] and files() == [f"{OUTPUT}.journal"]


def test_a_users_link_does_not_open_roots_journals(steps, folder):
    leave_dead_job(steps, "own:3", options=["-o", folder / "roots.h5"])
    Path(f"{OUTPUT}.journal").symlink_to(folder / "roots.h5.journal")
    give_away()
    run("scope-merge", OUTPUT, status=1)
    assert files() == [f"{OUTPUT}.journal"] and files(folder / "roots.h5.journal")


def test_root_that_cannot_become_the_user_merges_nothing(steps, folder):
    leave_dead_job(steps, "own:3")
    give_away()
    done = run("setpriv", "--bounding-set=-setuid", "scope-merge", OUTPUT, status=1)
    assert "whose rights cannot be taken" in done.stderr and done.stderr.count("\n") == 1
    assert files() == [f"{OUTPUT}.journal"]
