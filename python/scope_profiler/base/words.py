"""Numbers, lists and long names as short text, the same in every front end."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence

_MOST_RANGES = 6
_LONGEST_FUNCTION = 60
_BRACKET = re.compile(
    r"(operator ?(?:<=>|<<?=?|>>?=?|->\*?|\(\))|\(anonymous namespace\)|->|[<>()])"
)


def brief(function: str) -> str:
    """A long name of C++ without what is in its brackets, and then without its beginning."""
    if len(function) <= _LONGEST_FUNCTION:
        return function
    kept, depth = "", 0
    for piece in _BRACKET.split(function):
        depth -= piece in (">", ")") and depth > 0
        if depth == 0:
            kept += piece
        depth += piece in ("<", "(")
    return kept if len(kept) <= _LONGEST_FUNCTION else "..." + kept[3 - _LONGEST_FUNCTION :]


def duration(seconds: float) -> str:
    """Three digits, as in the end-of-run summary."""
    for unit, scale in (("s", 1.0), ("ms", 1e-3), ("us", 1e-6)):
        if (value := float(seconds) / scale) >= 0.9995:
            return f"{value:.{(value < 99.95) + (value < 9.995)}f} {unit}"
    return f"{seconds * 1e9:.0f} ns"


def duration_ns(nanoseconds: float) -> str:
    return duration(nanoseconds / 1e9)


def size(count: float) -> str:
    """Bytes, as in the end-of-run summary."""
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if (value := float(count) / 1024**power) >= 0.9995:
            return f"{value:.{(value < 99.95) + (value < 9.995)}f} {unit}"
    return f"{count:.0f} B"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int = 3) -> str:
    rest = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + rest


def shortened(name: str, most: int) -> str:
    """Cuts out a name's middle: functions of one class or library differ only at the end."""
    head = (most - 3) // 2
    return name if len(name) <= most else f"{name[:head]}...{name[head + 3 - most :]}"


def short_function(name: str, most: int) -> str:
    """Shortens a function's name, first by leaving out the parameters of C++."""
    if len(name) > most:
        name = re.sub(r"(?<=[\w>])(?<!operator)\(.+\)( const)?$", "(...)", name)
    return shortened(name, most)


def number_list(numbers: Iterable[int]) -> str:
    """Such as `0,2-5`. A long list is cut, and says so."""
    ranges: list[list[int]] = []
    for number in sorted(numbers):
        if ranges and ranges[-1][1] == number - 1:
            ranges[-1][1] = number
        else:
            ranges.append([number, number])
    shown = (str(a) if a == b else f"{a}-{b}" for a, b in ranges[:_MOST_RANGES])
    rest = sum(b - a + 1 for a, b in ranges[_MOST_RANGES:])
    return ",".join(shown) + (f" and {rest} more" if rest else "")


def name_ranks(ranks: Sequence[int], verb: str = "") -> str:
    """`rank 2 waits` or `ranks 0-1 wait`, for the verb `wait`."""
    if len(ranks) == 1:
        singular = {"": "", "are": "is", "were": "was", "have": "has"}.get(verb, f"{verb}s")
        return f"rank {ranks[0]} {singular}".rstrip()
    return f"ranks {number_list(ranks)} {verb}".rstrip()


def clock_time(seconds: float) -> str:
    """As a clock gives it: 4.2s, 3m05s, 2h10m."""
    if seconds < 59.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes}m{rest:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def job_number(job_id: str, step_id: str) -> str:
    """A job's number and step as Slurm writes them; empty outside Slurm."""
    return f"{job_id}.{step_id}" if job_id and step_id else job_id


def one_of(choices: Collection[str], word: str, what: str) -> str:
    """Returns the word, or raises a ValueError that lists the choices."""
    if word not in choices:
        raise ValueError(f"no {what} {word!r}; there are: {', '.join(choices)}")
    return word


def text_width(text: str) -> int:
    """In columns: a letter of East Asia takes two, and an accent none."""
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(map(bool, map(unicodedata.combining, text)))
