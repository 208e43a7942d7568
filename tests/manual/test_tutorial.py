"""Follows the tutorial with the real LAMMPS, and checks that its story is true.

Wall times depend on the machine's load, so the story is checked on sampled CPU time.
"""

import itertools
import re
from pathlib import Path

import pytest

from support import manual
from support.harness import SOURCE, run

FORCES = "PairLJCut::compute"


def headings(output):
    """The line above the rule of each table, without its spacing."""
    pairs = itertools.pairwise(output.splitlines())
    return {" ".join(line.split()) for line, below in pairs if re.fullmatch("─+", below)}


def seconds_in_forces(results):
    """On each rank."""
    (spot,) = (it for it in results.samples.functions() if FORCES in it.frame.function)
    return spot.rank_times[0], spot.rank_times[1]


@pytest.mark.timing
def test_the_tutorial_finds_the_imbalance_and_removes_it(sp):
    Path("examples").symlink_to(SOURCE / "examples")
    crowded = {"OMPI_MCA_rmaps_base_oversubscribe": 1, "OMPI_MCA_mpi_yield_when_idle": 1}
    for block in manual.blocks():
        if block.page == manual.TUTORIAL:
            done = run("bash", "-ec", "\n".join(block.commands), env=crowded, timeout=300)
            assert headings(block.text) <= headings(done.stdout), f"{block} shows older output"

    loaded, light = seconds_in_forces(sp.load("before.h5"))
    assert loaded > 2 * light
    balanced = seconds_in_forces(sp.load("after.h5"))
    assert max(balanced) / min(balanced) < loaded / light / 1.5
    assert FORCES in Path("before.html").read_text()
