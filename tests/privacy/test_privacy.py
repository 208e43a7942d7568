"""What a job leaves in a folder that others can reach, and what it takes from one."""

import os
import re
from pathlib import Path

import pytest

from support.harness import SOURCE, run
from support.writing import OUTPUT, as_rank, load

STRANGER = 4321
JOURNALS = Path(f"{OUTPUT}.journal")


@pytest.fixture
def victim():
    folder = Path("victim").absolute()
    (folder / "rank-0").mkdir(parents=True)
    (folder / "rank-0/data").write_text("precious")
    yield folder
    assert [path.name for path in folder.rglob("*")] == ["rank-0", "data"]


def die(play, *options, env=None, status=-9):
    return run(
        "scope-launch", "-q", *options, play, "calls:9000:a", "kill:9", env=env, status=status
    )


def test_journals_are_private_whatever_the_umask(play):
    run("scope-launch", "-q", play, "calls:9000:a", "kill:9", status=-9, umask=0)
    modes = {path.stat().st_mode & 0o777 for path in JOURNALS.rglob("*")}
    assert modes == {0o700, 0o600} and JOURNALS.stat().st_mode & 0o022 == 0


@pytest.mark.parametrize("place", [".", "local"])
@pytest.mark.parametrize("kind", ["link", "folder"])
@pytest.mark.root
def test_a_strangers_folder_or_link_is_refused(play, victim, place, kind):
    planted = Path(place) / JOURNALS
    planted.parent.mkdir(exist_ok=True)
    planted.symlink_to(victim) if kind == "link" else planted.mkdir()
    os.lchown(planted, STRANGER, STRANGER)
    done = die(play, *["--journal-dir", place] * (place != "."), status=None)
    assert done.returncode == -9 and "is not your own" in done.stderr
    assert planted.exists() and (kind == "link" or not list(planted.iterdir()))


def test_a_link_in_place_of_a_run_is_neither_used_nor_merged(play, victim):
    die(play, env=as_rank(0, 2))
    (folder,) = JOURNALS.iterdir()
    folder.rename("elsewhere")
    folder.symlink_to(victim)
    assert "is not your own" in die(play, env=as_rank(1, 2), status=None).stderr
    folder.unlink()
    folder.symlink_to(Path("elsewhere").absolute())
    assert "no journals" in run("scope-merge", "--ended", OUTPUT, status=1).stderr
    assert Path("elsewhere/manifest").exists()


def test_a_link_in_place_of_a_journal_is_not_followed(play):
    die(play)
    (journal,) = JOURNALS.rglob("*/*.journal")
    journal.symlink_to(journal.rename("elsewhere").absolute())
    run("scope-merge", "-q", "--ended", OUTPUT, status=None)
    assert not Path(OUTPUT).exists() or "a" not in load().region_calls()


def test_ones_own_link_is_followed(play):
    Path("scratch").mkdir()
    JOURNALS.symlink_to("scratch")
    run("scope-launch", "-q", play, "calls:3:a")
    assert load().region_calls()["a"] == 3


def test_only_the_documented_variables_are_kept(play):
    manual = (SOURCE / "docs/file-format.md").read_text()
    listed = set(
        re.findall(r"`([A-Z_]+)`", manual.partition("Of the environment")[2].split("\n\n")[0])
    )
    others = {"API_TOKEN", "HOME", "SLURM_JOB_ACCOUNT", "SLURM_JWT", "SCOPE_PROFILER_SECRET"}
    die(play, env={name: f"value-of-{name}-" for name in listed | others})
    (name,) = Path().glob("*.journal")
    left = b"".join(path.read_bytes() for path in name.rglob("*") if path.is_file())
    run("scope-merge", "-q", name)
    for content in left, name.with_suffix("").read_bytes():
        assert {found.decode() for found in re.findall(rb"value-of-(\w+)-", content)} == listed
