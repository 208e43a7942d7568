"""scope-launch's command line, its variables, and what it refuses."""

import os
import re
import shutil
from pathlib import Path

import pytest

from support.harness import PREFIX, PYTHON_PACKAGE, mpirun, run
from support.profile import Profile

PRELOAD = str(PREFIX / "lib/scope-profiler/preload.so")

# What the application is to see of each option.
VALUES = {
    "group": "OS",
    "counters": "os",
    "likwid-access": "daemon",
    "pin": "none",
    "show-pinning": "1",
    "aggregation-mode": "1",
    "max-size": "4096",
    "compress": "1",
    "label": "a b=c, é",
    "tag": "x,y",
    "clock": "monotonic",
    "wait": "7",
    "finalize-wait": "8",
    "mpi-pcontrol": "1",
    "quiet": "1",
}


def variable(option):
    return "SCOPE_PROFILER_" + option.upper().replace("-", "_")


def seen(*options, env=None, launcher=("scope-launch",)):
    """The application's environment."""
    entries = run(*launcher, *options, "env", "-0", env=env).stdout.split("\0")
    return dict(entry.split("=", 1) for entry in entries if entry)


def messages(result):
    return re.findall(r"^scope-profiler: (.*)", result.stderr, re.MULTILINE)


def test_help_and_version_work_despite_a_bad_variable():
    env = {"SCOPE_PROFILER_PIN": "sideways"}
    assert re.fullmatch(r"scope-launch [\d.]+\n", run("scope-launch", "--version", env=env).stdout)
    flags = set(re.findall(r"--([a-z-]+)", run("scope-launch", "--help", env=env).stdout))
    assert flags >= {*VALUES, "output", "events", "journal-dir", "list-groups"}
    assert os.listdir() == []


def test_lists_groups():
    assert {"OS", "FLOPS_DP"} <= set(run("scope-launch", "--list-groups").stdout.split())


@pytest.mark.parametrize("form", ["flags", "variables"])
def test_every_option_is_a_flag_and_a_variable(form, tmp_path):
    values = VALUES | {"journal-dir": str(tmp_path / "local")}
    given = values | {"output": "named.h5"}
    if form == "flags":
        environment = seen(*(f"--{name}={value}" for name, value in given.items()))
    else:
        environment = seen(env={variable(name): value for name, value in given.items()})
    assert {name: environment[variable(name)] for name in values} == values
    assert len(Profile("named.h5").events) == 0


@pytest.mark.parametrize(
    ("flags", "env", "expected"),
    [
        (["--label", "flag"], {"label": "site"}, {"label": "flag"}),
        (["--tag", "a", "--tag", "b,c"], {"tag": "site"}, {"tag": "a,b,c"}),
        (["--compress=0"], {"compress": "1"}, {"compress": None}),
        (["--pin", "none"], {"pin": "sideways"}, {"pin": "none"}),
        (["--group", ""], {"group": "NO_SUCH"}, {"group": None}),
        (["-qgOS"], {"events": "NO_SUCH"}, {"group": "OS", "events": None, "quiet": "1"}),
        (["--events", "PAPI_TOT_INS"], {"group": "OS"}, {"group": None, "events": "PAPI_TOT_INS"}),
    ],
)
def test_flags_override_variables(flags, env, expected):
    environment = seen(*flags, env={variable(name): value for name, value in env.items()})
    assert {name: environment.get(variable(name)) for name in expected} == expected


@pytest.mark.parametrize("separator", [[], ["--"]])
def test_options_end_at_the_command(separator):
    words = ["--help", "-o", "", "--", "a b"]
    result = run("scope-launch", "-q", *separator, "printf", "[%s]", *words)
    assert (result.stdout, result.stderr) == ("[--help][-o][][--][a b]", "")


@pytest.mark.parametrize("name", ["out.json", "bare", "new/folder/a b é.h5", "-dash", "100%%.h5"])
def test_output_is_the_name_of_the_file(name):
    run("scope-launch", "-o", name, "true")
    file = Path(name.replace("%%", "%"))
    assert Profile(file).attrs["format"] == "scope-profiler"
    assert [path for path in Path().rglob("*") if not path.is_dir()] == [file]


def test_search_paths_are_added_to_once():
    env = {"LD_PRELOAD": "libm.so.6", "PYTHONPATH": "/mine", "ASAN_OPTIONS": "detect_leaks=0"}
    nested = ["scope-launch", "-o", "outer.h5", "scope-launch"]
    environment = seen(env=env, launcher=nested)
    assert environment["LD_PRELOAD"] == f"{PRELOAD}:libm.so.6"
    assert environment["PYTHONPATH"] == f"{PYTHON_PACKAGE}:/mine"
    assert environment["ASAN_OPTIONS"] == "verify_asan_link_order=0:detect_leaks=0"
    assert "HWLOC_PLUGINS_PATH" not in environment
    assert seen(env={"PYTHONPATH": ""})["PYTHONPATH"] == str(PYTHON_PACKAGE)


def test_installation_can_move_but_not_to_a_path_with_a_space(tmp_path):
    shutil.copytree(PREFIX, "moved", symlinks=True)
    Path("link").symlink_to("moved/bin/scope-launch")
    assert seen(launcher=["./link"])["LD_PRELOAD"].startswith(f"{tmp_path}/moved/lib/")
    Path("moved").rename("my tools")
    result = run("my tools/bin/scope-launch", "echo", "ran")
    assert "cannot hold a space or a colon" in result.stderr
    assert result.stdout == "ran\n"


@pytest.fixture
def bad_commands():
    files = {
        "plain": (b"echo ran\n", 0o644),
        "here": (b"echo ran\n", 0o755),
        "dos": (b"#!/bin/sh\r\necho ran\r\n", 0o755),
        "orphan": (b"#!/no/such/shell\n", 0o755),
        "no-loader": (Path("/bin/true").read_bytes().replace(b"/ld-linux", b"/no-linux"), 0o755),
    }
    for name, (content, mode) in files.items():
        Path(name).write_bytes(content)
        Path(name).chmod(mode)
    return sorted(files)


RAN = ["echo", "ran"]
REFUSALS = [
    (["--bogus", *RAN], 2, "unknown option '--bogus'"),
    (["--gro", "OS", *RAN], 2, "unknown option '--gro'; did you mean --group?"),
    (["--max_size=1G", *RAN], 2, "did you mean --max-size?"),
    (["-output", "x", *RAN], 2, "did you mean --output?"),
    (["-z", *RAN], 2, "unknown option '-z'"),
    (["--version=2"], 2, "--version takes no value"),
    (["-o"], 2, "--output needs a value"),
    (["--label", "--compress", *RAN], 2, "--label needs a value"),
    (["-o", "dos", "cat", "./dos"], 2, "would replace ./dos"),
    (["--pin"], 2, "--pin needs a value: auto|cores|numa|sockets|none"),
    (["--pin", "left", *RAN], 2, "--pin must be one of"),
    (["--max-size", "lots", *RAN], 2, "--max-size must be a size"),
    (["--label", "x" * 2000, *RAN], 2, "--label is longer than"),
    (["-g", "OS", "--events", "X", *RAN], 2, "not both"),
    (["-g", "NO_SUCH", *RAN], 2, "NO_SUCH"),
    (["-o", "plain/out.h5", *RAN], 2, "plain/out.h5: Not a directory"),
    (["-o", ".", *RAN], 2, "it is a folder"),
    (["--journal-dir", "plain", *RAN], 2, "cannot keep journals in"),
    ([], 2, "no command to run"),
    (["no-such-command"], 127, "no-such-command: command not found"),
    ([""], 127, "command not found"),
    (["here"], 127, "did you mean ./here?"),
    (["./absent"], 127, "./absent: No such file"),
    (["./dos"], 127, "DOS line endings"),
    (["./orphan"], 127, "its interpreter /no/such/shell"),
    (["./no-loader"], 127, "dynamic loader is missing"),
    (["./plain"], 126, "./plain: Permission denied"),
    (["/"], 126, "Is a directory"),
]


@pytest.mark.parametrize(("words", "status", "text"), REFUSALS, ids=[row[2] for row in REFUSALS])
def test_refusal_is_one_line_and_leaves_nothing(bad_commands, words, status, text):
    result = run("scope-launch", *words, status=status)
    assert result.stdout == ""
    assert result.stderr.count("\n") == 1
    assert text in result.stderr
    assert sorted(os.listdir()) == bad_commands


def test_bad_variable_is_named():
    result = run("scope-launch", "true", env={"SCOPE_PROFILER_MAX_SIZE": "lots"}, status=2)
    assert "SCOPE_PROFILER_MAX_SIZE must be a size" in result.stderr


def test_path_is_searched_as_execvp_does(bad_commands):
    Path("plain").rename("echo")
    launcher = [PREFIX / "bin/scope-launch", "-q"]
    assert run(*launcher, "echo", "x", env={"PATH": ".:/bin"}).stdout == "x\n"
    assert run(*launcher, "here", env={"PATH": "/bin:"}).stdout == "ran\n"
    run(*launcher, "echo", env={"PATH": "."}, status=126)


@pytest.mark.parametrize(
    ("words", "status"),
    [
        (["--bogus", "true"], 2),
        (["-g", "OS,NO_SUCH", "true"], 2),
        (["-o", "/dev/null/out.h5", "true"], 2),
        (["--journal-dir", "/dev/null/journals", "true"], 2),
        (["no-such-command"], 127),
    ],
)
def test_job_gets_one_message(words, status):
    assert len(messages(run(*mpirun(6), "scope-launch", *words, status=status))) == 1
    assert os.listdir() == []


def test_message_of_a_single_later_rank_is_not_lost():
    good = ["scope-launch", "sleep", "30"]
    bad = ["-n", "1", "scope-launch", "no-such-command"]
    result = run(*mpirun(2), *good, ":", *bad, status=127)
    assert messages(result) == ["no-such-command: command not found"]
    assert not list(Path().glob(".scope-launch*"))


def test_wrong_order_shows_the_right_one():
    result = run("scope-launch", "-q", *mpirun(2), "echo", "ran")
    assert result.stdout == "ran\nran\n"
    (warning,) = messages(result)
    assert "mpirun [its options] scope-launch [options] command" in warning
