"""Reads the memory of a profile, in this process."""

import contextlib
import importlib
import io
import re
import sys

from support.harness import PYTHON_PACKAGE

MIB = 1 << 20


def _installed(name):
    sys.path.insert(0, str(PYTHON_PACKAGE))
    try:
        return importlib.import_module(name)
    finally:
        sys.path.remove(str(PYTHON_PACKAGE))


def read(path):
    return _installed("scope_profiler").load(path)


def command_line(*words):
    """What `scope-profiler` prints."""
    with contextlib.redirect_stdout(io.StringIO()) as output:
        assert _installed("scope_profiler.cli").main(list(map(str, words))) == 0
    return output.getvalue()


def marked_lines(memory, source):
    """The lines of `source` that allocated, by the @mark in their comment."""
    texts = enumerate(source.read_text().splitlines(), 1)
    marks = {f"{source.name}:{n}": m[1] for n, text in texts if (m := re.search(r"@(\w+)", text))}
    return {marks[line.name]: line for line in memory.lines() if line.name in marks}
