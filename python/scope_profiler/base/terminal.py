"""Users' text on its way to a terminal."""

import sys


def printable(text: str) -> str:
    """Spells out control characters, and bytes of a path that are not UTF-8, as `\\x1b`."""
    return text if text.isprintable() else "".join(map(_spelled_out, text))


def _spelled_out(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character if character.isprintable() else ascii(character)[1:-1]


def say(message: str) -> None:
    """One line on standard error."""
    print(f"scope-profiler: {printable(message)}", file=sys.stderr)
