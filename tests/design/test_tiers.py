"""The quick tier covers every topic, and a test cannot lack the mark for what it needs."""

import pytest

from support.browser import chromium
from support.cluster import running_cluster
from support.harness import SOURCE, run
from support.marks import quick_files


def test_the_quick_tier_has_files_of_every_topic():
    files = set(SOURCE.glob("tests/*/test_*.py"))
    assert quick_files() - files == set()
    left_out = {file.parent.name for file in files} - {file.parent.name for file in quick_files()}
    assert left_out == {"fuzz"}  # whose programs take long to build


@pytest.mark.parametrize(
    ("mark", "start"),
    [
        ("root", lambda: run("unshare", "--version")),
        ("root", lambda: run("sh", "-c", "exit; mount -t tmpfs none disk")),
        ("slurm", lambda: running_cluster().__enter__()),
        ("browser", lambda: chromium().__enter__()),
    ],
)
def test_a_missing_mark_is_a_failure(mark, start):
    with pytest.raises(AssertionError, match=f"needs the mark `{mark}`"):
        start()
