"""The tools as plain functions, which need no SDK. An agent reads their docstrings.

Each returns plain JSON of a bounded size, or raises ToolError with one line.
"""

from __future__ import annotations

import functools
import inspect
import math
import os
import tempfile
from collections.abc import Callable
from contextlib import suppress
from typing import Any, ParamSpec

from .. import benchmark
from ..analysis import compare
from ..base.filters import as_tuple
from ..benchmark.launching import Outcome, program_words, run_profiled
from ..cli.common import MISTAKES, explain, files_read, open_runs, unforeseen
from ..cli.watch import choose_run, ended_document
from ..export.functions import write_profile
from ..export.plot_files import plot_files
from ..format.journals import profile_name
from ..model.job import Observer
from ..render.plotting.kinds import KINDS, PRESETS
from ..results.files import load
from ..results.profile import ProfilingResults, names_html, names_json
from . import documents
from .bounds import bounded, one_line

Arguments = ParamSpec("Arguments")


class ToolError(Exception):
    """Its message is one line, for the agent."""


def _tool(function: Callable[Arguments, dict[str, Any]]) -> Callable[Arguments, dict[str, Any]]:
    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> dict[str, Any]:
        try:
            return bounded(function(*arguments, **keywords))
        except MISTAKES as error:
            raise ToolError(one_line(explain(error))) from None
        except Exception as error:
            given = inspect.signature(function).bind_partial(*arguments, **keywords).arguments
            files = files_read(given)
            cause = unforeseen(error, files) if files else f"{type(error).__name__}: {error}"
            raise ToolError(one_line(cause)) from error

    return call


def _path(path: str) -> str:
    """No shell has expanded it."""
    return os.path.expanduser(path)


@_tool
def inspect_profile(
    file_path: str,
    include: list[str] | None = None,
    exclude: list[str] | None = None,
    ranks: list[int] | None = None,
    sort: str = "total",
    top_n: int | None = 20,
    full_metadata: bool = False,
) -> dict[str, Any]:
    """A profile's table of regions, with what else was measured of them, and its metadata.

    include and exclude are regular expressions, matched at the start of a region's name. sort is
    total, exclusive, calls, avg, min, max, first, last, std, p50, p95, p99, imbalance, name or
    start. total and exclusive are sums over ranks; imbalance is the percentage by which the slowest
    rank exceeds the mean. top_n is the most regions, and full_metadata adds the environment. A job
    that was killed or still runs is read from its journals.
    """
    run = documents.run_of(load(_path(file_path)), top_n, include, exclude, ranks, sort=sort)
    return documents.inspection(run, full_metadata)


@_tool
def profile_findings(
    file_path: str,
    include: list[str] | None = None,
    exclude: list[str] | None = None,
    ranks: list[int] | None = None,
    top_n: int | None = 10,
) -> dict[str, Any]:
    """What slowed a run down, the costliest first: the cause, its seconds, and the next step.

    Also the parallel efficiencies, and the top_n hottest lines and memory users if the run
    recorded samples or memory. The filters are those of inspect_profile.
    """
    run = documents.run_of(load(_path(file_path)), top_n, include, exclude, ranks)
    return documents.findings(run)


@_tool
def compare_profiles(
    baseline_path: str,
    candidate_path: str,
    include: list[str] | None = None,
    exclude: list[str] | None = None,
    ranks: list[int] | None = None,
    metric: str = "total",
    threshold_pct: float = 5.0,
    top_n: int | None = 20,
) -> dict[str, Any]:
    """Compares two profiles region by region, and lists what changed in their environment.

    A path may be a glob pattern for repeated runs; only then is noise told from change. metric is
    total, exclusive, avg, min, max, p50, p95, p99, imbalance, calls, rank_mean, rank_max, or the
    name of a counter. regressions and improvements are the changes beyond threshold_pct. The
    filters and top_n are those of inspect_profile.
    """
    if not 0 <= threshold_pct < math.inf:
        raise ValueError(f"threshold_pct must be a number from 0, not {threshold_pct}")
    old, new = (open_runs([_path(path)]) for path in (baseline_path, candidate_path))
    size = max(run.num_ranks for run in old + new)
    given = documents.options_of(size, top_n, include, exclude, ranks)
    comparison = compare(
        old, new, metric, include=given.include, exclude=given.exclude, ranks=given.ranks
    )
    wall = comparison.wall_time
    sides = {
        "baseline": documents.side(old, wall.baseline),
        "candidate": documents.side(new, wall.candidate),
    }
    return sides | documents.differences(comparison, threshold_pct, given.top)


def _output(path: str | None, command: list[str]) -> str:
    if not path:
        return os.path.join(tempfile.mkdtemp(prefix="scope-profiler-"), "profile.h5")
    path = os.path.abspath(_path(path))
    if not (path.lower().endswith((".h5", ".hdf5")) or names_json(path) or names_html(path)):
        raise ValueError(f"output_path must end in .h5, .json, .json.gz or .html, unlike {path}")
    if os.path.isfile(path) and os.path.realpath(path) in map(os.path.realpath, command):
        raise ValueError(f"output_path would replace {path}, which the program is given")
    os.makedirs(os.path.dirname(path), exist_ok=True)
    return path


def _convert(results: ProfilingResults, path: str) -> None:
    try:
        write_profile(results, path)
    except MISTAKES as error:
        raise ValueError(f"{explain(error)} (the profile is {results.file_path})") from None


def _ending(outcome: Outcome) -> dict[str, Any]:
    return {
        "timed_out": outcome.timed_out_after is not None,
        "exit_status": outcome.status,
        "stdout_tail": outcome.stdout,
        "stderr_tail": outcome.stderr,
    }


@_tool
def run_profile(
    script_path: str,
    script_args: list[str] | None = None,
    only_user_code: bool = True,
    buffer_limit: int = 1024,
    output_path: str | None = None,
    timeout_seconds: float = 300.0,
    top_n: int | None = 20,
    num_ranks: int = 1,
    launcher: list[str] | None = None,
    launch_options: list[str] | None = None,
) -> dict[str, Any]:
    """Runs a Python script or any program under the profiler; returns its regions and findings.

    No shell is used. Marked regions and MPI calls are recorded. For unmarked code, give
    launch_options, which go to scope-launch: ["--sample"] for the hottest lines, ["--recursive"]
    for each Python function, ["--group", "FLOPS_DP"] for counters.
    only_user_code=false traces each Python function, those of libraries too. num_ranks above 1
    starts the ranks by `mpirun -n N`, or by a launcher such as ["srun", "--mpi=pmix"], which also
    gets `-n N`. For another Python, give it as script_path, and the script in script_args.
    After timeout_seconds all its processes are ended, and the partial profile is returned with
    timed_out. The profile stays at file_path, which is output_path if that is given. top_n is the
    most regions and lines. buffer_limit has no effect.
    """
    if not 0 < timeout_seconds < math.inf or num_ranks < 1:
        raise ValueError("timeout_seconds and num_ranks must be above 0")
    documents.count(top_n)
    command = [*program_words(_path(script_path)), *(script_args or ())]
    output = _output(output_path, command)
    is_converted = names_json(output) or names_html(output)
    outcome, results = run_profiled(
        command,
        _output(None, command) if is_converted else output,
        timeout_seconds,
        ranks=num_ranks,
        launcher=launcher or (),
        options=[*(launch_options or ()), *([] if only_user_code else ["--trace-all"])],
    )
    if results is None:
        with suppress(OSError):
            if not output_path:
                os.rmdir(os.path.dirname(output))
        raise ValueError(f"{script_path} left no profile; it {outcome.failure or outcome.remark}")
    if is_converted:
        _convert(results, output)
    file_path = output if names_json(output) else str(results.file_path)
    if outcome.failure and outcome.timed_out_after is None:
        raise ValueError(f"{script_path} {outcome.failure} (its profile is {file_path})")
    run = documents.run_of(results, top_n)
    document = documents.findings(run) | documents.inspection(run, False)
    return _ending(outcome) | document | {"file_path": file_path}


@_tool
def job_status(
    path: str = ".", stall_seconds: float = 5.0, top_n: int | None = 20
) -> dict[str, Any]:
    """Where the ranks of a running job are now, without disturbing it.

    path is the profile that the job will write, or a folder for its newest job. Like ranks form a
    group. A group is stalled if it entered and left no region for stall_seconds, and stands_out if
    the others seem to wait for it. ranks has the details of each group's first two.
    """
    if not 0 < stall_seconds < math.inf:
        raise ValueError("stall_seconds must be above 0")
    profile = profile_name(_path(path))
    if run := choose_run(profile, None):
        view = Observer(stall_seconds).look(run)
        if run.exists():
            return documents.job(view, documents.count(top_n))
    return ended_document(run.profile if run else profile)


@_tool
def run_benchmark(config_path: str, label: str = "candidate") -> dict[str, Any]:
    """Times repeated runs from a TOML file, and runs its correctness command.

    The file's [benchmark] table has script (Python) or command (a list of words), and may have
    name, args, ranks, runs, warmups, timeout_seconds, threshold_pct and correctness_command. Use
    one label before a change and another after it; give both manifest_path to compare_benchmarks.
    """
    return benchmark.run_benchmark(benchmark.load_config(_path(config_path)), label)


@_tool
def compare_benchmarks(baseline_path: str, candidate_path: str) -> dict[str, Any]:
    """From two manifests of run_benchmark, the decision on a change, with its reason.

    It is keep if the candidate is correct, and faster beyond both the threshold and the noise;
    else reject.
    """
    return benchmark.compare_benchmarks(_path(baseline_path), _path(candidate_path))


@_tool
def plot_profile(
    file_paths: list[str] | str,
    plot_type: str = "gantt",
    output_dir: str | None = None,
    include: list[str] | None = None,
    exclude: list[str] | None = None,
    ranks: list[int] | None = None,
    backend: str = "matplotlib",
    x_field: str | None = None,
) -> dict[str, Any]:
    """Draws profiles, and returns the paths of the files: PNG, or HTML with the backend plotly.

    plot_type is gantt, flame_chart, flame_graph, durations, timeseries, histogram, imbalance,
    rank_heatmap, communication_matrix, counters or roofline; or, for several profiles, speedup,
    scaling_efficiency or weak_scaling, against x_field (default: num_ranks). The files go to
    output_dir, or to a new temporary folder. The filters are those of inspect_profile.
    """
    files = list(map(_path, as_tuple(file_paths)))
    kind = "flame_chart" if plot_type == "flame" else plot_type
    if kind not in KINDS and kind not in PRESETS:
        raise ValueError(f"no plot_type {plot_type!r}; there are: {', '.join([*KINDS, *PRESETS])}")
    if not files:
        raise ValueError("file_paths is empty")
    runs = open_runs(files)
    given = documents.options_of(max(run.num_ranks for run in runs), None, include, exclude, ranks)
    filters = {"include": given.include, "exclude": given.exclude, "ranks": given.ranks}
    folder = _path(output_dir) if output_dir else tempfile.mkdtemp(prefix="scope-profiler-")
    paths = plot_files(kind, runs, os.path.abspath(folder), backend, x_field=x_field, **filters)
    return {"plot_type": plot_type, "backend": backend, "paths": paths}
