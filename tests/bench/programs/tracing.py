"""Prints the nanoseconds that each tool adds to a call of an empty function."""

import contextlib
import cProfile
import statistics
import time

import viztracer
import yappi

import scope_profiler as sp

CALLS, ROUNDS = 10_000, 201


def empty():
    pass


def loop():
    start = time.thread_time_ns()
    for _ in range(CALLS):
        empty()
    return (time.thread_time_ns() - start) / CALLS


@contextlib.contextmanager
def under_viztracer():
    tracer = viztracer.VizTracer(tracer_entries=CALLS + 100, verbose=0, register_global=False)
    tracer.start()
    yield
    tracer.stop()


TOOLS = {
    "plain": contextlib.nullcontext,
    "ours": sp.tracing,
    "cProfile": cProfile.Profile,
    "VizTracer": under_viztracer,
    "yappi": yappi.run,
}


def trial(tool):
    with tool():
        return loop()


yappi.set_clock_type("wall")  # its default, CPU time, takes a system call
with sp.session(file_path="profile.h5", verbose=False):
    samples = [[trial(tool) for tool in TOOLS.values()] for _ in range(1 + ROUNDS)]
costs = dict(zip(TOOLS, map(statistics.median, zip(*samples[1:], strict=True)), strict=True))
for name, cost in costs.items():
    print(name, cost - costs["plain"])
print("events", (1 + ROUNDS) * CALLS)
