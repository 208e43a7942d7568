"""A Python that `scope-launch --recursive` cannot trace is named in a note."""

import pytest

from support.harness import PYTHON, run
from support.profile import Profile


@pytest.mark.parametrize(
    "command, note",
    [
        ([PYTHON, "-E", "-c", ""], "python -E is not traced"),
        ([PYTHON, "-W", "ignore", "-uS", "-c", ""], "python -S is not traced"),
        (["sh", "-c", f"{PYTHON} -I -c ''; true"], "python -I is not traced"),
        (["env", "PYTHONPATH=.", PYTHON, "-c", ""], "its PYTHONPATH was replaced"),
        ([PYTHON, "-Wignore::ImportWarning", "-c", "", "-E"], ""),
    ],
)
def test_the_note_gives_the_cause(command, note):
    done = run("scope-launch", "-q", "--recursive", "-o", "p.h5", *command)
    for text in done.stderr, Profile("p.h5").notes():
        assert note in text and text.count("not traced") == bool(note)
