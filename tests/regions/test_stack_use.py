"""No call of ours needs more of the application's stack than a small fiber has."""

import pytest

from support.harness import mpirun, run

# The loader binds one of libc's own functions on it now and then, which saves all registers.
MOST = 7 << 10


def assert_little_is_used(result, *names):
    used = {name: int(size) for name, size in map(str.split, result.stdout.splitlines())}
    assert used.keys() >= {"first", "many", "thread", "child", "flush", "finalize", *names}
    assert {name: size for name, size in used.items() if size > MOST} == {}


@pytest.fixture
def program(build):
    return build("regions/programs/stack_use.c", "-Wl,-z,now")


@pytest.mark.parametrize(
    "options",
    [[], ["--max-size", "100K"], ["--group", "OS"], ["--sample=1000"], ["--memory"], ["--gpu"]],
    ids=" ".join,
)
def test_under_the_launcher(program, options):
    assert_little_is_used(run("scope-launch", *options, program))


def test_in_a_run_of_its_own(program):
    assert_little_is_used(run(program, "own"), "init")


def test_mpi_calls(build):
    program = build("regions/programs/stack_use.c", "-DWITH_MPI", "-Wl,-z,now", compiler="mpicc")
    assert_little_is_used(run(*mpirun(1), "scope-launch", program), "messages", "collectives")
