"""The names and text of sampled code are those that ran, or absent with a note."""

import shutil
from pathlib import Path

import pytest

from support.harness import PYTHON, installed, run
from support.sampling import PROGRAMS

LOOP = "while time.thread_time() < end: sum(range(999))"
SCRIPT = f"import os, sys, time\nend = time.thread_time() + 0.1\n{LOOP}\n"
PROGRAM = """#include <stdlib.h>
#include "work.h"
void NAME(void) { WORK(100); }
int main(int count, char **arguments) { NAME(); return count > 1 && system(arguments[1]); }
"""
COMPILE = f"cc -g -I{PROGRAMS} app.c -o app -DNAME="


def hottest(*command, flag="--sample=500"):
    """The frame, and the notes."""
    run("scope-launch", flag, "-o", "p.h5", *command)
    results = installed("scope_profiler").load("p.h5")
    lines = results.memory.lines(1) if flag == "--memory" else results.samples.lines(1)
    return lines[0].frame, str(results.notes)


@pytest.mark.parametrize(
    "change",
    [
        "cat other/app.py > code/app.py",
        "mv other/app.py code/app.py",
        "cp -p other/app.py code/app.py",
        "mv code old; mv other code",
        "ln -sfn other link",
        "rm code/app.py",
    ],
)
def test_a_script_that_changes_gets_no_text_and_a_note(change):
    for folder, text in (("code", SCRIPT + "os.system(sys.argv[1])\n"), ("other", "pass\n" * 9)):
        Path(folder).mkdir()
        Path(folder, "app.py").write_text(text)
    Path("link").symlink_to("code")
    frame, notes = hottest(PYTHON, "-S", "link/app.py", change)
    assert (frame.place, frame.text) == ("app.py:3", "")
    assert "app.py has changed or gone since Python started" in notes


def test_so_does_one_whose_memory_is_sampled():
    Path("app.py").write_text("kept = bytearray(1 << 24)\nopen(__file__, 'w').write('pass')\n")
    frame, notes = hottest(PYTHON, "-S", "app.py", flag="--memory")
    assert (frame.place, frame.text) == ("app.py:1", "")
    assert "app.py has changed" in notes


def test_a_script_that_the_job_writes_before_it_starts_python_has_its_text():
    Path("template").write_text(SCRIPT)
    frame, notes = hottest("sh", "-c", f"sleep 0.1; cp template app.py; exec {PYTHON} -S app.py")
    assert frame.text == LOOP
    assert "changed" not in notes


@pytest.mark.parametrize(
    ("head", "encoding", "end", "word"),
    [
        ("# coding: latin-1", "latin-1", "\n", "Größe"),
        ("#!/bin/python\n# -*- coding: ISO_8859-15 -*-", "iso8859-15", "\r\n", "5€"),
        ("# vim: set fileencoding=windows-1251 :", "cp1251", "\r", "цикл"),
        ("# coding=shift_jis", "shift_jis", "\n", "計算\\n"),
        ("x = 1\n# coding: latin-1", "utf-8-sig", "\r\n", "Größe"),
    ],
)
def test_a_declared_encoding_and_any_end_of_line(head, encoding, end, word):
    text = f"{head}\n{SCRIPT}".replace(LOOP, f"{LOOP}  # {word}").replace("\n", end)
    Path("app.py").write_bytes(text.encode(encoding))
    assert hottest(PYTHON, "-S", "app.py")[0].text == f"{LOOP}  # {word}"


def test_a_byte_order_mark_is_no_part_of_the_first_line():
    Path("app.py").write_text("kept = bytearray(1 << 24)\n", "utf-8-sig")
    assert hottest(PYTHON, "-S", "app.py", flag="--memory")[0].text == "kept = bytearray(1 << 24)"


@pytest.fixture(params=["", " -Wl,--build-id=none"], ids=["build id", "none"])
def compiling(request):
    """Builds ./app, and returns the command that builds it with another name for its function."""
    Path("app.c").write_text(PROGRAM)
    run("sh", "-c", COMPILE + "hot" + request.param)
    return COMPILE + "never_ran" + request.param


def test_a_rebuilt_program_gets_no_names_and_a_note(compiling):
    frame, notes = hottest("./app", compiling)
    assert frame.function == "app"
    assert "app has changed or gone since it ran" in notes


@pytest.mark.parametrize("when", ["before", "during"])
def test_an_edited_c_file_gets_no_text_and_a_note(compiling, when):
    edit = "sleep 0.02; sed -i 1d app.c"
    if when == "before":
        run("sh", "-c", edit)
    frame, notes = hottest("./app", edit if when == "during" else "true")
    assert (frame.function, frame.place, frame.text) == ("hot", "app.c:3", "")
    assert "app.c has changed or gone since it was compiled" in notes


def split_off(debug_file):
    run("objcopy", "--only-keep-debug", "app", debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", "app")


@pytest.mark.parametrize("debug_file", ["app.debug", ".debug/app"])
def test_a_separate_debug_file_gives_names_and_lines(compiling, debug_file):
    Path(".debug").mkdir()
    split_off(debug_file)
    frame, _ = hottest("./app")
    assert (frame.function, frame.text) == ("hot", PROGRAM.splitlines()[2])


@pytest.mark.parametrize("place", ["link", "build id"])
@pytest.mark.root
def test_so_does_one_under_usr_lib_debug(place):
    Path("app.c").write_text(PROGRAM)
    run("sh", "-c", COMPILE + "hot -Wl,--build-id=0x0123456789abcdef")
    split_off("app.debug")
    name = f"{Path.cwd()}/app.debug" if place == "link" else ".build-id/01/23456789abcdef.debug"
    Path(f"lib/debug/{name}").parent.mkdir(parents=True)
    shutil.move("app.debug", f"lib/debug/{name}")
    mount = 'mount -t overlay -o lowerdir=lib:/usr/lib none /usr/lib && exec "$@"'
    run("unshare", "-m", "sh", "-c", mount, "-", "scope-launch", "--sample", "-o", "p.h5", "./app")
    assert installed("scope_profiler").load("p.h5").samples.lines(1)[0].frame.function == "hot"


def test_the_debug_file_of_another_build_is_ignored(compiling):
    split_off("app.debug")
    shutil.move("app", "stripped")
    run("sh", "-c", compiling)
    split_off("app.debug")
    assert hottest("./stripped")[0].function.startswith("stripped+0x")
