"""Runs a command as a user sees it."""

import re
import shlex

from support.harness import run


def on_terminal(*command, columns=80):
    """What the command shows on a terminal of this width, without colours and cursor moves."""
    line = f"stty cols {columns} rows 50 && {shlex.join(map(str, command))}"
    env = {"TERM": "xterm", "COLUMNS": None, "LINES": None, "LC_ALL": "C.UTF-8"}
    shown = run("script", "--quiet", "--return", "--command", line, "/dev/null", env=env).stdout
    return re.sub(r"\x1b\[[0-9;?]*[AKhlm]", "", shown)
