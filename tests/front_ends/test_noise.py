"""`diff`, `check` and `benchmark compare` give one verdict on the same runs."""

import json
import random
import statistics
from pathlib import Path

import pytest

from support.commands import command
from support.constructed import Job


def side(name, milliseconds):
    """Writes the profiles of some runs of one region, and their benchmark's manifest."""
    for number, each in enumerate(milliseconds):
        job = Job(1)
        job.work("solve", each)
        job.write(f"{name}{number}.h5")
    seconds = [each / 1e3 for each in milliseconds]
    stats = {key: getattr(statistics, key)(seconds) for key in ("mean", "median", "stdev")}
    manifest = {
        "label": name,
        "config": {"threshold_pct": 0},
        "correctness": {"passed": True},
        "total_time_seconds": stats | {"count": len(seconds)},
    }
    Path(f"{name}.json").write_text(json.dumps(manifest))


def assert_that_all_say(verdict, before, after):
    side("a", before)
    side("b", after)
    diff = command("diff", "a?.h5", "b?.h5", "-i", "solve", "--json").json
    (solve,) = diff["changes"]
    verdict = verdict or solve["status"]
    assert solve["status"] == diff["wall_time"]["status"] == verdict
    command("check", "a?.h5", "b?.h5", "--max-regression", "0", status=int(verdict == "worse"))
    status = int(verdict != "better")
    benchmark = command("benchmark", "compare", "a.json", "b.json", "--json", status=status).json
    assert benchmark["status"] == verdict
    assert benchmark["noise_seconds"] == pytest.approx(solve["noise"])


@pytest.mark.parametrize(
    ("after", "verdict"),
    [
        ([90, 100, 110], "same"),
        ([70, 80, 90], "noise"),  # 2.4 standard errors, which three runs reach by chance
        ([110, 120, 130], "noise"),
        ([65, 75, 85], "better"),
        ([115, 125, 135], "worse"),
    ],
)
def test_at_the_edge_of_the_band(after, verdict):
    assert_that_all_say(verdict, [90, 100, 110], after)


@pytest.mark.parametrize("seed", range(8))
def test_on_random_runs(seed):
    dice = random.Random(seed)
    before, after = (
        [round(dice.gauss(mean, 30)) for _ in range(dice.randint(2, 6))]
        for mean in (1000, dice.uniform(880, 1120))
    )
    assert_that_all_say(None, before, after)
