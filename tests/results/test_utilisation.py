"""The CPU utilisation that is shown is one that a rank can have."""

import csv
from itertools import product
from pathlib import Path

from pytest import approx

from support.commands import command
from support.harness import PYTHON, mpirun, run

NAME = "CPU utilisation [%]"
PROGRAM = """
import time
import scope_profiler as sp

with sp.region("busy"):
    end = time.process_time() + 0.02
    while time.process_time() < end:
        pass
with sp.region("short"):
    pass
"""


def test_it_is_the_mean_of_the_ranks_and_left_out_for_very_short_calls(sp):
    launch = ["scope-launch", "-g", "OS", "-o", "p.h5", PYTHON, "-c", PROGRAM]
    summary = run(*mpirun(2), *launch).stderr.splitlines()
    results = sp.read_h5("p.h5")
    busy = results["busy"]
    mean = 100 * busy.metrics["CPU time [s]"] / busy.total_duration
    assert busy.metrics[NAME] == approx(mean)
    (row,) = (line.split() for line in summary if line.startswith("    busy "))
    assert float(row[-3]) == approx(mean, rel=0.01)

    (group,) = command("inspect", "p.h5", "--json").json["counter_groups"]
    shown = {region["name"]: region["metrics"] for region in group["regions"]}
    assert shown["busy"][NAME] == approx(mean)
    # On a loaded machine, a rank can lose its CPU inside the short call.
    limit = 4 * 2 * results.metadata["event_cost_ns"] / 1e9
    assert (NAME in shown["short"]) == (results["short"].total_duration >= limit)
    assert "CPU time [s]" in shown["short"]

    command("export", "csv", "p.h5", "--tables", "metrics", "-o", "tables")
    (table,) = Path("tables").glob("*.csv")
    with table.open() as file:
        rows = [row for row in csv.DictReader(file) if row["region"] in ("busy", "short")]
    for name, rank in product(("busy", "short"), (0, 1)):
        part = results[name][rank]
        own = (row for row in rows if (row["region"], int(row["rank"])) == (name, rank))
        assert {row["metric"]: float(row["value"]) for row in own} == approx(part.metrics)
        assert part.call_paths[0].metrics == part.metrics
        assert (NAME in part.metrics) == (part.total_duration >= limit / 2)
