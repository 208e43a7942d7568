"""Spends 70% of its CPU time in a Python loop, and 30% in one numpy call."""

import time

import numpy as np

import scope_profiler as sp

values = np.random.default_rng(1).random(200_000)
spent = [0.0, 0.0]


def loop():
    total = 0
    for number in range(200_000):  # loop
        total += number * number  # body


with sp.region("work"):
    while sum(spent) < 3:
        start = time.thread_time()
        is_numpy = spent[1] < 0.3 * sum(spent)
        if is_numpy:
            np.sort(values)  # numpy
        else:
            loop()
        spent[is_numpy] += time.thread_time() - start
