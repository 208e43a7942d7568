# Stateless helpers. Every program, library and plugin links its own hidden copy.
noinst_LTLIBRARIES += libbase.la
libbase_la_CPPFLAGS = $(AM_CPPFLAGS) \
	-DSP_BIN_TO_LIB='"$(call relative,$(bindir),$(libdir))"' \
	-DSP_LIB_TO_BIN='"$(call relative,$(libdir),$(bindir))"' \
	-DSP_LIB_TO_DATA='"$(call relative,$(libdir),$(pkgdatadir))"'
libbase_la_SOURCES = \
	runtime/base/cgroup.c runtime/base/command.c runtime/base/cpu_list.c \
	runtime/base/descriptor.c runtime/base/elf_tables.c runtime/base/error.c \
	runtime/base/files.c runtime/base/hints.c runtime/base/install.c runtime/base/intern.c \
	runtime/base/interpose.c runtime/base/job.c runtime/base/options.c runtime/base/process.c \
	runtime/base/room.c runtime/base/secrets.c runtime/base/stack.c runtime/journal/headers.c \
	runtime/journal/mirror.c runtime/journal/switch.c runtime/run/address.c \
	runtime/run/child.c runtime/run/departure.c runtime/run/folder.c runtime/run/joining.c \
	runtime/run/launch.c runtime/run/manifest.c runtime/run/marks.c runtime/run/node_folder.c \
	runtime/run/observations.c runtime/run/rendezvous.c

nodist_libbase_la_SOURCES = build_id.c
CLEANFILES += build_id.c
shared_headers = $(sort $(wildcard $(addprefix $(srcdir)/,runtime/*.h runtime/internal/table.h \
	runtime/plugins/*.h runtime/base/error.h runtime/base/job.h runtime/base/options.h \
	runtime/base/option.h runtime/modules/*/description.c $(module_contracts) \
	runtime/run/layout.h counters/backend.h \
	mpi/calls/table.h mpi/calls/counted.h)))
build_id.c: $(shared_headers) config.h module_list.h
	$(AM_V_GEN)sum=$$(cat $(shared_headers) module_list.h | cksum) && \
		printf 'const char sp_build_id[] = "%s+%08x";\n' '$(VERSION)' $${sum%% *} >$@

# For the parts that call the library beyond its public header.
noinst_LTLIBRARIES += libinternal.la
libinternal_la_SOURCES = runtime/internal/link.c

# Reads journals.
noinst_LTLIBRARIES += libjournal.la
libjournal_la_SOURCES = \
	runtime/journal/activities.c runtime/journal/alignment.c runtime/journal/calibration.c \
	runtime/journal/events.c runtime/journal/loading.c runtime/journal/messages.c \
	runtime/journal/pack.c runtime/journal/parser.c runtime/journal/pool.c \
	runtime/journal/programs.c runtime/journal/rank.c runtime/journal/replay.c \
	runtime/journal/snapshot.c runtime/journal/tables.c

# It lands in every process of a job, so it links nothing but libc. Its exit handler must stay.
lib_LTLIBRARIES = libscope_profiler.la
libscope_profiler_la_LDFLAGS = -version-info 0:0:0 -Wl,--no-undefined -Wl,-z,nodelete $(BIND_NOW)
libscope_profiler_la_LIBADD = libbase.la
libscope_profiler_la_SOURCES = \
	runtime/interface.c runtime/internal/table.c runtime/journal/guard.c \
	runtime/journal/packing.c runtime/journal/spool.c runtime/journal/store.c \
	runtime/lifecycle/collective_write.c runtime/lifecycle/counting.c \
	runtime/lifecycle/describe.c runtime/lifecycle/exec.c runtime/lifecycle/interception.c \
	runtime/lifecycle/launched.c runtime/lifecycle/mpi_rank.c runtime/lifecycle/parent_runs.c \
	runtime/lifecycle/participant.c runtime/lifecycle/post_finalize.c \
	runtime/lifecycle/process.c runtime/lifecycle/session.c runtime/lifecycle/session_access.c \
	runtime/lifecycle/session_write.c runtime/lifecycle/setup.c runtime/lifecycle/time_axis.c \
	runtime/lifecycle/tracing.c runtime/record/annotations.c runtime/record/awaits.c \
	runtime/record/budget.c runtime/record/calls.c runtime/record/channels.c \
	runtime/record/clock.c runtime/record/contexts.c runtime/record/cost.c \
	runtime/record/lane.c runtime/record/lines.c runtime/record/mpi_calls.c \
	runtime/record/overlaps.c runtime/record/own_work.c runtime/record/recording.c \
	runtime/record/regions.c runtime/record/routes.c runtime/record/saving.c \
	runtime/record/statistics.c runtime/record/tables.c runtime/record/tasks.c \
	runtime/record/threads.c runtime/record/timeline.c runtime/record/traced.c \
	runtime/record/traffic.c runtime/record/windows.c runtime/record/wrapped_calls.c

# What scope-launch preloads: the wrappers, which bring the library with them.
plugin_LTLIBRARIES += preload.la
preload_la_SOURCES = \
	runtime/preload/exec.c runtime/preload/exit.c runtime/preload/signals.c \
	runtime/preload/start.c
preload_la_LDFLAGS = $(AS_PLUGIN) $(BIND_NOW) -Wl,-rpath,'$$ORIGIN/..'
preload_la_LIBADD = libscope_profiler.la libinternal.la libbase.la

# Installing a plugin links it against the installed library.
install_plugins = install-pluginLTLIBRARIES
$(install_plugins): install-libLTLIBRARIES

include_HEADERS = runtime/scope_profiler.h runtime/scope_profiler.hpp \
	runtime/scope_profiler_disabled.h runtime/scope_profiler.f90

# Static, so that one pkg-config file serves all languages: C programs take nothing from it.
# The module is not in includedir, which pkg-config leaves out if it is in CPATH.
if HAVE_FORTRAN
lib_LIBRARIES = libscope_profiler_fortran.a
libscope_profiler_fortran_a_SOURCES = runtime/scope_profiler.f90
AM_FCFLAGS = $(FC_PIC)
fortrandir = $(plugindir)/fortran
nodist_fortran_HEADERS = scope_profiler.mod
scope_profiler.mod: runtime/scope_profiler.$(OBJEXT) ;
CLEANFILES += scope_profiler.mod
endif

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = runtime/scope-profiler.pc
