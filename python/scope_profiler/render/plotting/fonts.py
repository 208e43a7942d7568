"""Finds fonts for the letters that matplotlib's own lacks."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from matplotlib import font_manager, ft2font, rcParams

from ...base.terminal import printable


@cache
def _letters_of(file: str) -> frozenset[int]:
    with suppress(OSError, RuntimeError):  # matplotlib's list outlives the fonts on it
        return frozenset(ft2font.FT2Font(file).get_charmap())
    return frozenset()


class Lettering:
    """`families` can write all of `texts` that any installed font can."""

    def __init__(self, texts: Iterable[str]) -> None:
        self.families = list(rcParams["font.family"])
        missing = {ord(letter) for text in texts for letter in text if letter.isprintable()}
        missing -= _letters_of(font_manager.findfont(font_manager.FontProperties()))
        for font in sorted(font_manager.fontManager.ttflist, key=lambda font: font.name):
            if not missing:
                break
            is_plain = font.style == "normal" and font.weight in (400, "normal", "regular")
            is_real = not font.name.startswith(("Last Resort", "cm", "STIXNonUni"))
            if is_plain and is_real and (found := missing & _letters_of(font.fname)):
                self.families.append(font.name)
                missing -= found
        self._escapes = {code: ascii(chr(code))[1:-1] for code in missing}

    def __call__(self, text: str) -> str:
        """Spells out what no font has, which says more than an empty box."""
        return "\n".join(map(printable, text.split("\n"))).translate(self._escapes)

    @property
    def notes(self) -> list[str]:
        return ["Letters that no installed font has are spelled out."] if self._escapes else []
