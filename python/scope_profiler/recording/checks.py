"""Checks of a setting's value. Each takes the keyword and its value, and raises an error that names
the keyword. Those that return bytes give the value as the runtime's option takes it."""

from __future__ import annotations

import os

from .. import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Check = Callable[[str, Any], Any]


def _wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {expected}, not {value!r}")


def flag(name: str, value: Any) -> bytes:
    if value not in (False, True):
        raise _wrong_type(name, "True or False", value)
    return b"1" if value else b"0"


def text(name: str, value: Any) -> bytes:
    if "\0" in str(value):
        raise ValueError(f"{name} must not contain a NUL character")
    return str(value).encode(errors="backslashreplace")


def number(name: str, value: Any) -> bytes:
    return text(name, int(value) if isinstance(value, float) and value.is_integer() else value)


def rate(name: str, value: Any) -> bytes:
    if not isinstance(value, int | float):
        raise _wrong_type(name, "True, False or a number of hertz", value)
    return b"on" if value is True else b"0" if value is False else number(name, value)


def path(name: str, value: Any) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike):
        raise _wrong_type(name, "a path", value)
    encoded = os.fsencode(value)
    if not encoded or b"\0" in encoded:
        raise ValueError(f"{name} is not a valid path: {value!r}")
    return encoded


def words(name: str, value: Any) -> bytes:
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise _wrong_type(name, "a str or a list of them", value)
    return b",".join(path(name, item) for item in items if item)


def hints(name: str, value: Any) -> bytes:
    if isinstance(value, dict):
        value = [f"{key}={hint}" for key, hint in value.items()]
    return words(name, value)


def tags(name: str, value: Any) -> bytes:
    if not hasattr(value, "__iter__"):
        raise _wrong_type(name, "a list of str", value)
    return _core.join_tags(value) or b","  # an empty option would select every region


def enabled_tags(name: str, value: Any) -> bytes:
    return b",".join([tags(name, value), os.environb.get(b"SCOPE_PROFILER_ENABLE_TAGS", b"")])


def choice(*choices: str) -> Callable[[str, Any], bytes]:
    def check(name: str, value: Any) -> bytes:
        if value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        return text(name, value)

    return check


def count(name: str, value: Any) -> None:
    if not isinstance(value, int):
        raise _wrong_type(name, "an int", value)
    if value < 0:
        raise ValueError(f"{name} must not be negative: {value}")
