"""Once the program has ended, our work at its exit costs neither its output nor its status."""

import signal
from pathlib import Path

import pytest

from support.harness import run, started, wait_until
from support.play import merged
from support.writing import OUTPUT, load


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1, signal.SIGSEGV])
def test_a_signal_during_the_merge(play, number):
    """The merge is held up by its lock, as a large one is by its size."""
    script = ["calls:9:a", "touch:at", "await:held", "print:result", "exit:3"]
    with started("scope-launch", play, *script) as job:
        wait_until(Path("at0").exists)
        (folder,) = Path(f"{OUTPUT}.journal").iterdir()
        with started("flock", folder / "merging", "sh", "-c", "touch held; sleep 60"):
            wait_until((folder / "claim-merge-1").exists)
            assert Path("result").read_text() == "result\n"
            job.send_signal(number)
            assert job.wait(30) == 3
        job.communicate(timeout=60)
    assert merged().region_calls()["a"] == 9


def test_no_hard_links_are_needed(play):
    refusing = ["strace", "-f", "-o", "calls", "-e", "inject=link,linkat:error=EPERM"]
    for also in [], ["-e", "inject=renameat2:error=EINVAL"]:
        run(*refusing, *also, "scope-launch", play, f"calls:{len(also) + 1}:a")
        assert "EPERM (Operation not permitted) (INJECTED)" in Path("calls").read_text()
        assert load().region_calls()["a"] == len(also) + 1


@pytest.mark.parametrize("step", ["_exit:7", "exit:7", f"kill:{signal.SIGRTMIN + 2}"])
def test_a_thread_that_would_end_the_process_during_the_merge(play, step):
    script = [f"background:both:await:now&both:{step}&touch:survived", "touch:at", "await:held"]
    with started("scope-launch", play, *script, "exit:3") as job:
        wait_until(Path("at0").exists)
        (folder,) = Path(f"{OUTPUT}.journal").iterdir()
        with started("flock", folder / "merging", "sh", "-c", "touch held; sleep 60"):
            wait_until((folder / "claim-merge-1").exists)
            Path("now").touch()
            wait_until(lambda: job.poll() is not None or Path("survived0").exists())
        job.communicate(timeout=60)
        assert job.returncode == 3
