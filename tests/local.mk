# Unit tests are cmocka programs, which tests/unit/test_unit_programs.py runs.

if HAVE_CMOCKA
include tests/unit/runtime/local.mk
include tests/unit/placement/local.mk
include tests/unit/counters/local.mk
include tests/unit/writer/local.mk
endif
include tests/bench/local.mk
