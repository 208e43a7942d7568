"""Cuts an answer down to what fits an agent's context, and says where."""

from __future__ import annotations

import json
import math
import zlib
from collections import Counter
from itertools import islice
from typing import Any

import numpy as np

from ..base.terminal import printable

MOST_BYTES = 48_000
MOST_ITEMS = 200

# The items of a list and the characters of a text, tried in turn.
_LIMITS = ((MOST_ITEMS, 1000), (100, 400), (50, 400), (20, 300), (10, 200), (5, 100), (1, 40))
_MOST_NUMBERS = 32  # in a list, such as of ranks
_FEWEST_KEYS = 40  # more than any table with fixed keys has
_TAIL_FACTOR = 10
_PATHS = ("file_path", "manifest_path", "path", "paths", "profile")  # of no use when cut
_LONGEST_PATH = 4096
_LONGEST_ERROR = 1200


def one_line(message: str) -> str:
    line = printable(" ".join(message.splitlines()))
    half = _LONGEST_ERROR // 2
    return line if len(line) <= _LONGEST_ERROR else f"{line[:half]}…{line[-half:]}"


class _Cutter:
    """`left_out` counts items, keys or characters, by their place in the document."""

    def __init__(self, items: int, characters: int) -> None:
        self._items, self._characters = items, characters
        self.left_out: Counter[str] = Counter()

    def cut(self, value: Any, place: str) -> Any:
        if isinstance(value, np.generic | np.ndarray):
            value = value.tolist()
        if isinstance(value, dict):
            return self._table(value, place)
        if isinstance(value, list | tuple):
            is_of_numbers = bool(value) and isinstance(value[0], int | np.integer)
            most = min(self._items, _MOST_NUMBERS) if is_of_numbers else self._items
            self.left_out[place] += max(len(value) - most, 0)
            return [self.cut(item, f"{place}[]") for item in value[:most]]
        if isinstance(value, float) and not math.isfinite(value):
            return None
        if value is None or isinstance(value, int | float):
            return value
        return self._text(str(value), place)

    def _table(self, table: dict[Any, Any], place: str) -> dict[str, Any]:
        most = max(self._items, _FEWEST_KEYS)
        self.left_out[place] += max(len(table) - most, 0)
        kept = {}
        for key, value in islice(table.items(), most):
            name = self._text(str(key), f"{place} (keys)")
            if name != str(key):  # two that begin alike stay two
                name += f" {zlib.crc32(ascii(key).encode()):08x}"
            kept[name] = self.cut(value, f"{place}.{name[:40]}" if place else name)
        if "returned" in kept and isinstance(kept.get("items"), list):
            kept["returned"] = len(kept["items"])
        return kept

    def _text(self, text: str, place: str) -> str:
        text = text.encode(errors="backslashreplace").decode()
        key = place.removesuffix("[]").rpartition(".")[2]
        is_tail = key.endswith("_tail")
        most = _LONGEST_PATH if key in _PATHS else self._characters
        most *= _TAIL_FACTOR if is_tail else 1
        if len(text) <= most:
            return text
        self.left_out[place] += len(text) - most
        return f"…{text[-most:]}" if is_tail else f"{text[:most]}…"


def bounded(document: dict[str, Any]) -> dict[str, Any]:
    """Plain JSON of at most MOST_BYTES. If it was cut, `truncated` says by how much, and where."""
    for limits in _LIMITS:
        cutter = _Cutter(*limits)
        answer: dict[str, Any] = cutter.cut(document, "")
        if left_out := (+cutter.left_out).most_common(_FEWEST_KEYS):
            answer["truncated"] = dict(left_out)
        if _size(answer) <= MOST_BYTES:
            return answer
    while _size(answer) > MOST_BYTES:
        largest = max(answer.keys() - {"truncated"}, key=lambda key: _size(answer[key]))
        answer.setdefault("truncated", {})[largest] = "all"
        del answer[largest]
    return answer


def _size(value: Any) -> int:
    return len(json.dumps(value))
