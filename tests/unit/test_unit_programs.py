"""Runs the cmocka programs: tests/unit/<area>/test_x.c is built as tests/unit/<area>/test_x."""

import pytest

from support.harness import BUILD, SOURCE, run

PROGRAMS = sorted(path.relative_to(SOURCE) for path in SOURCE.glob("tests/unit/*/test_*.c"))


@pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_unit_program(source):
    result = run(BUILD / source.with_suffix(""), env={"SP_TEST_SOURCE": SOURCE})
    assert "PASSED" in result.stderr
