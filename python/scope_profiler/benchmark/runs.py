"""Runs a benchmark, and writes its manifest."""

from __future__ import annotations

import json
import os
import re
import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .._core import without_secrets
from ..base.output_files import replacing
from ..base.progress import progress
from ..measurements import QUANTITIES
from .config import BenchmarkConfig, BenchmarkError, folder_name
from .launching import program_words, run_command, run_profiled

MANIFEST = "benchmark.json"
FORMAT = 1


def _folder(config: BenchmarkConfig, label: str) -> Path:
    root = Path(config.output_dir).absolute()
    folder = root / config.name / folder_name("label", label)
    if not Path(os.path.realpath(folder)).is_relative_to(os.path.realpath(root)):
        raise BenchmarkError(f"{folder} is a link to a place outside output_dir")
    return folder


def _shown(words: Sequence[str], after: Sequence[str] = ()) -> tuple[str, ...]:
    """A command's words as they may be stored. `after` are the words that come before them."""
    shown, previous, flag = [], b"", 0
    for word in map(os.fsencode, [*after, *words]):
        text, flag = without_secrets(previous, word, flag)
        shown.append(os.fsdecode(text))
        previous = word
    return tuple(shown[len(after) :])


def _shown_config(config: BenchmarkConfig) -> dict[str, Any]:
    commands = "command", "correctness_command", "launcher", "launch_options"
    shown = {name: _shown(getattr(config, name)) for name in commands}
    return asdict(config) | shown | {"args": _shown(config.args, after=config.command)}


def _measure(config: BenchmarkConfig, command: list[str], file: Path) -> dict[str, Any]:
    tracing = [] if config.only_user_code else ["--trace-all"]
    outcome, results = run_profiled(
        command,
        str(file),
        config.timeout_seconds,
        ranks=config.ranks,
        launcher=config.launcher,
        options=[*config.launch_options, *tracing],
        folder=config.working_dir or None,
    )
    if outcome.failure or results is None or results.total_time is None:
        cause = outcome.failure or f"left no profile; it {outcome.remark}"
        raise BenchmarkError(f"{file.stem} of {config.name} {cause}")
    times = QUANTITIES["total"].values(results.view)
    longest_first = sorted(times.items(), key=lambda item: -(item[1] or 0))
    return {"total_time_seconds": results.total_time, "regions": dict(longest_first)}


def _check(config: BenchmarkConfig) -> dict[str, Any]:
    command = list(config.correctness_command)
    record = {"configured": bool(command), "passed": True, "command": list(_shown(command))}
    if not command:
        return record | {"stdout_tail": "", "stderr_tail": ""}
    beside_script = os.path.dirname(config.script)
    outcome = run_command(
        command, config.correctness_timeout_seconds, config.working_dir or beside_script or None
    )
    return record | {
        "passed": not outcome.failure,
        "failure": outcome.failure,
        "returncode": outcome.status,
        "timed_out": outcome.timed_out_after is not None,
        "stdout_tail": outcome.stdout,
        "stderr_tail": outcome.stderr,
    }


def _statistics(times: list[float]) -> dict[str, float]:
    return {
        "count": len(times),
        "min": min(times),
        "max": max(times),
        "mean": statistics.fmean(times),
        "median": statistics.median(times),
        "stdev": statistics.stdev(times),
    }


def _run_all(config: BenchmarkConfig, command: list[str], scratch: Path) -> list[dict[str, Any]]:
    files = [f"warmup-{number}.h5" for number in range(config.warmups)]
    files += [f"run-{number}.h5" for number in range(config.runs)]
    profiles = []
    with progress("Running", len(files)) as advance:
        for file in files:
            profiles.append({"path": file} | _measure(config, command, scratch / file))
            advance(1)
    return profiles[config.warmups :]


def _replace_profiles(folder: Path, scratch: Path) -> None:
    for file in folder.iterdir():
        if re.fullmatch(r"(run|warmup)-\d+\.h5", file.name):
            file.unlink()
    for file in scratch.glob("*.h5"):
        file.replace(folder / file.name)


def _run(config: BenchmarkConfig, label: str) -> dict[str, Any]:
    folder = _folder(config, label)
    command = [*(config.command or program_words(config.script)), *config.args]
    folder.mkdir(parents=True, exist_ok=True)
    # The label's earlier results stay until these are complete.
    with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=folder) as scratch:
        profiles = _run_all(config, command, Path(scratch))
        manifest = {
            "format": FORMAT,
            "name": config.name,
            "label": label,
            "config": _shown_config(config),
            "correctness": _check(config),
            "profiles": [row | {"path": str(folder / row["path"])} for row in profiles],
            "total_time_seconds": _statistics([row["total_time_seconds"] for row in profiles]),
        }
        with replacing(str(folder / MANIFEST)) as file:
            file.write(json.dumps(manifest, indent=2).encode() + b"\n")
            _replace_profiles(folder, Path(scratch))
    return manifest | {"manifest_path": str(folder / MANIFEST)}


def run_benchmark(config: BenchmarkConfig, label: str = "candidate") -> dict[str, Any]:
    """Returns the manifest, with its `manifest_path`. A failed check is in it, and no error."""
    try:
        return _run(config, label)
    except UnicodeEncodeError as error:
        raise BenchmarkError(f"this locale cannot spell {error.object!r}; use UTF-8") from None
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        raise BenchmarkError(f"cannot run {config.name}: {cause}") from None
