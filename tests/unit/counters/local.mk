check_PROGRAMS += \
	tests/unit/counters/test_formula \
	tests/unit/counters/test_group \
	tests/unit/counters/test_likwid_names

tests_unit_counters_test_formula_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
tests_unit_counters_test_formula_LDADD = libcounting.la $(CMOCKA_LIBS)

tests_unit_counters_test_group_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
tests_unit_counters_test_group_LDADD = libcounting.la $(CMOCKA_LIBS)

tests_unit_counters_test_likwid_names_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS)
tests_unit_counters_test_likwid_names_LDADD = libcounting.la $(CMOCKA_LIBS)
