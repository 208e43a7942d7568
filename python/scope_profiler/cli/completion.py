"""What can follow on a command line, by the parser itself. Bash calls `--complete WORD...`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence


def _values(action: argparse.Action) -> list[str]:
    """An argument that checks its values itself can list them in the attribute `completions`."""
    return [str(value) for value in getattr(action, "completions", action.choices or ())]


def _takes_another(action: argparse.Action, taken: int) -> bool:
    if action.nargs in ("*", "+"):
        return True
    return taken < (action.nargs if isinstance(action.nargs, int) else 1)


def _candidates(parser: argparse.ArgumentParser, before: Sequence[str], typed: str) -> list[str]:
    actions = [action for action in parser._actions if action.help != argparse.SUPPRESS]
    flags = {flag: action for action in actions for flag in action.option_strings}
    operands = [action for action in actions if not action.option_strings]
    option, taken = None, 0
    for index, word in enumerate(before):
        if word == "--":
            return []
        if word.startswith("-"):
            option, taken = flags.get(word), 0
        elif option and _takes_another(option, taken):
            taken += 1
        elif operands and isinstance(operands[0], argparse._SubParsersAction):
            command = operands[0].choices.get(word)
            return _candidates(command, before[index + 1 :], typed) if command else []
        elif operands and operands[0].nargs == argparse.REMAINDER:
            return []
        elif operands and operands[0].nargs not in ("*", "+"):
            del operands[0]
    if typed.startswith("-"):
        flag, equals, _ = typed.partition("=")
        if not equals:
            return list(flags)
        return [f"{flag}={value}" for value in _values(flags[flag])] if flag in flags else []
    if option and _takes_another(option, taken):
        return _values(option)
    return _values(operands[0]) if operands else []


def complete(parser: argparse.ArgumentParser, words: Sequence[str]) -> list[str]:
    """The last word is the one being typed. Of `--flag=value`, bash replaces only the value."""
    *before, typed = words or [""]
    matches = (word for word in _candidates(parser, before, typed) if word.startswith(typed))
    return [word.rpartition("=")[2] for word in matches]
