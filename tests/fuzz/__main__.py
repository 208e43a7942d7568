"""Runs each fuzzer for a time. The inputs that it finds are kept for the next run."""

import argparse
import re
import sys
from pathlib import Path

from .targets import TARGETS, Fuzzers


def main():
    parser = argparse.ArgumentParser(prog="make fuzz", description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("targets", nargs="*", help=f"any of: {' '.join(TARGETS)}")
    args = parser.parse_args()
    for name in set(args.targets) - set(TARGETS):
        parser.error(f"no target {name}; there are: {' '.join(TARGETS)}")
    fuzzers = Fuzzers(args.build.resolve())
    status = 0
    for name in args.targets or TARGETS:
        inputs = fuzzers.folder / f"{name}.inputs"
        limit = f"-max_total_time={args.seconds}"
        done = fuzzers.run(name, inputs, limit, timeout=args.seconds + 300)
        if done.returncode:
            print(*done.stderr.splitlines()[-60:], sep="\n")
            status = 1
        else:
            print(f"{name}: no fault;", re.search("Done (.*)", done.stderr)[1], flush=True)
    return status


sys.exit(main())
