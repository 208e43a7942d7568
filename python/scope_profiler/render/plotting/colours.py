"""A scene's colours, from one of matplotlib's colour maps."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...base.optional import require
from .scene import COLOUR_COUNT, GREY, INK, PALE

_FIXED = {PALE: "#e4e4e4", GREY: "#9a9a9a", INK: "#222222"}
_GOLDEN = 0.381966  # steps of this size spread any number of colours over a map
_MOST_LISTED = 32


class Palette:
    def __init__(self, name: str) -> None:
        maps = require("matplotlib", "a plot").colormaps
        if name not in maps:
            raise ValueError(f"matplotlib has no colour map {name!r}; try tab20 or viridis")
        self.map: Any = maps[name]
        if self.map.N > _MOST_LISTED:
            places = 0.1 + 0.85 * (np.arange(COLOUR_COUNT) * _GOLDEN % 1)
            colours = self.map(places)
        elif name == "tab20":  # the strong ones first, and not its greys, which mean something here
            colours = self.map([at for at in (*range(0, 20, 2), *range(1, 20, 2)) if at // 2 != 7])
        else:
            colours = self.map(np.arange(self.map.N))
        self._colours = list(map(_hex, colours))

    def of(self, colour: int) -> str:
        return _FIXED.get(colour) or self._colours[colour % len(self._colours)]

    def at(self, share: float) -> str:
        return _hex(self.map(float(share)))

    def text_on(self, colour: int | None) -> str:
        return _FIXED[INK] if colour is None else contrasting(self.of(colour))


def _hex(colour: Any) -> str:
    return "#" + bytes(round(255 * part) for part in colour[:3]).hex()


def contrasting(colour: str) -> str:
    red, green, blue = bytes.fromhex(colour[1:])
    return "#000000" if 0.299 * red + 0.587 * green + 0.114 * blue > 125 else "#ffffff"
