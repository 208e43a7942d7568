"""Prints the nanoseconds of the forms that the pure-Python package has too. Runs on either."""

import statistics
import timeit

import scope_profiler as sp

PASSES, ROUNDS = 50_000, 9


@sp.profile
def decorated():
    pass


def bare():
    pass


def cost(line, without):
    timers = [timeit.Timer(text, globals=globals()) for text in (line, without)]
    added = [timers[0].timeit(PASSES) - timers[1].timeit(PASSES) for _ in range(1 + ROUNDS)]
    return statistics.median(added[1:]) / PASSES * 1e9


with sp.session(file_path="profile.h5", verbose=False):
    kept = sp.region("kept")
    print("named", cost('with sp.region("x"): pass', "pass"))
    print("kept", cost("with kept: pass", "pass"))
    print("decorated", cost("decorated()", "bare()"))
