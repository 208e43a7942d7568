"""Turns the keywords of setup() and session() into the runtime's options."""

from __future__ import annotations

import os
import sys

from .. import _core

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterable
    from typing import Any

DEFAULT_FILE = "profiling_data.h5"
DEFAULT_WAIT_SECONDS = 60


_warnings: set[str] = set()


def _warn_once(text: str) -> None:
    if text not in _warnings and _core.job_rank()[0] == 0:
        _core.warn(text)
    _warnings.add(text)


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


def _rate(name: str, value: Any) -> bytes:
    if not isinstance(value, int | float):
        raise _wrong_type(name, "True, False or a number of hertz", value)
    return b"on" if value is True else b"0" if value is False else _number(name, value)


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


def _hints(name: str, value: Any) -> bytes:
    if isinstance(value, dict):
        value = [f"{key}={hint}" for key, hint in value.items()]
    return _list(name, value)


def _tags(name: str, value: Any) -> bytes:
    if not hasattr(value, "__iter__"):
        raise _wrong_type(name, "a list of str", value)
    return _core.join_tags(value) or b","  # an empty option would select every region


def _enabled_tags(name: str, value: Any) -> bytes:
    return b",".join([_tags(name, value), os.environb.get(b"SCOPE_PROFILER_ENABLE_TAGS", b"")])


def _choice(*choices: str) -> Callable[[str, Any], Any]:
    def check(name: str, value: Any) -> Any:
        if value not in choices:
            raise ValueError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        return value

    return check


def _count(name: str, value: Any) -> int:
    if not isinstance(value, int):
        raise _wrong_type(name, "an int", value)
    if value < 0:
        raise ValueError(f"{name} must not be negative: {value}")
    return value


def _compression(name: str, value: Any) -> bytes:
    _choice("gzip", "auto", "lzf", "zstd")(name, value)
    return b"1"  # always deflate, which every HDF5 can read


def _detail(name: str, value: Any) -> bytes:
    return _text(name, _choice("minimal", "full")(name, value))


PERF_EVENTS = (
    *("cycles", "instructions", "cache-references", "cache-misses", "branches", "branch-misses"),
    *("cpu-clock", "task-clock", "page-faults", "context-switches"),
)
OS_EVENTS = {
    "page-faults": ("MINOR_FAULTS", "MAJOR_FAULTS"),
    "context-switches": ("VOLUNTARY_SWITCHES", "INVOLUNTARY_SWITCHES"),
}


def _perf_events(name: str, value: Any) -> bytes | None:
    events = list(filter(None, os.fsdecode(_list(name, value)).split(",")))
    for event in events:
        _choice(*PERF_EVENTS)(name, event)
    # The kernel switches contexts, and PAPI counts only in user mode.
    if "context-switches" in events:
        if OS_EVENTS.keys() >= set(events):
            return ",".join(part for event in events for part in OS_EVENTS[event]).encode()
        events.remove("context-switches")
        _warn_once("context-switches is left out: it can be counted only with page-faults")
    return ",".join(f"perf::{event.upper()}" for event in events).encode() or None


def _likwid(name: str, value: Any) -> bytes | None:
    return b"likwid" if _flag(name, value) == b"1" else None


# Keyword: the runtime's option, and what makes its value (None leaves it unset).
_OPTIONS: dict[str, tuple[str, Callable[[str, Any], bytes | None]]] = {
    "aggregation_mode": ("aggregation-mode", _flag),
    "archive": ("archive", _path),
    "compress": ("compress", _flag),
    "counters": ("counters", _text),
    "enable_tags": ("enable-tags", _enabled_tags),
    "events": ("events", _list),
    "gpu_sync_on_exit": ("gpu-sync", _flag),
    "group": ("group", _list),
    "hdf5_compression": ("compress", _compression),
    "journal_dir": ("journal-dir", _path),
    "label": ("label", _text),
    "likwid_access": ("likwid-access", _text),
    "max_size": ("max-size", _number),
    "memory": ("memory", _flag),
    "metadata_detail": ("metadata-detail", _detail),
    "mpi_counters": ("mpi-counters", _flag),
    "mpi_io_hints": ("mpi-io-hints", _hints),
    "perf_events": ("events", _perf_events),
    "pin": ("pin", _text),
    "profile_mpi_calls": ("mpi-calls", _flag),
    "region_tags": ("tag", _tags),
    "use_gpu_timing": ("gpu", _flag),
    "sample": ("sample", _rate),
    "use_likwid": ("counters", _likwid),
    "use_nvtx": ("nvtx", _flag),
    "wait": ("wait", _number),
}


def _boolean(name: str, value: Any) -> bool:
    return _flag(name, value) == b"1"


def _gpu_backend(name: str, value: Any) -> Any:
    return _choice("auto", "torch", "cupy")(name, value) if isinstance(value, str) else value


# Keywords that the modes of modes.py read with Settings.get(), and what checks each one's value.
_MODE_SETTINGS: dict[str, Callable[[str, Any], Any]] = {
    "capture_region_source": _boolean,
    "gpu_timing_backend": _gpu_backend,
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
# Those that are checked and have no effect; docs/settings.md says why.
_INERT: dict[str, Callable[[str, Any], Any]] = {
    "buffer_limit": _count,
    "hdf5_chunk_size": _count,
    "hdf5_compression_level": _count,
    "output_mode": _choice("auto", "direct", "parallel"),
}
OUTPUT_KEYWORDS = ("output", "file_path", "deactivate_file_output")
KEYWORDS = (*_OPTIONS, *_MODE_SETTINGS, *_INERT, *OUTPUT_KEYWORDS, "deactivate_profiling")

# The other spelling of some keywords: a group's name, and then a member's.
GROUPS = {
    "hdf5": {name: f"hdf5_{name}" for name in ("compression", "compression_level", "chunk_size")},
    "gpu": {
        "timing": "use_gpu_timing",
        "backend": "gpu_timing_backend",
        "nvtx": "use_nvtx",
        "sync_on_exit": "gpu_sync_on_exit",
    },
    "memray": {
        "enabled": "use_memray",
        "path": "memory_profile_path",
        "native_traces": "memray_native_traces",
        "trace_python_allocators": "memray_trace_python_allocators",
        "follow_fork": "memray_follow_fork",
    },
}
# Each is the opposite of a newer one.
OLDER_KEYWORDS = {
    "profiling_activated": "deactivate_profiling",
    "time_trace": "aggregation_mode",
    "flush_to_disk": "deactivate_file_output",
}
_DEFAULTS = {
    "buffer_limit": 1024,
    "file_path": DEFAULT_FILE,
    "gpu_timing_backend": "auto",
    "metadata_detail": "full",
    "output_mode": "auto",
}
_FLAGS = {"deactivate_profiling", "deactivate_file_output", "use_likwid", "sample"}
_FLAGS |= {name for name, (_, check) in _OPTIONS.items() if check is _flag}
_FLAGS |= {name for name, check in (_MODE_SETTINGS | _INERT).items() if check is _boolean}


def reject_unknown(names: Iterable[str], known: Collection[str], prefix: str = "") -> None:
    for name in names:
        if name not in known:
            from difflib import get_close_matches

            (nearest,) = get_close_matches(str(name).lower(), list(known), 1, 0)
            raise TypeError(f"unknown setting '{prefix}{name}'; the nearest is '{prefix}{nearest}'")


def translate_older(keywords: dict[str, Any]) -> dict[str, Any]:
    newer = {name: value for name, value in keywords.items() if name not in OLDER_KEYWORDS}
    for old, new in OLDER_KEYWORDS.items():
        if keywords.get(old) is None:
            continue
        value = not _boolean(old, keywords[old])
        if newer.get(new) not in (None, value):
            raise ValueError(f"{old} contradicts {new}")
        if value or "output" not in newer or new not in OUTPUT_KEYWORDS:
            newer[new] = value
    return newer


def _is_set(keywords: dict[str, Any], name: str) -> bool:
    return keywords.get(name) is not None and _flag(name, keywords[name]) == b"1"


def _output_file(keywords: dict[str, Any]) -> str | None:
    given = [name for name in OUTPUT_KEYWORDS if keywords.get(name) is not None]
    if "output" in keywords and (others := [name for name in given if name != "output"]):
        raise TypeError(f"output cannot be combined with {others[0]}")
    if keywords.get("output", True) is None or _is_set(keywords, "deactivate_file_output"):
        return None
    name = "output" if "output" in given else "file_path"
    if name not in given:
        return DEFAULT_FILE
    file = os.fsdecode(_path(name, keywords[name]))
    if file.lower().endswith(".py"):
        raise ValueError(
            f"cannot write {file}: the output is .h5, .json, .json.gz or .html, not .py"
        )
    return file


class Settings:
    """Checks types and combinations of what _options.resolve() gives. The runtime checks the
    values when the run opens. Each setting is also an attribute, with its default if it is unset.
    """

    def __init__(self, keywords: dict[str, Any]) -> None:
        self._keywords = keywords
        self.paused = False
        self.enabled = not _is_set(keywords, "deactivate_profiling")
        self.file = _output_file(keywords)  # None keeps the profile in memory
        self._values = {
            name: check(name, keywords[name])
            for name, check in (_MODE_SETTINGS | _INERT).items()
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

    def __getattr__(self, name: str) -> Any:
        if name not in KEYWORDS or name == "output":
            raise AttributeError(f"there is no setting {name!r}")
        if name in OUTPUT_KEYWORDS:
            return (self.file or DEFAULT_FILE) if name == "file_path" else not self.file
        value = self._keywords.get(name)
        return _DEFAULTS.get(name, False if name in _FLAGS else None) if value is None else value

    @property
    def comm(self) -> Any:
        """mpi4py's COMM_WORLD if there are several ranks or the program uses it, and else None."""
        if "mpi4py.MPI" not in sys.modules and _core.job_rank()[1] == 1:
            return None
        try:
            return __import__("mpi4py.MPI").MPI.COMM_WORLD
        except ImportError:
            return None

    def __repr__(self) -> str:
        return f"<settings {self._keywords}>"

    def get(self, name: str) -> Any:
        """The value of one of _MODE_SETTINGS, or None."""
        return self._values.get(name)

    @property
    def wait_seconds(self) -> int:
        """Valid once the runtime has accepted the options."""
        variable = os.environ.get("SCOPE_PROFILER_WAIT")
        return int(self._options.get("wait") or variable or DEFAULT_WAIT_SECONDS)

    def for_runtime(self, output: str, *, is_kept: bool) -> tuple[bytes, ...]:
        literal = os.fsencode(output).replace(b"%", b"%%")
        options = {**self._options, "output": literal}
        if not is_kept:  # a site's archive is not for runs that were to leave no file
            options.setdefault("archive", b"")
        return tuple(word for name, value in options.items() for word in (name.encode(), value))
