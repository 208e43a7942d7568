"""Prints the nanoseconds that one pass of each Python form takes, less those of the bare loop."""

import statistics
import timeit
import types

import scope_profiler as sp

PASSES, ROUNDS = 100_000, 21


class Empty:
    def __enter__(self):
        return self

    def __exit__(self, kind, value, traceback):
        pass


def empty_region(name):
    return EMPTY


@sp.profile
def decorated():
    pass


def function_with():
    with sp.region("x"):
        pass


EMPTY = Empty()
empty = types.ModuleType("empty")
empty.region = empty_region
ProfileManager = sp.ProfileManager

BASELINES = {"loop": "pass", "empty": 'with empty.region("x"): pass'}
RECORDED = {
    "region": 'with sp.region("x"): pass',
    "manager": 'with ProfileManager.profile_region("x"): pass',
    "decorated": "decorated()",
    "function_with": "function_with()",
}

DISABLED = {
    "loop": BASELINES["loop"],
    "disabled": RECORDED["region"],
    "disabled_empty": BASELINES["empty"],
}


def report(lines):
    timers = [timeit.Timer(line, globals=globals()) for line in lines.values()]
    samples = [[timer.timeit(PASSES) for timer in timers] for _ in range(1 + ROUNDS)]
    seconds = dict(zip(lines, map(statistics.median, zip(*samples[1:], strict=True)), strict=True))
    for name in lines:
        print(name, (seconds[name] - seconds["loop"]) / PASSES * 1e9)


with sp.session(deactivate_profiling=True):
    report(DISABLED)
with sp.session(file_path="profile.h5", verbose=False):
    sp.register_opt_in_tag("library")
    sp.region("y", tags=["library"])
    report(BASELINES | RECORDED | {"left_out": 'with sp.region("y"): pass'})
print("events", len(RECORDED) * (1 + ROUNDS) * PASSES)
