# Unit tests are cmocka programs, which tests/unit/test_unit_programs.py runs.

EXTRA_DIST += tests/conftest.py tests/quick.txt tests/run.sh tests/fresh-debian.sh \
	tests/bench tests/formats tests/support tests/unit/test_unit_programs.py \
	tests/compat tests/counters tests/design tests/diagnosis tests/ends tests/export \
	tests/front_ends tests/gpu tests/install tests/launch tests/manual tests/memory tests/mpi \
	tests/plots tests/privacy tests/python tests/regions tests/report tests/results \
	tests/sampling tests/slurm tests/writer

if HAVE_CMOCKA
include tests/unit/runtime/local.mk
include tests/unit/placement/local.mk
include tests/unit/counters/local.mk
include tests/unit/writer/local.mk
endif
include tests/bench/local.mk
include tests/fuzz/local.mk
