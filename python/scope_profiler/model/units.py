"""The units of the values in blocks, and how each is written."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, Literal

from ..base.terminal import printable
from ..base.words import duration, size

# Numbers are seconds, bytes, a percentage, one that has a sign, a fraction of 1, a count, a number
# that names something (such as a rank), or any other number.
# A "region" is a name that a page colors and links, and "code" is source text.
# A "spread" is a Spread, and a "trend" a list of fractions of 1, with None for a gap.
Unit = Literal[
    "s", "B", "%", "+%", "share", "count", "id", "", "text", "region", "code", "spread", "trend"
]

_FORMATS: dict[str, Callable[[Any], str]] = {
    "s": lambda seconds: f"-{duration(-seconds)}" if seconds < 0 else duration(seconds),
    "B": size,
    "%": "{:.1f}%".format,
    "+%": "{:+,.0f}%".format,
    "share": "{:.0%}".format,
    "count": "{:,.0f}".format,
    "id": "{:.0f}".format,
    "": lambda number: f"{number:,.0f}" if 1000 <= abs(number) < 1e12 else f"{number:.4g}",
    "trend": lambda levels: "".join(" " if it is None else LEVELS[int(7 * it)] for it in levels),
}
LEVELS = "▁▂▃▄▅▆▇█"


def is_absent(value: Any) -> bool:
    return value is None or (isinstance(value, float) and not math.isfinite(value))


def formatted(value: Any, unit: Unit) -> str:
    """Text stays as it is, also in a column of numbers."""
    if is_absent(value):
        return "-"
    return printable(value if isinstance(value, str) else _FORMATS.get(unit, str)(value))
