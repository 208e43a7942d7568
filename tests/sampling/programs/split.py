"""Spends 70% of its CPU time in a Python loop, and 30% in one numpy call."""

import time

import numpy as np

import scope_profiler as sp

values = np.random.default_rng(1).random(200_000)


def loop():
    total = 0
    for number in range(200_000):  # loop
        total += number * number  # body


# Each has long turns, or the share of samples that falls on it would be a matter of chance.
with sp.region("work"):
    start = time.thread_time()
    while (spent := time.thread_time() - start) < 3:
        if spent % 1 >= 0.7:
            np.sort(values)  # numpy
        else:
            loop()
