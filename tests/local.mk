# Unit tests are cmocka programs, which tests/unit/test_unit_programs.py runs.

EXTRA_DIST += tests/conftest.py tests/run.sh tests/fresh-debian.sh \
	tests/bench tests/formats tests/python tests/support tests/system tests/unit/test_unit_programs.py

if HAVE_CMOCKA
include tests/unit/runtime/local.mk
include tests/unit/placement/local.mk
include tests/unit/counters/local.mk
include tests/unit/writer/local.mk
endif
include tests/bench/local.mk
include tests/fuzz/local.mk
