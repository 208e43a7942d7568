"""Keeps or rejects a candidate, from two manifests."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from ..analysis.noise import Repeats, judge
from .config import BenchmarkConfig, BenchmarkError
from .runs import FORMAT, MANIFEST

Manifest: TypeAlias = "Mapping[str, Any] | str | os.PathLike[str]"

_DEFINE_THE_WORK = ("name", "args", "ranks", "only_user_code", "launch_options")


@dataclass(frozen=True)
class _Side:
    label: str
    stats: dict[str, float]
    config: dict[str, Any]
    threshold_pct: float
    is_checked: bool
    is_correct: bool

    @property
    def times(self) -> Repeats:
        return Repeats(int(self.stats["count"]), self.stats["mean"], self.stats["stdev"] ** 2)


def _parse(manifest: Any) -> _Side:
    if manifest.get("format", FORMAT) != FORMAT:
        raise ValueError(f"its format is {manifest['format']!r}, and this release reads {FORMAT}")
    stats, correctness = dict(manifest["total_time_seconds"]), manifest["correctness"]
    for key, least in {"count": 2, "mean": 1e-9, "median": 1e-9, "stdev": 0}.items():
        if not least <= stats[key] < 1e12:
            raise ValueError(f"the {key} of its times is {stats[key]}")
    config = json.loads(json.dumps(manifest["config"]))  # tuples as in a file
    threshold = float(config.get("threshold_pct", BenchmarkConfig.threshold_pct))
    is_checked, is_correct = correctness.get("configured", True), correctness["passed"] is True
    return _Side(str(manifest["label"]), stats, config, threshold, is_checked, is_correct)


def _read(source: Manifest) -> _Side:
    name = "the manifest" if isinstance(source, Mapping) else os.fspath(source)
    try:
        if isinstance(source, Mapping):
            return _parse(source)
        with open(os.path.join(name, MANIFEST) if os.path.isdir(name) else name, "rb") as file:
            if b"{" not in file.read(64):
                raise ValueError("it is no JSON object")
            file.seek(0)
            return _parse(json.load(file))
    except OSError as error:
        raise BenchmarkError(f"cannot read {error.filename}: {error.strerror}") from None
    except KeyError as error:
        cause = f"it lacks {error}"
    except (ValueError, TypeError, AttributeError) as error:
        cause = str(error)
    raise BenchmarkError(f"{name} is not the {MANIFEST} of a benchmark: {cause}")


def _notes(old: _Side, new: _Side) -> Iterator[str]:
    if not new.is_checked:
        yield "The candidate has no correctness command, so its results were not checked."
    if not old.is_correct:
        yield "The baseline failed its correctness command."
    for key in _DEFINE_THE_WORK:
        if key in old.config and key in new.config and old.config[key] != new.config[key]:
            yield f"The benchmarks differ in {key}: {old.config[key]!r} and {new.config[key]!r}."


def _reason(new: _Side, change_pct: float, is_faster: bool, status: str) -> str:
    change = f"{abs(change_pct):.1f}% {'slower' if change_pct > 0 else 'faster'}"
    if not new.is_correct:
        return "the candidate failed its correctness command"
    if not change_pct:
        return "the candidate is no faster"
    if change_pct > 0 and status == "worse":
        return f"the candidate is {change}"
    if change_pct < 0 and not is_faster:
        return f"the candidate is {change}, under the threshold of {new.threshold_pct:g}%"
    if change_pct > 0 or status != "better":
        return f"the candidate is {change}, but within the noise; more runs may tell"
    return f"the candidate is {change}, beyond the noise and the threshold"


def compare_benchmarks(baseline: Manifest, candidate: Manifest) -> dict[str, Any]:
    """Each is a manifest, its file, or that file's folder.

    The candidate is kept if it is correct, its median fell by its `threshold_pct` or more, and the
    noise rule calls its mean better.
    """
    old, new = _read(baseline), _read(candidate)
    change_pct = 100 * (new.stats["median"] - old.stats["median"]) / old.stats["median"]
    is_faster = change_pct < 0 and change_pct <= -new.threshold_pct
    status, noise = judge(old.times, new.times)
    is_beyond_noise = status == "better"
    return {
        "decision": "keep" if new.is_correct and is_faster and is_beyond_noise else "reject",
        "reason": _reason(new, change_pct, is_faster, status),
        "status": status,
        "baseline": {"label": old.label, "stats": old.stats},
        "candidate": {"label": new.label, "stats": new.stats},
        "relative_change_pct": change_pct,
        "speedup": old.stats["median"] / new.stats["median"],
        "threshold_pct": new.threshold_pct,
        "faster_beyond_threshold": is_faster,
        "noise_seconds": noise,
        "faster_beyond_noise": is_beyond_noise,
        "correctness_passed": new.is_correct,
        "notes": list(_notes(old, new)),
    }
