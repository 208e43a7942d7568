check_PROGRAMS += tests/unit/runtime/test_job tests/unit/runtime/test_options

tests_unit_runtime_test_job_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
tests_unit_runtime_test_job_LDADD = libbase.la $(CMOCKA_LIBS)

tests_unit_runtime_test_options_CFLAGS = $(tests_unit_runtime_test_job_CFLAGS)
tests_unit_runtime_test_options_LDADD = $(tests_unit_runtime_test_job_LDADD)

check_PROGRAMS += tests/unit/runtime/test_alignment
tests_unit_runtime_test_alignment_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
tests_unit_runtime_test_alignment_LDADD = libjournal.la $(CMOCKA_LIBS)

check_PROGRAMS += tests/unit/runtime/test_crowd
tests_unit_runtime_test_crowd_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS) -pthread
tests_unit_runtime_test_crowd_LDADD = libbase.la $(CMOCKA_LIBS)
