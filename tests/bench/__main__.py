"""Prints each measure of measures.py beside its baseline and target."""

import argparse
import os
import tempfile
from pathlib import Path

from .measures import MEASURES
from .rig import Rig

LAYOUT = "{:<46} {:>11} {:>11} {:>6}  {:<24} {}"


def main():
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--bindir", type=Path, required=True)
    parser.add_argument("--libdir", type=Path, required=True)
    parser.add_argument("measures", nargs="*", help=f"any of: {' '.join(MEASURES)}")
    args = parser.parse_args()
    for name in set(args.measures) - set(MEASURES):
        parser.error(f"no measure {name}; there are: {' '.join(MEASURES)}")

    # Here and not in /tmp, which may be memory: journals belong on a real disk.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=".") as folder:
        rig = Rig(args.bindir, args.libdir, Path(folder).resolve())
        print(f"{rig.describe()}; load {os.getloadavg()[0]:.1f}; medians, timeline on\n")
        print(LAYOUT.format("Measure", "Ours", "Baseline", "Ratio", "Target", "").rstrip())
        baselines = []
        for name in args.measures or MEASURES:
            for row in MEASURES[name](rig):
                print(LAYOUT.format(*row.cells()), flush=True)
                baselines.append(f"  {row.name}: {row.baseline_name}")
        print("\nBaselines", *baselines, sep="\n")


main()
