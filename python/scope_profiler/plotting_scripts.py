"""The plots as functions. docs/report.md describes them.

Each takes one run or several. With `return_fig` it returns matplotlib's figure and its array of
axes, or plotly's figure. A profile that lacks the data is a ValueError that says why.
"""

from __future__ import annotations

from .base.optional import reading
from .export.overview import collect_region_statistics as collect_region_statistics
from .export.overview import write_region_statistics_json as write_region_statistics_json

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

    from .analysis.charts.durations import Combinations
    from .base.filters import Patterns, Ranks
    from .results.labels import Runs
    from .results.profile import FilePath


def _functions() -> Any:
    with reading():
        from .export import plot_files
    return plot_files


def plot_gantt(
    profiling_data: Runs,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
    min_duration: float = 0.0,
    start_time: float | None = None,
    end_time: float | None = None,
    aggregate_calls: int = 1,
    collapse_depth: int | None = None,
) -> Any:
    """The timeline of each rank and thread."""
    return _functions().plot("gantt", locals())


def plot_flame_chart(
    profiling_data: Runs,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
    *,
    min_duration: float = 0.0,
    start_time: float | None = None,
    end_time: float | None = None,
    collapse_depth: int | None = None,
) -> Any:
    """The nested calls over time, of the first rank unless `ranks` names others."""
    return _functions().plot("flame_chart", locals())


def plot_flame_graph(
    profiling_data: Runs,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
) -> Any:
    """The call tree, with times summed over the ranks."""
    return _functions().plot("flame_graph", locals())


def plot_timeline_density(
    profiling_data: Runs,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "magma",
    bins: int = 200,
    start_time: float | None = None,
    end_time: float | None = None,
    min_duration: float = 0.0,
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
    *,
    top_n: int | None = None,
) -> Any:
    """Each region's share of the threads, over time."""
    return _functions().plot("density", locals())


def plot_durations(
    profiling_data: Runs,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    labels: Sequence[str] | None = None,
    metric: str = "total",
    metrics: Sequence[str] | None = None,
    sort_by: str | None = None,
    top_n: int | None = None,
    combine_regions: Combinations | None = None,
    stack_children: bool = False,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    log_scale: bool = False,
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
) -> Any:
    """A bar per region, and a plot for each of `metrics`. Returns the files, or the figures."""
    return _functions().plot("durations", locals())


def plot_duration_timeseries(
    profiling_data: Runs,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    log_scale: bool = False,
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
    *,
    top_n: int | None = None,
) -> Any:
    """Each call's duration against its start."""
    return _functions().plot("timeseries", locals())


def plot_duration_histogram(
    profiling_data: Runs,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    bins: int = 30,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    log_scale: bool = False,
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    *,
    return_fig: bool = False,
    top_n: int | None = None,
) -> Any:
    """The distribution of each region's calls."""
    return _functions().plot("histogram", locals())


def plot_imbalance(
    profiling_data: Runs,
    metric: str = "total",
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    log_scale: bool = False,
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    *,
    return_fig: bool = False,
    top_n: int | None = None,
) -> Any:
    """Each region's time on each rank, against the mean."""
    return _functions().plot("imbalance", locals())


def plot_rank_heatmap(
    profiling_data: Runs,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "viridis",
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
    exclusive: bool = False,
    *,
    log_scale: bool = False,
    top_n: int | None = None,
) -> Any:
    """The time by region and rank."""
    return _functions().plot("rank_heatmap", locals())


def plot_communication_matrix(
    profiling_data: Runs,
    metric: str = "bytes",
    ranks: Ranks = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "viridis",
    log_scale: bool = False,
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
) -> Any:
    """The "bytes" or "messages" that each rank sent to each other."""
    return _functions().plot("communication_matrix", locals())


def plot_counters(
    profiling_data: Runs,
    metric: str | None = None,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    labels: Sequence[str] | None = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    log_scale: bool = False,
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    *,
    return_fig: bool = False,
    sort_by: str | None = None,
    top_n: int | None = None,
) -> Any:
    """One metric or count by region, or else each of the group's metrics."""
    return _functions().plot("counters", locals())


def plot_perf_events(
    profiling_data: Runs,
    metric: str = "ipc",
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    labels: Sequence[str] | None = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    backend: str = "matplotlib",
    *,
    return_fig: bool = False,
    log_scale: bool = False,
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
) -> Any:
    """The same as plot_counters(), with instructions per cycle by default."""
    return _functions().plot("perf_events", locals())


def plot_roofline(
    profiling_data: Runs,
    *,
    flops_metric: str | None = None,
    bandwidth_metric: str | None = None,
    peak_flops: float | None = None,
    peak_bandwidth: float | None = None,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
    top_n: int | None = None,
) -> Any:
    """The peaks are GFLOP/s and GB/s of all ranks together. Returns the points, or the figure."""
    return _functions().plot("roofline", locals())


def plot_speedup(
    profiling_data: Runs,
    x_field: str = "num_ranks",
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
    *,
    top_n: int | None = None,
) -> Any:
    """Strong scaling, by each region's slowest rank."""
    return _functions().plot("speedup", locals())


def plot_scaling_efficiency(
    profiling_data: Runs,
    x_field: str = "num_ranks",
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
    *,
    top_n: int | None = None,
) -> Any:
    """The speedup over the ideal one."""
    return _functions().plot("scaling_efficiency", locals())


def plot_weak_scaling(
    profiling_data: Runs,
    x_field: str = "num_ranks",
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
    *,
    top_n: int | None = None,
) -> Any:
    """Each run's time over that of the smallest."""
    return _functions().plot("weak_scaling", locals())


def plot_weak_scaling_efficiency(
    profiling_data: Runs,
    x_field: str = "num_ranks",
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
    work_per_rank: Sequence[float] | None = None,
    filepath: FilePath | None = None,
    show: bool = False,
    verbose: bool = True,
    cmap: str = "tab20",
    data_filepath: FilePath | None = None,
    data_format: str = "csv",
    backend: str = "matplotlib",
    return_fig: bool = False,
    *,
    top_n: int | None = None,
) -> Any:
    """Each run's work per rank and second over that of the smallest."""
    return _functions().plot("weak_scaling_efficiency", locals())


plot_flame = plot_flame_chart
plot_likwid = plot_counters


def collect_roofline_points(
    profiling_data: Runs,
    *,
    flops_metric: str | None = None,
    bandwidth_metric: str | None = None,
    ranks: Ranks = None,
    include: Patterns = None,
    exclude: Patterns = None,
) -> Any:
    """A dict for each run and region, over the chosen ranks."""
    return _functions().roofline_points(locals())


def available_metrics(profiling_data: Runs) -> Any:
    """The names that plot_counters() takes for these runs."""
    return _functions().available_metrics(profiling_data)


available_likwid_metrics = available_perf_event_metrics = available_metrics
