# One writer, linked into the plugin and into scope-merge.
WRITER_CPPFLAGS = $(AM_CPPFLAGS) $(HDF5_CFLAGS) $(MPI_CFLAGS)
WRITER_LIBS = libwriter.la libjournal.la libformula.la libbase.la $(HDF5_LIBS) $(MPI_LIBS) -lm

noinst_LTLIBRARIES += libwriter.la
libwriter_la_CPPFLAGS = $(WRITER_CPPFLAGS)
libwriter_la_SOURCES = \
	mpi/writer/buffer.c mpi/writer/survey.c mpi/writer/tables.c mpi/writer/team.c \
	mpi/writer/text.c mpi/writer/write.c mpi/writer/collect/catalog.c \
	mpi/writer/collect/counter_set.c mpi/writer/collect/frames.c mpi/writer/collect/index.c \
	mpi/writer/collect/layout.c mpi/writer/collect/line_rows.c \
	mpi/writer/collect/message_rows.c mpi/writer/collect/module_tables.c \
	mpi/writer/collect/numbering.c mpi/writer/collect/rows.c mpi/writer/collect/sample_rows.c \
	mpi/writer/collect/share.c mpi/writer/collect/stack_names.c mpi/writer/file/archive.c \
	mpi/writer/file/draft.c mpi/writer/file/existing.c mpi/writer/file/h5.c \
	mpi/writer/file/index_tables.c mpi/writer/file/metadata.c mpi/writer/file/mpi_io.c \
	mpi/writer/file/owner.c mpi/writer/file/probe.c mpi/writer/file/publish.c \
	mpi/writer/file/shared_tables.c mpi/writer/file/team_file.c mpi/writer/summary/format.c \
	mpi/writer/summary/hot_lines.c mpi/writer/summary/memory.c \
	mpi/writer/summary/path_totals.c mpi/writer/summary/remarks.c mpi/writer/summary/spread.c \
	mpi/writer/summary/summary.c mpi/writer/summary/totals.c mpi/writer/summary/tree.c

bin_PROGRAMS += scope-merge
scope_merge_CPPFLAGS = $(WRITER_CPPFLAGS)
scope_merge_LDADD = $(WRITER_LIBS)
scope_merge_SOURCES = \
	mpi/writer/merge/amend.c mpi/writer/merge/command.c mpi/writer/merge/main.c \
	mpi/writer/merge/merge.c mpi/writer/merge/rights.c mpi/writer/merge/staging.c \
	mpi/writer/merge/tasks.c

if HAVE_STACKS
plugin_LTLIBRARIES += symbols.la
symbols_la_CPPFLAGS = $(AM_CPPFLAGS) $(DW_CFLAGS)
symbols_la_LDFLAGS = $(AS_PLUGIN)
symbols_la_LIBADD = libbase.la $(DW_LIBS) -lstdc++
symbols_la_SOURCES = mpi/writer/symbols/functions.c mpi/writer/symbols/plugin.c
endif

if HAVE_MPI
plugin_LTLIBRARIES += writer.la
writer_la_CPPFLAGS = $(WRITER_CPPFLAGS)
# It is unloaded again where address space is limited.
writer_la_LDFLAGS = -module $(filter-out -module %nodelete,$(AS_PLUGIN))
writer_la_LIBADD = $(WRITER_LIBS)
writer_la_SOURCES = mpi/writer/plugin.c
endif

include mpi/writer/symbols/local.mk
