check_PROGRAMS += tests/unit/placement/test_plan tests/unit/placement/test_sharing

tests_unit_placement_test_plan_CFLAGS = $(AM_CFLAGS) $(CMOCKA_CFLAGS) $(HWLOC_CFLAGS)
tests_unit_placement_test_plan_LDADD = libplacement.la libbase.la $(CMOCKA_LIBS)

tests_unit_placement_test_sharing_CFLAGS = $(tests_unit_placement_test_plan_CFLAGS)
tests_unit_placement_test_sharing_LDADD = $(tests_unit_placement_test_plan_LDADD)
