if HAVE_MPI
preload_la_SOURCES += mpi/calls/attach.c mpi/calls/gate.c mpi/calls/gate.h \
	mpi/calls/unrecorded.c mpi/calls/unrecorded.h

plugin_LTLIBRARIES += calls.la
calls_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
calls_la_CFLAGS = $(AM_CFLAGS) -fno-plt -fexceptions
calls_la_LDFLAGS = $(AS_PLUGIN) -Wl,-rpath,'$$ORIGIN/..'
calls_la_LIBADD = libscope_profiler.la libinternal.la libbase.la $(MPI_LIBS)
calls_la_SOURCES = mpi/calls/wrappers.c \
	mpi/calls/counted.h mpi/calls/parameters.h mpi/calls/plugin.h mpi/calls/table.h \
	mpi/calls/communicators.c mpi/calls/communicators.h \
	mpi/calls/handles.c mpi/calls/handles.h \
	mpi/calls/rank_list.c mpi/calls/rank_list.h \
	mpi/calls/messages.c mpi/calls/messages.h \
	mpi/calls/next.c mpi/calls/next.h \
	mpi/calls/reads.c mpi/calls/reads.h \
	mpi/calls/requests.c mpi/calls/requests.h
endif
