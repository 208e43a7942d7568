"""File systems such as exFAT and SMB have neither hard nor symbolic links."""

from pathlib import Path

from support.harness import mpirun, run, started, wait_until
from support.writing import OUTPUT, files, load

CALLS = "link,linkat,symlink,symlinkat"
NO_LINKS = ["strace", "-f", "--seccomp-bpf", "-o", "calls", f"--trace={CALLS},readlink"]
NO_LINKS += [f"--inject={CALLS}:error=EPERM"]


def test_ranks_hear_that_there_is_no_collective_write(play_mpi):
    script = ["mpi:init", "sh:ls *.journal/*/ >>marks", "calls:2:a", "mpi:finalize"]
    run(*NO_LINKS, *mpirun(2), "scope-launch", play_mpi, *script)
    assert Path("marks").read_text().count("verdict-0") == 2
    assert load().region_calls()["a"] == 4
    assert files() == ["calls", "marks", OUTPUT]


def test_a_run_waits_while_another_publishes(play):
    lock = Path(f"{OUTPUT}.journal/publishing")
    lock.parent.mkdir()
    lock.touch()
    Path("calls").touch()
    with started(*NO_LINKS, "scope-launch", play, "calls:2:a") as job:
        wait_until(lambda: Path("calls").read_text().count("/publishing") > 6)
        assert not Path(OUTPUT).exists()
        lock.unlink()
        job.communicate(timeout=60)
    assert load().region_calls()["a"] == 2
