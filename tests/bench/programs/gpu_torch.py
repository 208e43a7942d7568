"""For a real GPU. Prints our times and cost beside those of torch.cuda.Event, as `name value`."""

import time

import torch

import scope_profiler as sp

ROUNDS, EMPTY_CALLS = 20, 20_000


def event():
    recorded = torch.cuda.Event(enable_timing=True)
    recorded.record()
    return recorded


def milliseconds(pairs):
    torch.cuda.synchronize()
    return sum(start.elapsed_time(end) for start, end in pairs)


def multiply(name, matrix):
    """Their events enclose ours."""
    pairs = []
    for _ in range(ROUNDS):
        start = event()
        with sp.region(name):
            for _ in range(4):
                matrix @ matrix
        pairs.append((start, event()))
    print(f"torch_{name}_ms", milliseconds(pairs))


def cost(name, function):
    """Each includes finding out the times."""
    start = time.perf_counter()
    function()
    print(f"{name}_us", (time.perf_counter() - start) / EMPTY_CALLS * 1e6)


def empty_regions():
    for _ in range(EMPTY_CALLS):
        with sp.region("empty"):
            pass
    torch.cuda.synchronize()


matrix = torch.rand(4096, 4096, device="cuda")
matrix @ matrix
with sp.session(output=None, use_gpu_timing=True, verbose=False, return_results=True) as run:
    multiply("default", matrix)
    with torch.cuda.stream(torch.cuda.Stream()):
        multiply("side", matrix)
    cost("ours", empty_regions)
    cost("torch", lambda: milliseconds([(event(), event()) for _ in range(EMPTY_CALLS)]))
assert run.results["empty"].num_gpu_calls == EMPTY_CALLS
for name in ("default", "side"):
    print(f"ours_{name}_ms", run.results[name].gpu_total_duration * 1e3)
