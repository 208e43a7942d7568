"""Completion, by pressing Tab in a real bash that has bash-completion and the module."""

import os
import pty
import re
import select
import shlex
from pathlib import Path

import pytest

from support.harness import run, started
from support.modules import BARE, module_shell

RC = r"""
source /usr/share/bash-completion/bash_completion
PS1=
bind 'set page-completions off'; bind 'set completion-query-items 0'; bind 'set bell-style none'
bind '"\C-o": insert-completions'
bind -x '"\C-t": printf "\nLINE[%s]\n" "$READLINE_LINE"; READLINE_LINE='
"""
TAB, ALL = "\t", "\x0f"


@pytest.fixture(scope="module")
def press(tmp_path_factory):
    """Types keys, and returns the command line that results."""
    folder = tmp_path_factory.mktemp("typing")
    (folder / "rc").write_text(RC)
    (folder / "dead.h5.journal").mkdir()
    (folder / "with space.h5").touch()
    ours, theirs = pty.openpty()
    command = module_shell("module load scope-profiler; exec bash --rcfile rc -i")
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    with started(*command, env=BARE | {"HISTFILE": "", "TERM": "dumb"}, cwd=folder, **streams):

        def type_keys(keys):
            os.write(ours, f"{keys}\x14".encode())
            seen = ""
            while not (line := re.search(r"\nLINE\[(.*)\]\r\n", seen)):
                assert select.select([ours], [], [], 60)[0], seen
                seen += os.read(ours, 65536).decode()
            return line[1]

        # Until readline has the terminal, the kernel would edit the line.
        os.write(ours, b"echo rea''dy\n")
        seen = b""
        while b"ready" not in seen:
            assert select.select([ours], [], [], 60)[0], seen
            seen += os.read(ours, 65536)
        yield type_keys
        os.write(ours, b"exit\n")
    os.close(ours)
    os.close(theirs)


@pytest.mark.parametrize(
    ("typed", "completed"),
    [
        ("scope-launch --agg", "regation-mode "),
        ("scope-launch -q --pin so", "ckets "),
        ("scope-launch --pin=nu", "ma "),
        ("scope-launch --counters os -g CPI,O", "S "),
        ("scope-launch -o wi", "th\\ space.h5 "),
        ("scope-launch --label x scope-mer", "ge "),
        ("scope-launch -- scope-mer", "ge "),
        ("scope-launch ./app --agg", ""),
        ("scope-merge de", "ad.h5 "),
        ("scope-merge a.h5 --ke", "ep "),
        ("scope-profiler doc", "tor "),
        ("scope-profiler doctor --json pin", "ning "),
        ("scope-profiler doctor --fo", "lder "),
        ("scope-profiler inspect wi", "th\\ space.h5 "),
        ("scope-profiler diff a.h5 --metric imb", "alance "),
        ("scope-profiler diff --metric=imb", "alance "),
        ("scope-profiler export js", "on "),
        ("scope-profiler run app.py --rec", ""),
    ],
)
def test_tab(press, typed, completed):
    assert press(typed + TAB) == typed + completed


@pytest.mark.parametrize("command", ["scope-launch", "scope-merge", "scope-profiler inspect"])
def test_every_flag_of_the_help_is_offered(press, command):
    text = run(*shlex.split(command), "--help", env={"COLUMNS": 1000}).stdout
    lists = (line.strip().partition("  ")[0] for line in re.findall(r"^ +-.*", text, re.MULTILINE))
    flags = {flag for line in lists for flag in re.findall(r"(?:^|, )(--?[\w-]+)", line)}
    assert "--help" in flags and len(flags) > 5
    assert set(press(f"{command} -{ALL}").split()) - set(command.split()) == flags
    assert not list(Path().iterdir())
