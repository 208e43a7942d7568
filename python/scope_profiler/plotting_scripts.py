"""The plots as functions. docs/report.md describes them.

Each takes one run or several. With `return_fig` it returns matplotlib's figure and its array of
axes, or plotly's figure. A profile that lacks the data is a ValueError that says why.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from .base.optional import reading
from .base.signatures import REQUIRED, Options, takes
from .export.overview import collect_region_statistics as collect_region_statistics
from .export.overview import write_region_statistics_json as write_region_statistics_json

if TYPE_CHECKING:
    from .results.labels import Runs

# The order of each function's parameters is that of the pure-Python package.
_FILTERS = "ranks include exclude"
_DRAWING = "filepath show verbose cmap"
_DATA = "data_filepath data_format backend"
_DEFAULTS = {
    "profiling_data": REQUIRED,
    "show": False,
    "verbose": True,
    "cmap": "tab20",
    "data_format": "csv",
    "backend": "matplotlib",
    "return_fig": False,
    "log_scale": False,
    "min_duration": 0.0,
    "x_field": "num_ranks",
}
_takes = partial(takes, _DEFAULTS, "profiling_data")


def _functions() -> Any:
    with reading():
        from .export import plot_files
    return plot_files


@_takes(
    f"{_FILTERS} {_DRAWING} {_DATA} return_fig min_duration start_time end_time",
    "aggregate_calls collapse_depth",
    aggregate_calls=1,
)
def plot_gantt(options: Options) -> Any:
    """The timeline of each rank and thread."""
    return _functions().plot("gantt", options)


@_takes(
    f"{_FILTERS} {_DRAWING} {_DATA} return_fig * min_duration start_time end_time collapse_depth"
)
def plot_flame_chart(options: Options) -> Any:
    """The nested calls over time, of the first rank unless `ranks` names others."""
    return _functions().plot("flame_chart", options)


@_takes(f"{_FILTERS} {_DRAWING} {_DATA} return_fig")
def plot_flame_graph(options: Options) -> Any:
    """The call tree, with times summed over the ranks."""
    return _functions().plot("flame_graph", options)


@_takes(
    f"{_FILTERS} {_DRAWING} bins start_time end_time min_duration {_DATA} return_fig * top_n",
    cmap="magma",
    bins=200,
)
def plot_timeline_density(options: Options) -> Any:
    """Each region's share of the threads, over time."""
    return _functions().plot("density", options)


@_takes(
    f"{_FILTERS} labels metric metrics sort_by top_n combine_regions stack_children {_DRAWING}",
    f"log_scale {_DATA} return_fig",
    metric="total",
    stack_children=False,
)
def plot_durations(options: Options) -> Any:
    """A bar per region, and a plot for each of `metrics`. Returns the files, or the figures."""
    return _functions().plot("durations", options)


@_takes(f"{_FILTERS} {_DRAWING} log_scale {_DATA} return_fig * top_n")
def plot_duration_timeseries(options: Options) -> Any:
    """Each call's duration against its start."""
    return _functions().plot("timeseries", options)


@_takes(f"{_FILTERS} bins {_DRAWING} log_scale {_DATA} * return_fig top_n", bins=30)
def plot_duration_histogram(options: Options) -> Any:
    """The distribution of each region's calls."""
    return _functions().plot("histogram", options)


@_takes(f"metric {_FILTERS} {_DRAWING} log_scale {_DATA} * return_fig top_n", metric="total")
def plot_imbalance(options: Options) -> Any:
    """Each region's time on each rank, against the mean."""
    return _functions().plot("imbalance", options)


@_takes(
    f"{_FILTERS} {_DRAWING} {_DATA} return_fig exclusive * log_scale top_n",
    cmap="viridis",
    exclusive=False,
)
def plot_rank_heatmap(options: Options) -> Any:
    """The time by region and rank."""
    return _functions().plot("rank_heatmap", options)


@_takes(f"metric ranks {_DRAWING} log_scale {_DATA} return_fig", metric="bytes", cmap="viridis")
def plot_communication_matrix(options: Options) -> Any:
    """The "bytes" or "messages" that each rank sent to each other."""
    return _functions().plot("communication_matrix", options)


@_takes(f"metric {_FILTERS} labels {_DRAWING} log_scale {_DATA} * return_fig sort_by top_n")
def plot_counters(options: Options) -> Any:
    """One metric or count by region, or else each of the group's metrics."""
    return _functions().plot("counters", options)


@_takes(
    f"metric {_FILTERS} labels {_DRAWING} backend * return_fig log_scale data_filepath",
    "data_format",
    metric="ipc",
)
def plot_perf_events(options: Options) -> Any:
    """The same as plot_counters(), with instructions per cycle by default."""
    return _functions().plot("perf_events", options)


@_takes(
    f"* flops_metric bandwidth_metric peak_flops peak_bandwidth {_FILTERS} {_DRAWING} {_DATA}",
    "return_fig top_n",
)
def plot_roofline(options: Options) -> Any:
    """The peaks are GFLOP/s and GB/s of all ranks together. Returns the points, or the figure."""
    return _functions().plot("roofline", options)


@_takes(f"x_field {_FILTERS} {_DRAWING} {_DATA} return_fig * top_n")
def plot_speedup(options: Options) -> Any:
    """Strong scaling, by each region's slowest rank."""
    return _functions().plot("speedup", options)


@_takes(f"x_field {_FILTERS} {_DRAWING} {_DATA} return_fig * top_n")
def plot_scaling_efficiency(options: Options) -> Any:
    """The speedup over the ideal one."""
    return _functions().plot("scaling_efficiency", options)


@_takes(f"x_field {_FILTERS} {_DRAWING} {_DATA} return_fig * top_n")
def plot_weak_scaling(options: Options) -> Any:
    """Each run's time over that of the smallest."""
    return _functions().plot("weak_scaling", options)


@_takes(f"x_field {_FILTERS} work_per_rank {_DRAWING} {_DATA} return_fig * top_n")
def plot_weak_scaling_efficiency(options: Options) -> Any:
    """Each run's work per rank and second over that of the smallest."""
    return _functions().plot("weak_scaling_efficiency", options)


plot_flame = plot_flame_chart
plot_likwid = plot_counters


@_takes(f"* flops_metric bandwidth_metric {_FILTERS}")
def collect_roofline_points(options: Options) -> Any:
    """A dict for each run and region, over the chosen ranks."""
    return _functions().roofline_points(options)


def available_metrics(profiling_data: Runs) -> Any:
    """The names that plot_counters() takes for these runs."""
    return _functions().available_metrics(profiling_data)


available_likwid_metrics = available_perf_event_metrics = available_metrics
