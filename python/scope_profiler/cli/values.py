"""The types of the options' values, which the commands share."""

from __future__ import annotations

import argparse
import math
import re
from contextlib import suppress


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


def amount(word: str) -> float:
    with suppress(ValueError):
        if 0 <= float(word) < math.inf:
            return float(word)
    raise argparse.ArgumentTypeError(f"expected a number from 0, not {word!r}")


def seconds(word: str) -> float:
    with suppress(ValueError):
        if 0 < float(word) <= 1e6:
            return float(word)
    raise argparse.ArgumentTypeError(f"{word!r} is not a number of seconds above 0")


def percentage(word: str) -> float:
    """Of a whole, with or without the sign."""
    with suppress(ValueError):
        if 0 <= (number := float(word.removesuffix("%"))) <= 100:
            return number
    raise argparse.ArgumentTypeError(f"expected a percentage from 0 to 100, not {word!r}")


def percent_change(word: str) -> float:
    return amount(word.removesuffix("%"))
