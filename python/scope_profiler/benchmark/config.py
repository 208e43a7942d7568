"""A benchmark's settings, and their TOML file."""

from __future__ import annotations

import math
import os
import shlex
from dataclasses import dataclass, fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from ..base.errors import ExplainedError
from ..recording.options import load_toml
from ..recording.settings import reject_unknown

_TABLES = ("benchmark", "correctness")
_OF_A_SHELL = {"&&", "||", "|", ";", "&", ">", ">>", "<", "2>&1"}


class BenchmarkError(ExplainedError):
    """A wrong setting, a run that failed, or a manifest that cannot be read."""


@dataclass(frozen=True)
class BenchmarkConfig:
    """It has a `script` or a `command`. Raises BenchmarkError for a wrong value."""

    name: str
    script: str = ""
    args: tuple[str, ...] = ()
    runs: int = 5
    warmups: int = 1
    timeout_seconds: float = 300.0
    only_user_code: bool = True
    output_dir: str = ".scope-profiler"
    correctness_command: tuple[str, ...] = ()
    correctness_timeout_seconds: float = 300.0
    threshold_pct: float = 2.0
    command: tuple[str, ...] = ()
    ranks: int = 1
    launcher: tuple[str, ...] = ()
    launch_options: tuple[str, ...] = ()
    working_dir: str = ""

    def __post_init__(self) -> None:
        for field in fields(self):
            checked = _CHECKS[str(field.type)](field.name, getattr(self, field.name))
            object.__setattr__(self, field.name, checked)
        if bool(self.script) == bool(self.command):
            raise BenchmarkError("set either script, for Python, or command, for any program")
        folder_name("name", self.name)


def _wrong(key: str, expected: str, value: object) -> BenchmarkError:
    return BenchmarkError(f"{key} must be {expected}, not {value!r}")


def _text(key: str, value: Any) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or "\0" in text:
        raise _wrong(key, "text in quotes", value)
    return text


def _switch(key: str, value: Any) -> bool:
    if not isinstance(value, bool):
        raise _wrong(key, "true or false", value)
    return value


def _count(key: str, value: Any) -> int:
    least = {"runs": 2, "warmups": 0}.get(key, 1)  # one run has no noise to be judged by
    if type(value) not in (int, float) or value % 1 or not value >= least:
        raise _wrong(key, f"a whole number of at least {least}", value)
    return int(value)


def _amount(key: str, value: Any) -> float:
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if key == "threshold_pct":
        if not is_number or not 0 <= value < 100:
            raise _wrong(key, "a number from 0 to under 100", value)
    elif not is_number or not 0 < value < math.inf:
        raise _wrong(key, "a number above 0", value)
    return float(value)


def _words(key: str, value: Any) -> tuple[str, ...]:
    if isinstance(value, str):
        try:
            value = shlex.split(value)
        except ValueError:
            raise _wrong(key, "words whose quotes are closed", value) from None
        if signs := sorted(_OF_A_SHELL.intersection(value)):
            raise BenchmarkError(f'{key} has {signs[0]}, but no shell runs it; use ["sh", "-c", …]')
    if not isinstance(value, list | tuple):
        raise _wrong(key, "a list of words", value)
    return tuple(str(w) if type(w) in (int, float) else _text(f"each of {key}", w) for w in value)


_CHECKS = {"str": _text, "bool": _switch, "int": _count, "float": _amount}
_CHECKS["tuple[str, ...]"] = _words


def folder_name(key: str, value: object) -> str:
    """A name or a label, which becomes a folder under output_dir."""
    text = _text(key, value)
    if {"", ".", ".."}.intersection(text.split("/")):
        raise _wrong(key, "the name of a folder inside output_dir", value)
    return text


def _settings(document: dict[str, Any]) -> dict[str, Any]:
    """Tables that do not look like ours are another tool's."""
    for key, value in document.items():
        if not isinstance(value, dict):
            place = f"a table, [{key}]" if key in _TABLES else "under [benchmark]"
            raise BenchmarkError(f"{key} must be {place}")
        if key not in _TABLES and (nearest := get_close_matches(key.lower(), _TABLES, 1, 0.75)):
            raise BenchmarkError(f"unknown table [{key}]; the nearest is [{nearest[0]}]")
    if "benchmark" not in document:
        raise BenchmarkError("it has no table [benchmark]")
    settings, correctness = dict(document["benchmark"]), document.get("correctness", {})
    reject_unknown(settings, [field.name for field in fields(BenchmarkConfig)], "benchmark.")
    reject_unknown(correctness, ("command", "timeout_seconds"), "correctness.")
    for key, value in correctness.items():
        if settings.setdefault(f"correctness_{key}", value) != value:
            raise BenchmarkError(f"correctness_{key} and correctness.{key} differ; set only one")
    return settings


def load_config(path: str | os.PathLike[str]) -> BenchmarkConfig:
    """Paths in the file count from its folder."""
    file = Path(path).absolute()
    try:
        settings = {"name": file.stem, "output_dir": BenchmarkConfig.output_dir}
        settings |= _settings(load_toml(str(file)))
        if settings.get("command"):
            settings.setdefault("working_dir", ".")
        for key in "script", "output_dir", "working_dir":
            if settings.get(key) or key == "output_dir":
                place = os.path.expanduser(_text(key, settings[key]))
                settings[key] = os.path.abspath(file.parent / place)
        return BenchmarkConfig(**settings)  # type: ignore[arg-type]
    except (OSError, ValueError, TypeError, BenchmarkError) as error:
        cause = error.strerror if isinstance(error, OSError) else error
        raise BenchmarkError(f"cannot use the benchmark {os.fspath(path)}: {cause}") from None
