ACLOCAL_AMFLAGS = -I m4

# An installation can be moved: its parts find each other by these relative paths.
relative = $(shell realpath -ms --relative-to='$(1)' '$(2)')

AM_CPPFLAGS = -include config.h -I$(srcdir)
AM_CFLAGS = -std=c11 -Wall -Wextra $(WERROR) -fvisibility=hidden

plugindir = $(libdir)/scope-profiler
AS_PLUGIN = -module -avoid-version -shared -Wl,--no-undefined -Wl,-z,nodelete

bin_PROGRAMS =
bin_SCRIPTS =
check_PROGRAMS =
check_LTLIBRARIES =
noinst_LTLIBRARIES =
plugin_LTLIBRARIES =
BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = autogen.sh setup.sh pyproject.toml .clang-format .clang-tidy docs examples

include runtime/local.mk
include runtime/placement/local.mk
include counters/local.mk
include mpi/local.mk
include mpi/calls/local.mk
include mpi/writer/local.mk
include slurm/local.mk
include slurm/module/local.mk
include slurm/sbatch/local.mk
include slurm/spank/local.mk
include python/local.mk
include docs/man/local.mk
include tests/local.mk
