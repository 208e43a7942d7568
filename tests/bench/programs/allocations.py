"""Allocation-heavy Python: little but making and dropping objects. Prints its start and end."""

import json
import time


class Node:
    def __init__(self, key, children):
        self.key, self.children = key, children


def tree(depth):
    return Node(str(depth), [tree(depth - 1), tree(depth - 1)] if depth else [])


def work():
    records = [{"id": i, "name": f"item {i}", "values": [i * 0.5] * 8} for i in range(20_000)]
    words = json.dumps(records).split()
    index = {word.upper(): (word, len(word)) for word in words}
    buffers = [bytes(100 + i % 4000) for i in range(10_000)]
    return len(json.loads(json.dumps(records))) + len(index) + len(buffers) + len(tree(13).children)


start = time.monotonic()
for _ in range(12):
    work()
print("loop", start, time.monotonic())
