if HAVE_MPI
preload_la_SOURCES += mpi/calls/attach.c mpi/calls/gate.c mpi/calls/unrecorded.c

plugin_LTLIBRARIES += calls.la
calls_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
calls_la_CFLAGS = $(AM_CFLAGS) -fno-plt -fexceptions
calls_la_LDFLAGS = $(AS_PLUGIN) -Wl,-rpath,'$$ORIGIN/..'
calls_la_LIBADD = libscope_profiler.la libinternal.la libbase.la $(MPI_LIBS)
calls_la_SOURCES = \
	mpi/calls/communicators.c mpi/calls/handles.c mpi/calls/messages.c mpi/calls/next.c \
	mpi/calls/rank_list.c mpi/calls/reads.c mpi/calls/requests.c mpi/calls/wrappers.c
endif
