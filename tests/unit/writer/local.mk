check_PROGRAMS += \
	tests/unit/writer/test_file \
	tests/unit/writer/test_summary \
	tests/unit/writer/test_text

WRITER_TEST_CPPFLAGS = $(WRITER_CPPFLAGS) $(CMOCKA_CFLAGS)
WRITER_TEST_LIBS = libwriter.la libformula.la libbase.la $(HDF5_LIBS) $(MPI_LIBS) $(CMOCKA_LIBS) -lm
WRITER_TEST_BENCH = \
	tests/unit/writer/scripted_ranks.c tests/unit/writer/scripted_ranks.h \
	tests/unit/writer/scripted_write.c tests/unit/writer/scripted_write.h

tests_unit_writer_test_file_SOURCES = tests/unit/writer/test_file.c $(WRITER_TEST_BENCH)
tests_unit_writer_test_file_CPPFLAGS = $(WRITER_TEST_CPPFLAGS)
tests_unit_writer_test_file_LDADD = $(WRITER_TEST_LIBS)

tests_unit_writer_test_summary_SOURCES = tests/unit/writer/test_summary.c $(WRITER_TEST_BENCH)
tests_unit_writer_test_summary_CPPFLAGS = $(WRITER_TEST_CPPFLAGS)
tests_unit_writer_test_summary_LDADD = $(WRITER_TEST_LIBS)

tests_unit_writer_test_text_CPPFLAGS = $(WRITER_TEST_CPPFLAGS)
tests_unit_writer_test_text_LDADD = $(WRITER_TEST_LIBS)
