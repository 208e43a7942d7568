"""Repeated runs from a TOML file, and a verdict on a change. See docs/compare.md."""

from .config import BenchmarkConfig, BenchmarkError, load_config
from .runs import run_benchmark
from .verdict import compare_benchmarks

__all__ = [
    "BenchmarkConfig",
    "BenchmarkError",
    "compare_benchmarks",
    "load_config",
    "run_benchmark",
]
