"""Keeps or rejects a candidate, from two manifests."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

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


def _noise(*sides: _Side) -> float:
    """Half the 95 % confidence interval of the difference of the means, by Welch's test."""
    parts = [(s.stats["stdev"] ** 2 / s.stats["count"], s.stats["count"] - 1) for s in sides]
    if not (variance := sum(part for part, _ in parts)):
        return 0.0
    per_freedom = sum((part / variance) ** 2 / freedom for part, freedom in parts)
    # Student's quantile as a series. The last term makes it exact for one degree of freedom.
    terms = (1.96, 2.3723, 2.8225, 2.5558, 1.5895, 1.406)
    return math.sqrt(variance) * float(sum(t * per_freedom**n for n, t in enumerate(terms)))


def _notes(old: _Side, new: _Side) -> Iterator[str]:
    if not new.is_checked:
        yield "The candidate has no correctness command, so its results were not checked."
    if not old.is_correct:
        yield "The baseline failed its correctness command."
    for key in _DEFINE_THE_WORK:
        if key in old.config and key in new.config and old.config[key] != new.config[key]:
            yield f"The benchmarks differ in {key}: {old.config[key]!r} and {new.config[key]!r}."


def _reason(new: _Side, change_pct: float, is_faster: bool, is_beyond_noise: bool) -> str:
    change = f"{abs(change_pct):.1f}% {'slower' if change_pct > 0 else 'faster'}"
    if not new.is_correct:
        return "the candidate failed its correctness command"
    if change_pct >= 0:
        return f"the candidate is {change if change_pct else 'no faster'}"
    if not is_faster:
        return f"the candidate is {change}, under the threshold of {new.threshold_pct:g}%"
    if not is_beyond_noise:
        return f"the candidate is {change}, but within the noise; more runs may tell"
    return f"the candidate is {change}, beyond the noise and the threshold"


def compare_benchmarks(baseline: Manifest, candidate: Manifest) -> dict[str, Any]:
    """Each is a manifest, its file, or that file's folder. The threshold is the candidate's."""
    old, new = _read(baseline), _read(candidate)
    change_pct = 100 * (new.stats["median"] - old.stats["median"]) / old.stats["median"]
    is_faster = change_pct < 0 and change_pct <= -new.threshold_pct
    noise = _noise(old, new)
    is_beyond_noise = old.stats["mean"] - new.stats["mean"] > noise
    return {
        "decision": "keep" if new.is_correct and is_faster and is_beyond_noise else "reject",
        "reason": _reason(new, change_pct, is_faster, is_beyond_noise),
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
