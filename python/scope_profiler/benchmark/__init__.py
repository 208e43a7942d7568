"""Repeated runs from a TOML file, and a verdict on a change. See docs/benchmark.md."""

from ._config import BenchmarkConfig, BenchmarkError, load_config
from ._runs import run_benchmark
from ._verdict import compare_benchmarks

__all__ = [
    "BenchmarkConfig",
    "BenchmarkError",
    "compare_benchmarks",
    "load_config",
    "run_benchmark",
]
