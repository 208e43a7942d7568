"""Root, or another user, reads what a user's jobs have left."""

import os
import signal
import tempfile
from pathlib import Path

import pytest

from support.harness import run, started, wait_until

pytestmark = pytest.mark.root

OWNER, OTHER = 65534, 65533


def as_user(uid):
    return "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"


@pytest.fixture
def home(monkeypatch):
    """pytest's own folders are closed to other users."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        os.chown(folder, OWNER, OWNER)
        monkeypatch.chdir(folder)
        yield Path(folder)


def launch(script, *options):
    return *as_user(OWNER), "scope-launch", "-q", "-o", "p.h5", *options, "sh", "-c", script


def test_root_creates_nothing_of_its_own(home):
    run(*launch("true"))
    run(*launch("kill -9 $$"), status=-signal.SIGKILL)
    assert '"state": "unfinished"' in run("scope-profiler", "inspect", "--json", "p.h5").stdout
    os.unlink("p.h5")
    assert "unfinished" in run("scope-profiler", "history").stdout
    with started(*launch("touch up; sleep 60", "--journal-dir", home / "local")) as job:
        wait_until(Path("up").exists)
        run("scope-profiler", "off", "p.h5")
        assert list(home.rglob("switched-off"))
        assert not [path for path in home.rglob("*") if path.lstat().st_uid != OWNER]
        run("scope-profiler", "on", "--pid", job.pid)
        run("scope-profiler", "inspect", "p.h5")
        assert not [path for path in home.rglob("*") if path.lstat().st_uid != OWNER]


def test_another_user_is_not_shown_the_run_before_the_newest(home):
    run(*launch("true"))
    check = *as_user(OTHER), "scope-profiler", "check", "p.h5", "p.h5"
    run(*check)
    run(*launch("kill -9 $$"), status=-signal.SIGKILL)
    assert "p.h5 is from an earlier run" in run(*check, status=1).stderr
