"""Turns the keywords of setup() and session() into the runtime's options."""

from __future__ import annotations

import os

from . import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable
    from typing import Any

DEFAULT_FILE = "profiling_data.h5"
DEFAULT_WAIT_SECONDS = 60


def _wrong_type(name: str, expected: str, value: object) -> TypeError:
    return TypeError(f"{name} must be {expected}, not {value!r}")


def _flag(name: str, value: Any) -> bytes:
    if value not in (False, True):
        raise _wrong_type(name, "True or False", value)
    return b"1" if value else b"0"


def _text(name: str, value: Any) -> bytes:
    text = str(value)
    if "\0" in text:
        raise ValueError(f"{name} must not contain a NUL character")
    return text.encode(errors="backslashreplace")


def _number(name: str, value: Any) -> bytes:
    return _text(name, int(value) if isinstance(value, float) and value.is_integer() else value)


def _path(name: str, value: Any) -> bytes:
    if not isinstance(value, str | bytes | os.PathLike):
        raise _wrong_type(name, "a path", value)
    path = os.fsencode(value)
    if not path or b"\0" in path:
        raise ValueError(f"{name} is not a valid path: {value!r}")
    return path


def _list(name: str, value: Any) -> bytes:
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        raise _wrong_type(name, "a str or a list of them", value)
    return b",".join(_path(name, item) for item in items if item)


def _tags(name: str, value: Any) -> bytes:
    if not hasattr(value, "__iter__"):
        raise _wrong_type(name, "a list of str", value)
    return _core.join_tags(value) or b","  # an empty option would select every region


def _compression(name: str, value: Any) -> bytes:
    if value not in ("gzip", "auto"):
        raise ValueError(
            f"{name} must be 'gzip' or 'auto', which every HDF5 can read, not {value!r}"
        )
    return b"1"


def _likwid(name: str, value: Any) -> bytes | None:
    return b"likwid" if _flag(name, value) == b"1" else None


# Keyword: the runtime's option, and what makes its value (None leaves it unset).
_OPTIONS: dict[str, tuple[str, Callable[[str, Any], bytes | None]]] = {
    "aggregation_mode": ("aggregation-mode", _flag),
    "archive": ("archive", _path),
    "compress": ("compress", _flag),
    "counters": ("counters", _text),
    "events": ("events", _list),
    "group": ("group", _list),
    "hdf5_compression": ("compress", _compression),
    "journal_dir": ("journal-dir", _path),
    "label": ("label", _text),
    "likwid_access": ("likwid-access", _text),
    "max_size": ("max-size", _number),
    "mpi_counters": ("mpi-counters", _flag),
    "pin": ("pin", _text),
    "profile_mpi_calls": ("mpi-calls", _flag),
    "region_tags": ("tag", _tags),
    "use_likwid": ("counters", _likwid),
    "wait": ("wait", _number),
}


def _boolean(name: str, value: Any) -> bool:
    return _flag(name, value) == b"1"


# Keywords that the modes of _modes.py read with Settings.get(), and what checks each one's value.
_MODE_SETTINGS: dict[str, Callable[[str, Any], Any]] = {
    "track_async": _boolean,
    "track_threads": _boolean,
    "memory_profile_path": _path,
    "memray_follow_fork": _boolean,
    "memray_native_traces": _boolean,
    "memray_trace_python_allocators": _boolean,
    "recursive_profile": _boolean,
    "use_line_profiler": _boolean,
    "use_memray": _boolean,
}
_OUTPUT_KEYWORDS = ("output", "file_path", "deactivate_file_output")
_KEYWORDS = (*_OPTIONS, *_MODE_SETTINGS, *_OUTPUT_KEYWORDS, "deactivate_profiling")


def _reject_unknown(keywords: Iterable[str], parameters: Iterable[str]) -> None:
    for keyword in keywords:
        if keyword not in _KEYWORDS:
            from difflib import get_close_matches

            (nearest,) = get_close_matches(keyword.lower(), [*_KEYWORDS, *parameters], 1, 0)
            raise TypeError(f"unknown setting {keyword!r}; the nearest is {nearest!r}")


def _is_set(keywords: dict[str, Any], name: str) -> bool:
    return keywords.get(name) is not None and _flag(name, keywords[name]) == b"1"


def _output_file(keywords: dict[str, Any]) -> str | None:
    given = [name for name in _OUTPUT_KEYWORDS if keywords.get(name) is not None]
    if "output" in keywords and (others := [name for name in given if name != "output"]):
        raise TypeError(f"output cannot be combined with {others[0]}")
    if keywords.get("output", True) is None or _is_set(keywords, "deactivate_file_output"):
        return None
    name = "output" if "output" in given else "file_path"
    if name not in given:
        return DEFAULT_FILE
    file = os.fsdecode(_path(name, keywords[name]))
    if (extension := os.path.splitext(file)[1]).lower() not in ("", ".h5", ".hdf5"):
        raise ValueError(
            f"cannot write {file}: a profile is HDF5, so name it .h5 or .hdf5, not {extension}"
        )
    return file


class Settings:
    """Checks types and combinations. The runtime checks the values when the run opens.

    `parameters` are the caller's other keywords, to suggest for a mistyped one.
    """

    def __init__(self, keywords: dict[str, Any], parameters: Iterable[str]) -> None:
        _reject_unknown(keywords, parameters)
        self.enabled = not _is_set(keywords, "deactivate_profiling")
        self.file = _output_file(keywords)  # None keeps the profile in memory
        self._values = {
            name: check(name, keywords[name])
            for name, check in _MODE_SETTINGS.items()
            if keywords.get(name) is not None
        }
        self._options: dict[str, bytes] = {}
        set_by: dict[str, str] = {}
        for name, (option, convert) in _OPTIONS.items():
            if keywords.get(name) is None or (value := convert(name, keywords[name])) is None:
                continue
            if self._options.setdefault(option, value) != value:
                raise ValueError(f"{name} contradicts {set_by[option]}")
            set_by[option] = name
        if "mpi-calls" in self._options:  # the keyword overrides the environment
            self._options["no-mpi-calls"] = b"0"

    def get(self, name: str) -> Any:
        """The value of one of _MODE_SETTINGS, or None."""
        return self._values.get(name)

    @property
    def wait_seconds(self) -> int:
        """Valid once the runtime has accepted the options."""
        variable = os.environ.get("SCOPE_PROFILER_WAIT")
        return int(self._options.get("wait") or variable or DEFAULT_WAIT_SECONDS)

    def for_runtime(self, output: str) -> tuple[bytes, ...]:
        literal = os.fsencode(output).replace(b"%", b"%%")
        options = {**self._options, "output": literal}
        if not self.file:  # a site's archive is not for runs that were to leave no file
            options.setdefault("archive", b"")
        return tuple(word for name, value in options.items() for word in (name.encode(), value))
