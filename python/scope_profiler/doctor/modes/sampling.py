"""Whether samples are taken, with their call stacks."""

from __future__ import annotations

from ..bench import PYTHON, Bench, Verdict

_BUSY_PROGRAM = "import time\nwhile time.process_time() < 0.1: pass"


def check(bench: Bench) -> Verdict:
    bench.need("unwind.so", "call stacks", "build it again with --with-stacks")
    trial = bench.launch("--sample=250", *PYTHON, _BUSY_PROGRAM)
    remedy = "load the libunwind and libdw of this build"
    if trial.status != 0 or not trial.file.exists():
        return Verdict("limited", trial.cause, remedy)
    results = trial.read()
    if not results.samples or results.notes:
        return Verdict("limited", "; ".join(results.notes) or "no sample was taken", remedy)
    return Verdict("ok", f"{results.samples.count} samples were taken in 0.1 CPU seconds")
