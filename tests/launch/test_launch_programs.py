"""What scope-launch profiles, and that it changes nothing of it."""

import json
import os
import re
import shutil
import signal
from pathlib import Path

import pytest

from support.harness import PYTHON, mpirun, run, started
from support.profile import ROOT, Profile

DEFAULT = "profiling_data.h5"


@pytest.fixture
def serial(build):
    return build("support/programs/launched.c")


@pytest.fixture
def parallel(build):
    return build("support/programs/launched.c", "-DUSE_MPI", compiler="mpicc")


def unmodified(build, *flags):
    return build("support/programs/unmodified.c", *flags, instrumented=False)


def finished_profile(ranks=1):
    """The profile, once it is the only thing that the job has left."""
    assert os.listdir() == [DEFAULT]
    profile = Profile(DEFAULT).check()
    assert [rank["status"] for rank in profile.ranks] == ["finished"] * ranks
    for rank in range(ranks):
        assert profile.region_calls(rank)[ROOT] == 1
    return profile


@pytest.mark.parametrize("ranks", [None, 3])
def test_unmodified_program_without_mpi(build, ranks):
    program = unmodified(build)
    result = run(*(mpirun(ranks) if ranks else []), "scope-launch", program)
    assert result.stdout == f"hello from {program}\n" * (ranks or 1)
    assert result.stderr.rstrip().endswith(DEFAULT)
    assert finished_profile(ranks or 1).attrs["writer"] == "merge"


def test_exit_status_streams_and_name_are_the_programs():
    Path("input").write_bytes(b"a\0b\n")
    script = 'cat; cut -d "" -f 1 /proc/$$/cmdline; echo complaint >&2; exit 42'
    with open("input") as stdin:
        result = run("scope-launch", "-q", "sh", "-c", script, stdin=stdin, status=42)
    assert (result.stdout, result.stderr) == ("a\0b\nsh\n", "complaint\n")


def test_signal_reaches_the_program_under_the_same_pid():
    with started("scope-launch", "sh", "-c", "echo $$; exec sleep 60") as process:
        assert int(process.stdout.readline()) == process.pid
        process.send_signal(signal.SIGUSR1)
        assert process.wait(30) == -signal.SIGUSR1


def test_signal_mask_and_ignored_signals_are_inherited():
    state = ["env", "--ignore-signal=HUP,CHLD", "--block-signal=TERM"]
    show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    assert run(*state, "scope-launch", "-g", "CPI", *show).stdout == run(*state, *show).stdout
    finished_profile()


def test_closed_streams_stay_closed():
    run("sh", "-c", "exec scope-launch test ! -e /dev/fd/0 -a ! -e /dev/fd/2 <&- 2>&-")
    finished_profile()


@pytest.mark.parametrize("shell", ["bash", "dash"])
@pytest.mark.parametrize("last", ["{} work 3; true", "exec {} work 3"], ids=["child", "exec"])
def test_mpi_program_in_a_wrapper_script(parallel, tmp_path_factory, shell, last):
    wrapper = tmp_path_factory.mktemp("wrapper") / "run.sh"
    wrapper.write_text(f"#!/bin/{shell}\nhost=$(hostname)\ncd /\n{last.format(parallel)}\n")
    wrapper.chmod(0o755)
    run(*mpirun(2), "scope-launch", wrapper)
    profile = finished_profile(2)
    assert profile.attrs["writer"] == "collective"
    assert [profile.calls(rank)[ROOT, "work"] for rank in range(2)] == [3, 3]


def test_exec_chain(serial):
    run("scope-launch", "env", "A=1", "nice", "dash", "-c", 'exec "$0" work 2', serial)
    assert finished_profile().calls() == {(ROOT,): 1, (ROOT, "work"): 2}


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_two_programs_in_sequence(serial, shell):
    run("scope-launch", shell, "-c", '"$0" first 2; "$0" second 3; exit 5', serial, status=5)
    assert finished_profile().region_calls() == {ROOT: 1, "first": 2, "second": 3}


def test_programs_before_and_after_an_mpi_program(serial, parallel):
    script = f"{serial} before 1; {parallel} solve 2; {serial} after 3; true"
    run(*mpirun(2), "scope-launch", "dash", "-c", script)
    calls = finished_profile(2).region_calls()
    assert (calls["before"], calls["solve"], calls["after"]) == (2, 4, 6)


def test_two_launches_in_sequence_keep_their_own_files(serial):
    script = 'scope-launch -o a.h5 "$0" first 2; scope-launch -o b.h5 "$0" second 3'
    run(*mpirun(2), "sh", "-c", script, serial)
    assert Profile("a.h5").region_calls() == {ROOT: 2, "first": 4}
    assert Profile("b.h5").region_calls() == {ROOT: 2, "second": 6}


def test_subprocess_never_poses_as_the_rank(serial, parallel):
    # A child that took itself for the rank would end the run, and write the file, too early.
    child = f"{serial} child 2; /bin/true; test ! -e {DEFAULT}"
    run(*mpirun(2), "scope-launch", parallel, "parent", 3, child)
    profile = finished_profile(2)
    assert profile.calls(0)[ROOT, "parent"] == 3
    assert profile.region_calls(0)["child"] == 2


def test_own_session_gets_its_own_file():
    program = """
import scope_profiler as sp
with sp.region("outside"):
    pass
with sp.session(file_path="own.h5"), sp.region("inside"):
    pass
"""
    run("scope-launch", PYTHON, "-c", program)
    assert Profile("own.h5").region_calls() == {ROOT: 1, "inside": 1}
    calls = Profile(DEFAULT).region_calls()
    assert (calls["outside"], calls["inside"]) == (1, 1)
    assert sorted(os.listdir()) == ["own.h5", DEFAULT]


def test_launcher_inside_a_launcher(serial):
    run("scope-launch", "-o", "outer.h5", "sh", "-c", f"scope-launch {serial} work 2; true")
    assert Profile(DEFAULT).region_calls() == {ROOT: 1, "work": 2}
    assert Profile("outer.h5").region_calls()[ROOT] == 1
    assert sorted(os.listdir()) == ["outer.h5", DEFAULT]


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_program_with_a_sanitizer(build, sanitizer):
    result = run("scope-launch", "-q", unmodified(build, f"-fsanitize={sanitizer}"))
    assert "hello" in result.stdout and result.stderr == ""
    assert Profile("profiling_data.h5").ranks[0]["status"] == "finished"
    finished_profile()


def test_program_started_through_the_dynamic_loader(serial):
    loader = re.search(r"/\S*/ld-\S+", run("ldd", serial).stdout)[0]
    run("scope-launch", loader, serial, "work", 2)
    assert finished_profile().region_calls()["work"] == 2


def test_a_static_program_replaces_an_older_profile(build, serial):
    run("scope-launch", serial, "work", 2)
    program = unmodified(build, "-static-pie")
    assert run("scope-launch", program, "a b", status=1).stdout == f"hello from {program}\n"
    profile = Profile(DEFAULT)
    assert "work" not in profile.region_calls() and profile.ranks[0]["exit_status"] == 1
    assert profile.metadata["command"] == f"{program} 'a b'"
    assert profile.ranks[0]["status"] == "finished" and profile.region_calls() == {ROOT: 1}


@pytest.mark.parametrize(("body", "status"), [("return 0", 0), ("raise(9)", -9)])
def test_the_launchers_memory_does_not_pass_for_a_static_programs(body, status):
    Path("a.c").write_text(f"#include <signal.h>\nint main(void) {{ {body}; }}\n")
    run("cc", "-static", "a.c")
    run("scope-launch", "--memory", "./a.out", status=status)
    assert json.loads(run("scope-profiler", "inspect", "--json", DEFAULT).stdout)["memory"] is None


@pytest.mark.parametrize(
    ("wrapper", "flags", "cause"),
    [
        ([], ["-static"], "is statically linked"),
        (["bash", "-c", 'exec "$0"'], ["-static"], "is statically linked"),
        (["env", "A=1"], ["-static"], "is statically linked"),
        (["env", "-i"], [], "without scope-launch's LD_PRELOAD"),
        (["dash", "-c", 'LD_PRELOAD=libm.so.6 exec "$0"'], [], "without scope-launch's LD_PRELOAD"),
    ],
)
def test_a_program_that_the_profiler_cannot_be_loaded_into(build, wrapper, flags, cause):
    result = run(*mpirun(3), "scope-launch", *wrapper, unmodified(build, *flags))
    assert result.stdout.count("hello") == 3
    assert result.stderr.count("\n") == 1
    assert cause in result.stderr
    profile = Profile("profiling_data.h5")
    assert cause in profile.notes()
    ends = [(rank["status"], rank["exit_status"]) for rank in profile.ranks]
    assert ends == [("finished", 0)] * 3


@pytest.mark.parametrize("form", ["l", "le", "lp", "v", "ve", "vp", "vpe"])
def test_each_form_of_exec_works_and_is_noticed(build, form):
    wrapper = "scope-launch", build("launch/programs/exec_by.c", instrumented=False), f"exec{form}"
    shell = "sh" if "p" in form else "/bin/sh"
    result = run(*wrapper, shell, "-c", 'echo "$GIVEN,$KEPT"', env={"KEPT": 2})
    assert result.stdout == ("1,\n" if "e" in form else ",2\n")
    assert ("without scope-launch's LD_PRELOAD" in result.stderr) == ("e" in form)
    static = run(*wrapper, unmodified(build, "-static"), "a", "b", status=2)
    assert "hello" in static.stdout and "is statically linked" in static.stderr
    assert "No such file" in run(*wrapper, "missing", "a", "b", status=1).stderr


def test_under_mpirun_a_command_is_also_found_in_the_working_folder(build):
    shutil.copy(unmodified(build), "solver")
    plain = run(*mpirun(1), "solver")
    assert run(*mpirun(1), "scope-launch", "-q", "solver").stdout == plain.stdout != ""


def test_script_with_a_static_interpreter(build):
    interpreter = unmodified(build, "-static")
    Path("script").write_text(f"#! {interpreter} option\n")
    Path("script").chmod(0o755)
    result = run("scope-launch", "./script", status=2)
    assert result.stdout == f"hello from {interpreter}\n"
    assert f"{interpreter} is statically linked" in result.stderr
    assert f"{interpreter} is statically linked" in Profile(DEFAULT).notes()


@pytest.mark.root
def test_set_uid_program_runs_with_a_message(build):
    shutil.copy(unmodified(build), "program")
    shutil.chown("program", "nobody")
    Path("program").chmod(0o4755)
    result = run("scope-launch", "./program")
    assert result.stdout == "hello from ./program\n"
    is_honoured = (
        not os.statvfs(".").f_flag & os.ST_NOSUID
        and "NoNewPrivs:\t0" in Path("/proc/self/status").read_text()
    )
    assert ("is set-uid" in result.stderr) == is_honoured
    assert sorted(os.listdir()) == sorted(["program", DEFAULT])


@pytest.mark.parametrize(
    ("offset", "byte", "text"), [(4, 1, "is a 32-bit program"), (18, 2, "another architecture")]
)
def test_foreign_program_gets_a_message(build, offset, byte, text):
    """It is an ELF header alone, so the kernel rejects it, and sh must not get it then."""
    content = bytearray(unmodified(build).read_bytes()[:64])
    content[offset] = byte
    Path("program").write_bytes(content)
    Path("program").chmod(0o755)
    result = run("scope-launch", "./program", status=126)
    assert text in result.stderr
    assert result.stderr.endswith("Exec format error\n")
    assert os.listdir() == ["program"]


def test_lammps_gives_the_same_thermodynamics_and_a_profile():
    def thermodynamics(*launcher):
        melt = ["lmp", "-log", "none", "-in", "/usr/share/lammps/examples/melt/in.melt"]
        output = run(*mpirun(2), *launcher, *melt, timeout=120).stdout
        return re.search(r"^ *Step .*?(?=^Loop time)", output, re.MULTILINE | re.DOTALL)[0]

    table = thermodynamics()
    assert len(table.splitlines()) == 7
    assert thermodynamics("scope-launch", "--group", "OS") == table
    profile = finished_profile(2)
    assert profile.attrs["writer"] == "collective"
    for rank in range(2):
        assert profile.values("counter", rank, (ROOT,))
        assert profile.values("metric", rank, (ROOT,))
