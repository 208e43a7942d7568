"""How much longer whole programs take: under --sample, under --memory, and LAMMPS."""

import functools
import re
import statistics
import sys
import time
from pathlib import Path

import h5py

from support.harness import BUILD, mpirun

from .rig import PROFILE, PROGRAMS, Row, medians
from .turns import in_turns

# All runs have Scalene's numpy, one thread, and the same layout of their dictionaries.
PYTHON_ENV = {"PYTHONPATH": BUILD / "scalene", "OPENBLAS_NUM_THREADS": 1, "PYTHONHASHSEED": 1}
LAUNCH = ("scope-launch", "--pin", "none", "-o", PROFILE)
SCALENE = (sys.executable, "-m", "scalene", "run", "-o", "scalene.json")
LAMMPS_STEPS = 1000


def _loop_span(output):
    return map(float, re.search(r"^loop (\S+) (\S+)$", output, re.MULTILINE).groups())


def _row_in_turns(rig, name, rounds, commands, seconds, target, env=None):
    """The round with the median ratio. The two commands start first by turns."""
    pairs = []
    for number in range(rounds):
        order = slice(None, None, -1 if number % 2 else 1)
        pairs.append([seconds(run) for run in in_turns(rig, *commands[order], env=env)[order]])
    pairs.sort(key=lambda pair: pair[0] / pair[1])
    low, high = (ours / plain for ours, plain in (pairs[0], pairs[-1]))
    baseline = f"the same unprofiled, in turns; {rounds} ratios from {low:.3f} to {high:.3f}"
    return Row(name, "s", *pairs[rounds // 2], baseline, target)


def _python_rows(rig, script, option, scalene_option, name, target):
    plain = (sys.executable, PROGRAMS / script)
    ours = (*LAUNCH, option, *plain)

    def loop_seconds(runner):
        return runner.seconds(*_loop_span(runner.output))

    yield _row_in_turns(rig, name, 9, (ours, plain), loop_seconds, target, PYTHON_ENV)

    # Scalene's timer counts elapsed time, so it cannot take turns.
    def alone(*command):
        launched = time.monotonic()
        start, end = _loop_span(rig.run(*command, env=PYTHON_ENV))
        return end - start, time.monotonic() - launched

    commands = ours, (*SCALENE, scalene_option, PROGRAMS / script), plain
    rounds = [[alone(*command) for command in commands] for _ in range(5)]
    for part, what in enumerate(("its loop", "from start to end")):
        ours, scalene, plain = (
            statistics.median(times[part] for times in column)
            for column in zip(*rounds, strict=True)
        )
        baseline = f"scalene run {scalene_option}; unprofiled it takes {plain:.2f} s"
        yield Row(f"  {option} beside Scalene, {what}", "s", ours, scalene, baseline, 1)


def sampling(rig):
    name = "Python and numpy under --sample"
    yield from _python_rows(rig, "sampled.py", "--sample", "--cpu-only", name, 1.02)
    with h5py.File(rig.folder / PROFILE) as h5:
        assert len(h5["samples"]) > 0, "samples are missing"


def allocations(rig):
    name = "Allocation-heavy Python under --memory"
    yield from _python_rows(rig, "allocations.py", "--memory", "--memory", name, 1.15)
    with h5py.File(rig.folder / PROFILE) as h5:
        assert h5["memory"]["allocated_bytes"].sum() > 1e9, "allocations are missing"


def lammps(rig):
    stock = Path("/usr/share/lammps/examples/melt/in.melt")
    # The size of LAMMPS's own Lennard-Jones benchmark.
    large = re.sub(r"(?m)^region.*", "region box block 0 20 0 20 0 20", stock.read_text())
    (rig.folder / "in.melt").write_text(re.sub(r"(?m)^run.*", f"run {LAMMPS_STEPS}", large))

    def commands(deck):
        program = "lmp", "-log", "none", "-in", deck
        return (*mpirun(2), "scope-launch", "-o", PROFILE, *program), (*mpirun(2), *program)

    name = f"LAMMPS melt, 32,000 atoms, {LAMMPS_STEPS:,} steps"
    yield _row_in_turns(rig, name, 5, commands("in.melt"), lambda run: run.seconds(), 1.01)
    rig.take_profile(10 * LAMMPS_STEPS)
    times = medians(15, *(functools.partial(rig.seconds, *each) for each in commands(stock)))
    baseline = "the same 2 ranks unprofiled; each from the start of mpirun to its end"
    yield Row("LAMMPS melt as it comes", "s", *times, baseline, 1.01)
