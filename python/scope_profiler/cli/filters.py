"""The region and rank filters that the commands share."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable, Sequence
from typing import Any

from .common import CommandError
from .values import pattern, percentage

_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}


def _rank_spans(word: str) -> list[range]:
    if re.fullmatch(r"\d+(-\d+)?(,\d+(-\d+)?)*", word):
        ends = [part.split("-") for part in word.split(",")]
        spans = [range(int(end[0]), int(end[-1]) + 1) for end in ends]
        if all(spans):
            return spans
    raise argparse.ArgumentTypeError(f"expected ranks such as 0,2,4-7, not {word!r}")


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
