"""--sample and --memory leave the application's stacks, descriptors and system calls alone."""

import os
import re

import pytest

from support.harness import PYTHON, run
from support.sampling import Sampled, seconds

EITHER = pytest.mark.parametrize("flag", ["--sample=1000", "--memory"])
OLD_LINUX = ("setarch", "--uname-2.6")


@pytest.fixture(scope="module")
def signal_stacks(build):
    return build("sampling/programs/signal_stacks.c")


def spinning(profile):
    return seconds(s for s in profile.samples if "spin_at" in s.functions)


@EITHER
@pytest.mark.parametrize(
    "way", ["plain", "in_thread", "in_child", "at_thread_exit", "many_threads", "own_stacks"]
)
def test_no_signal_lands_below_the_stack_pointer(signal_stacks, flag, way):
    assert run("scope-launch", flag, signal_stacks, way).stdout == "unharmed\n"
    if flag != "--memory" and way not in ("at_thread_exit", "many_threads"):
        assert spinning(Sampled()) > 0.02


def test_nor_without_the_launcher_in_threads_that_were_there_before(signal_stacks):
    ways = "start_sampling", "in_thread", "in_later_library", "own_stacks"
    assert run(signal_stacks, *ways).stdout == "unharmed\n"
    profile = Sampled("own.h5")
    assert len({s.row["lane"] for s in profile.samples if "spin_at" in s.functions}) == 5


def test_a_handler_that_exits_on_our_signal_stack_leaves_a_profile(signal_stacks):
    done = run("scope-launch", "--sample", signal_stacks, "plain", "exit_in_handler")
    assert done.stdout == "unharmed\n"
    assert os.listdir() == ["profiling_data.h5"]


@EITHER
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_with_a_sanitizer_runs(build, flag, sanitizer):
    program = build("sampling/programs/signal_stacks.c", f"-fsanitize={sanitizer}")
    done = run("setarch", "-R", "scope-launch", flag, program, "in_thread", "in_thread", "plain")
    assert done.stdout == "unharmed\n"
    assert ("ThreadSanitizer would" in Sampled().notes()) == (sanitizer == "thread")


def test_pythons_faulthandler_still_reports_a_stack_overflow():
    script = "import faulthandler; faulthandler._stack_overflow()"
    command = "scope-launch", "--sample", "--memory", PYTHON, "-X", "faulthandler", "-c", script
    assert "Fatal Python error: Segmentation fault" in run(*command, status=-11).stderr


LIST_DESCRIPTORS = """
import os, time
while time.thread_time() < 0.1: bytearray(1 << 20)
found = [n for n in range(200) if os.path.lexists(f"/proc/self/fd/{n}")]
with open("found", "w") as file:
    print([n for n in found if n < 48 or os.get_inheritable(n)], file=file)
"""


@EITHER
def test_no_descriptor_is_low_or_inherited(flag):
    closed = "sh", "-c", 'exec "$@" <&- >&- 2>&-', "-"
    run("scope-launch", flag, *closed, PYTHON, "-c", LIST_DESCRIPTORS)
    with open("found") as file:
        assert file.read() == "[]\n"


@EITHER
@pytest.mark.parametrize(("under", "kind"), [((), 2), (OLD_LINUX, 1)], ids=["new", "old"])
def test_on_an_old_kernel_timers_run_out_only_in_user_code(flag, under, kind):
    timers = run(*under, "scope-launch", flag, "cat", "/proc/self/timers").stdout
    assert [int(clock) & 3 for clock in re.findall(r"ClockID: (\S+)", timers)] == [kind]


@pytest.mark.timing
def test_on_an_old_kernel_system_time_is_still_counted():
    script = """
import os, time
zeros = os.open("/dev/zero", os.O_RDONLY)
while time.thread_time() < 1: os.read(zeros, 1 << 16), sum(range(100))
print(*os.times()[:2])
"""
    done = run(*OLD_LINUX, "scope-launch", "--sample=1000", PYTHON, "-S", "-c", script)
    user, system = map(float, done.stdout.split())
    profile = Sampled()
    assert seconds(profile.samples) == pytest.approx(user + system, rel=0.3)
    assert sum(s.row["system_ns"] for s in profile.samples) / 1e9 == pytest.approx(system, abs=0.15)
    assert "system time is charged to the next line" in profile.notes()
