"""Turns the keywords of setup() and session() into the runtime's options."""

from __future__ import annotations

import os
import sys

from .. import _core
from . import checks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Collection, Iterable
    from typing import Any

DEFAULT_FILE = "profiling_data.h5"
DEFAULT_WAIT_SECONDS = 60
OUTPUT_KEYWORDS = ("output", "file_path", "deactivate_file_output")


class Setting:
    """One keyword. What `check` returns is the value of the runtime's `option`, and None leaves
    that unset. A setting without an option is for Python's modes.

    With `help`, a switch is also a flag of `scope-profiler run`, named as its option.
    """

    def __init__(
        self, check: checks.Check, option: str = "", *, default: object = None, help: str = ""
    ) -> None:
        self.check = check
        self.option = option
        self.default = default
        self.help = help


def switch(option: str = "", help: str = "") -> Setting:
    return Setting(checks.flag, option, default=False, help=help)


# Each option of the runtime's modules is a keyword, unless a later row or file respells it.
SETTINGS = {
    option.replace("-", "_"): switch(option, help) if is_flag else Setting(checks.number, option)
    for option, is_flag, help in _core.module_options()
} | {
    "aggregation_mode": switch("aggregation-mode", "statistics only, and no timeline"),
    "archive": Setting(checks.path, "archive"),
    "capture_region_source": switch(),
    "compress": switch("compress"),
    "counters": Setting(checks.text, "counters"),
    "deactivate_file_output": switch(),
    "deactivate_profiling": switch(),
    "enable_tags": Setting(checks.enabled_tags, "enable-tags"),
    "events": Setting(checks.words, "events"),
    "file_path": Setting(checks.path),
    "group": Setting(checks.words, "group"),
    "journal_dir": Setting(checks.path, "journal-dir"),
    "label": Setting(checks.text, "label"),
    "likwid_access": Setting(checks.text, "likwid-access"),
    "max_size": Setting(checks.number, "max-size"),
    "memory": switch("memory", "also peaks and leaks by line, from sampled allocations"),
    "memory_profile_path": Setting(checks.path),
    "memray_follow_fork": switch(),
    "memray_native_traces": switch(),
    "memray_trace_python_allocators": switch(),
    "metadata_detail": Setting(checks.choice("minimal", "full"), "metadata-detail", default="full"),
    "mpi_counters": switch("mpi-counters"),
    "mpi_io_hints": Setting(checks.hints, "mpi-io-hints"),
    "output": Setting(checks.path),
    "pin": Setting(checks.text, "pin"),
    "profile_mpi_calls": switch("mpi-calls"),
    "recursive_profile": switch(),
    "region_tags": Setting(checks.tags, "tag"),
    "sample": Setting(checks.rate, "sample", default=False),
    "track_async": switch(),
    "track_threads": switch(),
    "use_line_profiler": switch(),
    "use_memray": switch(),
    "wait": Setting(checks.number, "wait"),
}

# Removed keywords, and for each the setting that takes the opposite value.
_SUCCESSORS = {
    "profiling_activated": "deactivate_profiling",
    "time_trace": "aggregation_mode",
    "flush_to_disk": "deactivate_file_output",
}


def reject_unknown(names: Iterable[str], known: Collection[str], prefix: str = "") -> None:
    for name in names:
        if name in known:
            continue
        if (successor := _SUCCESSORS.get(name, "")) in known:
            raise TypeError(f"the setting '{name}' is gone; give '{successor}' the opposite value")
        from difflib import get_close_matches

        (nearest,) = get_close_matches(str(name).lower(), list(known), 1, 0)
        raise TypeError(f"unknown setting '{prefix}{name}'; the nearest is '{prefix}{nearest}'")


def _output_file(keywords: dict[str, Any]) -> str | None:
    given = [name for name in OUTPUT_KEYWORDS if keywords.get(name) is not None]
    if "output" in keywords and (others := [name for name in given if name != "output"]):
        raise TypeError(f"output cannot be combined with {others[0]}")
    if keywords.get("output", True) is None or keywords.get("deactivate_file_output"):
        return None
    file = os.fsdecode(keywords.get("output") or keywords.get("file_path") or DEFAULT_FILE)
    if file.lower().endswith(".py"):
        raise ValueError(
            f"cannot write {file}: the output is .h5, .json, .json.gz or .html, not .py"
        )
    return file


def _runtime_options(keywords: dict[str, Any]) -> dict[str, bytes]:
    """Checks every keyword, also those that are no option of the runtime."""
    options: dict[str, bytes] = {}
    set_by: dict[str, str] = {}
    for name, setting in SETTINGS.items():
        value = None if keywords.get(name) is None else setting.check(name, keywords[name])
        if value is None or not setting.option:
            continue
        if options.setdefault(setting.option, value) != value:
            raise ValueError(f"{name} contradicts {set_by[setting.option]}")
        set_by[setting.option] = name
    if "mpi-calls" in options:  # the keyword overrides the environment
        options["no-mpi-calls"] = b"0"
    return options


class Settings:
    """Checks types and combinations of what options.resolve() gives. The runtime checks the
    values when the run opens. Each setting is also an attribute, with its default if it is unset.
    """

    def __init__(self, keywords: dict[str, Any]) -> None:
        self._keywords = keywords
        self._options = _runtime_options(keywords)
        self.paused = False
        self.enabled = not self.deactivate_profiling
        self.file = _output_file(keywords)  # None keeps the profile in memory

    def __getattr__(self, name: str) -> Any:
        if name not in SETTINGS or name == "output":
            raise AttributeError(f"there is no setting {name!r}")
        if name in OUTPUT_KEYWORDS:
            return (self.file or DEFAULT_FILE) if name == "file_path" else not self.file
        return SETTINGS[name].default if self.get(name) is None else self.get(name)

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
        """The value that a setting was given, or None."""
        return self._keywords.get(name)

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
