"""Source code with numbers beside its lines."""

from __future__ import annotations

from dataclasses import dataclass, field

from .blocks import Cell, Heading


@dataclass
class Listing:
    """`text` and each column's cells are by line number. The most `seconds` come first.

    `first_line` is 0 for lines from all over a file. `anchors` are the ids that links lead to.
    """

    file: str
    function: str
    first_line: int
    text: dict[int, str]
    seconds: float = 0.0
    region: str = ""
    columns: dict[Heading, dict[int, Cell]] = field(default_factory=dict)
    hot_lines: set[int] = field(default_factory=set)
    anchors: dict[int, str] = field(default_factory=dict)
