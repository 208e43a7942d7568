if HAVE_MPI
preload_la_SOURCES += mpi/lifecycle.c mpi/pcontrol.c

plugin_LTLIBRARIES += mpi.la
mpi_la_SOURCES = mpi/clocks.c mpi/finalizing.c mpi/world.c
mpi_la_CPPFLAGS = $(AM_CPPFLAGS) $(MPI_CFLAGS)
mpi_la_LDFLAGS = $(AS_PLUGIN)
mpi_la_LIBADD = libbase.la $(MPI_LIBS)

plugin_PROGRAMS += mpi-probe
mpi_probe_SOURCES = mpi/probe.c
mpi_probe_CPPFLAGS = $(mpi_la_CPPFLAGS)
mpi_probe_LDADD = $(MPI_LIBS)
endif
