"""Reads the memory of a profile, in this process."""

import re

from support.harness import installed

MIB = 1 << 20
MARK = re.compile(r"[#*/!] @(\w+)")  # in a comment, and so no decorator


def read(path):
    return installed("scope_profiler").load(path)


def marked_lines(memory, source):
    """The lines of `source` that allocated, by the @mark in their comment."""
    texts = enumerate(source.read_text().splitlines(), 1)
    marks = {f"{source.name}:{n}": m[1] for n, text in texts if (m := MARK.search(text))}
    return {marks[line.name]: line for line in memory.lines() if line.name in marks}
