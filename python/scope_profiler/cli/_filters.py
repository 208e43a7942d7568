"""The region and rank filters that the commands share."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any

from ._common import CommandError

_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}


def _rank_spans(word: str) -> list[range]:
    if re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", word):
        ends = [part.split("-") for part in word.split(",")]
        spans = [range(int(end[0]), int(end[-1]) + 1) for end in ends]
        if all(spans):
            return spans
    raise argparse.ArgumentTypeError(f"expected ranks such as 0,2,4-7, not {word!r}")


def pattern(word: str) -> str:
    try:
        re.compile(word)
    except re.error as error:
        raise argparse.ArgumentTypeError(f"{word!r} is no regular expression: {error}") from None
    return word


def positive(word: str) -> int:
    if not word.isdecimal() or int(word) < 1:
        raise argparse.ArgumentTypeError(f"expected a whole number from 1, not {word!r}")
    return int(word)


def add_filters(
    parser: argparse.ArgumentParser, default_ranks: str = "all", also_for_ranks: Sequence[str] = ()
) -> None:
    """`include` and `exclude` go to the results as they are, and `ranks` to `chosen_ranks`."""
    add = parser.add_argument_group("filters").add_argument
    regexes = {"type": pattern, "metavar": "REGEX", **_SEVERAL}
    add("-i", "--include", help="only regions whose name starts with a match", **regexes)
    add("-e", "--exclude", help="no regions whose name starts with a match", **regexes)
    add_rank_filter(add, default_ranks, *also_for_ranks)


def add_rank_filter(add: Callable[..., object], default_ranks: str, *other_flags: str) -> None:
    help = f"such as 0,2,4-7 (default: {default_ranks})"
    add("-r", "--ranks", *other_flags, type=_rank_spans, metavar="RANKS", help=help, **_SEVERAL)


def percentage(word: str) -> float:
    if not re.fullmatch(r"(\d+\.?\d*|\.\d+)%?", word) or float(word.rstrip("%")) > 100:
        raise argparse.ArgumentTypeError(f"expected a percentage from 0 to 100, not {word!r}")
    return float(word.rstrip("%"))


def add_line_filters(parser: argparse.ArgumentParser, share_flag: str = "--threshold") -> None:
    """For sampled lines. `file`, `exclude_file` and `threshold` go to the results as they are."""
    add = parser.add_argument_group("sampled lines").add_argument
    paths: dict[str, Any] = {"action": "append", "metavar": "TEXT"}
    add("--file", help="only files and libraries with this text or glob in their path", **paths)
    add("--exclude-file", help="charge those of such a path to their callers", **paths)
    help = "hide lines with less than this share (default: %(default)s)"
    add(share_flag, type=percentage, default=1.0, metavar="PERCENT", help=help)


def chosen_ranks(words: Sequence[Sequence[range]] | None, num_ranks: int) -> list[int] | None:
    """The ranks of `--ranks` that a profile has, in order. None stands for all."""
    if words is None:
        return None
    spans = [span for word in words for span in word]
    ranks = sorted({rank for span in spans for rank in range(num_ranks)[span.start : span.stop]})
    if not ranks:
        have = "only rank 0" if num_ranks == 1 else f"ranks 0-{num_ranks - 1}"
        raise CommandError(f"--ranks matches nothing: the profile has {have}")
    return ranks
