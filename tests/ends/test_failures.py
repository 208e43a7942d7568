"""A job that failed says so, whichever of its processes or runs knew of it."""

from pathlib import Path

import pytest

from support.harness import PYTHON, PYTHON_PACKAGE, mpirun, run
from support.writing import OUTPUT, files, load

ENDINGS = pytest.mark.parametrize(
    ("ending", "status"), [("raise SystemExit(3)", 3), ("1 / 0", 1), ("raise SystemExit", 0)]
)


def exit_statuses():
    return [max(rank["exit_status"], 0) for rank in load().ranks]


@ENDINGS
def test_a_script_under_run(ending, status):
    Path("app.py").write_text(ending)
    run("scope-profiler", "run", "-o", OUTPUT, "app.py", status=status)
    assert exit_statuses() == [status]


@ENDINGS
def test_a_session(ending, status):
    code = f"import scope_profiler as sp\nwith sp.session(): {ending}"
    run(PYTHON, "-c", code, env={"PYTHONPATH": PYTHON_PACKAGE}, status=status)
    assert exit_statuses() == [status]


def test_a_wrapper_that_fails_after_its_mpi_program(play_mpi):
    script = f"{play_mpi} mpi:init mpi:finalize; exit 3"
    run(*mpirun(2), "scope-launch", "sh", "-c", script, status=3)
    assert 3 in exit_statuses()


@pytest.mark.parametrize("uses_mpi", [True, False])
def test_a_file_at_the_outputs_name_on_which_hdf5_would_hang(play_mpi, uses_mpi):
    run("scope-launch", play_mpi)
    content = bytearray(Path(OUTPUT).read_bytes())
    start = content.index(b"GCOL") + 16
    content[start : start + 16] = bytes(16)  # free space of no size, as the heap's first object
    Path(OUTPUT).write_bytes(content)
    script = ["mpi:init", "calls:2:a", "mpi:finalize"] if uses_mpi else ["calls:2:a"]
    run(*mpirun(2), "scope-launch", play_mpi, *script)
    assert Path(OUTPUT).read_bytes() == content
    (side,) = set(files()) - {OUTPUT}
    assert load(side).region_calls()["a"] == 4
