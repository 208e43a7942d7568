"""Weighted stacks as lines of `outer;inner weight`, which flame graph tools read."""

from __future__ import annotations

import re
from functools import cache

from ..base.output_files import text_file
from ..base.terminal import printable
from ..model.weighted_stacks import Stacks

# flamegraph.pl would take that number for the weight in a second profile.
_ENDS_IN_A_NUMBER = re.compile(r"(^|\s)\d+(\.\d*)?$")


def _spelled(name: str) -> str:
    """The format has no escape for its separator."""
    text = printable(name).replace(";", "\N{FULLWIDTH SEMICOLON}") or "(no name)"
    return f"{text} " if _ENDS_IN_A_NUMBER.search(text) else text


def write_folded(stacks: Stacks, path: str) -> None:
    spelled = cache(_spelled)
    with text_file(path) as file:
        for stack in stacks.walk():
            if stack[-1].own > 0:
                names = ";".join(spelled(node.frame.label) for node in stack)
                file.write(f"{names} {stack[-1].own}\n")
