"""A Python loop and numpy calls. Prints when they began and ended."""

import time

import numpy as np


def step(values, depth=20):
    if depth:
        return step(values, depth - 1)
    return sum(number * number for number in range(300_000)) + np.sort(values)[0]


values = np.random.default_rng(1).random(100_000)
start = time.monotonic()
for _ in range(100):
    step(values)
print("loop", start, time.monotonic())
