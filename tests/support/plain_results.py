"""All that results say, as plain data. As a program it reads files with either package."""

import json
import sys

_KINDS = (
    "total average min max std first last p50 p95 p99 inclusive exclusive gpu_total gpu_average"
)
_BOTH = "num_calls tags has_timing has_source source_file source_lineno source_text has_gpu_timing "
_BOTH += "first_start_time last_end_time durations exclusive_durations "
_BOTH += " ".join(f"{kind}_duration" for kind in _KINDS.split())
_POOLED = "ranks rank_imbalance rank_imbalance_pct num_calls_per_rank total_durations max_durations"
_ONE_RANK = "start_times end_times start_times_ns end_times_ns durations_ns gpu_durations "
_ONE_RANK += "thread_ids task_ids threads await_times total_await_duration"
_THREAD = "index name ident native_id daemon alive start_time end_time wall_time cpu_time"
_TASK = (
    "index kind name coro_name thread_index steps running_time awaiting_time created_time done_time"
)
_RUN = (
    "label display_label num_ranks num_nodes run_start_time finalize_time total_time time_origin "
)
_RUN += "minimum_start_time maximum_end_time time_span startup_time has_likwid has_perf_events"
_CALL = "call_id name call_index start end duration exclusive_duration depth parent call_path lane"


def _members(thing, names):
    values = {name: getattr(thing, name) for name in names.split()}
    return {name: value() if callable(value) else value for name, value in values.items()}


def _call_stack(results, rank):
    try:
        return [{key: call[key] for key in _CALL.split()} for call in results.call_stack(rank)]
    except ValueError as error:
        return type(error).__name__


def numbers_of(results):
    regions = {
        region.name: _members(region, f"{_BOTH} {_POOLED}")
        | {f"rank {rank}": _members(region[rank], f"{_BOTH} {_ONE_RANK}") for rank in region.ranks}
        for region in results
    }
    numbers = {
        "run": _members(results, _RUN),
        "regions": regions,
        "metadata": results.metadata,
        "events": {region.name: results.events(include=f"{region.name}$") for region in results},
        "stacks": [_call_stack(results, rank) for rank in range(results.num_ranks)],
        "likwid": results.likwid_to_dataframe().to_dict("records") if results.has_likwid else [],
        "threads": {
            rank: [_members(t, _THREAD) for t in own] for rank, own in results.threads.items()
        },
        "tasks": {rank: [_members(t, _TASK) for t in own] for rank, own in results.tasks.items()},
        "thread_summary": results.thread_summary(),
        "lines": results.line_profile,
        "perf": {
            rank: {name: _members(totals, "calls values") for name, totals in own.items()}
            for rank, own in results.get_perf_events().items()
        },
    }
    return json.loads(json.dumps(numbers, default=lambda array: array.tolist()))


if __name__ == "__main__":
    del sys.path[0]  # profile.py there would hide the standard library's
    import scope_profiler

    print(json.dumps({file: numbers_of(scope_profiler.load(file)) for file in sys.argv[1:]}))
