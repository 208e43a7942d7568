"""A short seeded run of each fuzzer. `make fuzz` makes the long ones."""

import pytest

from fuzz.targets import TARGETS, Fuzzers
from support.harness import BUILD


@pytest.fixture(scope="module")
def fuzzers():
    return Fuzzers(BUILD)


@pytest.mark.parametrize("name", TARGETS)
def test_no_input_breaks_the_parser(fuzzers, tmp_path, name):
    done = fuzzers.run(name, tmp_path, "-seed=1", "-runs=1000", timeout=120)
    assert done.returncode == 0 and "Done 1000 runs" in done.stderr, done.stderr[-4000:]
