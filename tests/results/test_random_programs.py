"""Seeded random programs, through journal, writer and reader, beside a model of plain stacks."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from support.harness import mpirun, run
from support.profile import ROOT

NAMES = ["a", "b", "a/b", "two words", "温度", "</b>"]
RANKS = 3


def random_lane(chance, outside):
    """Returns its steps, the paths of its calls, and those left open."""
    steps, started, stack = [], [], []
    for _ in range(chance.randrange(1, 300)):
        name, draw = chance.choice(NAMES), chance.random()
        if draw < 0.01:
            count = chance.randrange(1, 9000)  # a window holds about 8,000
            steps.append(f"calls:{count}:{name}")
            started += [(*outside, *stack, name)] * count
        elif draw < 0.5 or not stack:
            stack.append(name)
            steps.append(f"+{name}")
            started.append((*outside, *stack))
        else:
            steps.append(f"-{stack.pop()}")
    return steps, started, [(*outside, *stack[: depth + 1]) for depth in range(len(stack))]


class Model:
    """One rank: its threads run one after the other, and then its main thread."""

    def __init__(self, chance, rank, is_killed):
        self.calls, self.open = Counter(), Counter()
        before = []
        for thread in range(chance.randrange(3)):
            steps, started, _ = random_lane(chance, ())
            Path(f"steps-{rank}-{thread}").write_text("\n".join(steps) + "\n")
            before.append(f"threads:1:file:steps-{rank}-{thread}")
            self.calls.update(started)
        steps, started, still_open = random_lane(chance, (ROOT,))
        Path(f"steps-{rank}").write_text("\n".join(before + steps) + "\n")
        self.calls.update([(ROOT,), *started])
        if is_killed:
            self.open.update([(ROOT,), *still_open])
            self.calls -= self.open


def paths_of(results, rank):
    calls = Counter()
    for region in results:
        for path in region[rank].call_paths if rank in region.ranks else ():
            calls[tuple(path.names)] += path.num_calls
    return +calls


@pytest.mark.parametrize(
    ("seed", "is_killed", "options"),
    [
        (1, False, []),
        (2, False, ["--compress"]),
        (3, False, ["--aggregation-mode"]),
        (4, True, []),
        (5, True, ["--compress", "--clock", "monotonic"]),
    ],
)
def test_the_reader_gives_what_the_model_says(sp, play_mpi, seed, is_killed, options):
    chance = random.Random(seed)
    models = [Model(chance, rank, is_killed) for rank in range(RANKS)]
    script = ["mpi:init", *(f"@{rank}:file:steps-{rank}" for rank in range(RANKS)), "mpi:barrier"]
    launch = ["scope-launch", "-q", "-o", "p.h5", "--no-mpi-calls", *options, play_mpi]
    run(*mpirun(RANKS), *launch, *script, "kill:9" if is_killed else "mpi:finalize", status=None)
    results = sp.load("p.h5")
    sp.write_profile(results, "p.json")
    assert json.loads(Path("p.json").read_text())["tables"]["stats"]["rows"]
    for results in sp.load("p.h5"), sp.load("p.json"):
        for rank, model in enumerate(models):
            assert paths_of(results, rank) == model.calls
            check_regions(results, rank, model)


def check_regions(results, rank, model):
    for name in NAMES:
        calls = sum(count for path, count in model.calls.items() if path[-1] == name)
        still_open = sum(path[-1] == name for path in model.open)
        if not calls + still_open:
            assert name not in results or rank not in results[name].ranks
            continue
        region = results[name][rank]
        assert (region.num_calls, region.open_calls) == (calls, still_open)
        if results.has_event_data and calls:
            assert len(region.durations_ns) == calls
            assert region.max_duration == pytest.approx(region.durations.max(), abs=2e-9)
            of_open_calls = region.exclusive_duration - region.exclusive_durations.sum()
            assert of_open_calls >= -1e-8 * calls and (still_open or of_open_calls <= 1e-8 * calls)
