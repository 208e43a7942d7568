# Stateless helpers. Every program, library and plugin links its own hidden copy.
noinst_LTLIBRARIES += libbase.la
libbase_la_CPPFLAGS = $(AM_CPPFLAGS) \
	-DSP_BIN_TO_LIB='"$(call relative,$(bindir),$(libdir))"' \
	-DSP_LIB_TO_BIN='"$(call relative,$(libdir),$(bindir))"' \
	-DSP_LIB_TO_DATA='"$(call relative,$(libdir),$(pkgdatadir))"'
libbase_la_SOURCES = \
	runtime/base/ascii.h \
	runtime/base/cgroup.c runtime/base/cgroup.h \
	runtime/base/command.c runtime/base/command.h \
	runtime/base/cpu_list.c runtime/base/cpu_list.h \
	runtime/base/descriptor.c runtime/base/descriptor.h \
	runtime/base/compiler.h \
	runtime/base/error.c runtime/base/error.h \
	runtime/base/files.c runtime/base/files.h \
	runtime/base/hints.c runtime/base/hints.h \
	runtime/base/elf_tables.c runtime/base/elf_tables.h \
	runtime/base/interpose.c runtime/base/interpose.h \
	runtime/base/install.c runtime/base/install.h \
	runtime/base/intern.c runtime/base/intern.h \
	runtime/base/job.c runtime/base/job.h \
	runtime/base/options.c runtime/base/options.h \
	runtime/base/process.c runtime/base/process.h \
	runtime/base/room.c runtime/base/room.h \
	runtime/base/secrets.c runtime/base/secrets.h \
	runtime/base/stack.c runtime/base/stack.h \
	runtime/base/times.h \
	runtime/journal/headers.c runtime/journal/headers.h \
	runtime/journal/mirror.c runtime/journal/mirror.h \
	runtime/journal/switch.c runtime/journal/switch.h \
	runtime/run/address.c runtime/run/address.h \
	runtime/run/child.c runtime/run/child.h \
	runtime/run/departure.c runtime/run/departure.h \
	runtime/run/folder.c runtime/run/folder.h \
	runtime/run/joining.c runtime/run/joining.h \
	runtime/run/launch.c runtime/run/launch.h \
	runtime/run/layout.h \
	runtime/run/manifest.c runtime/run/manifest.h \
	runtime/run/marks.c runtime/run/marks.h \
	runtime/run/node_folder.c runtime/run/node_folder.h \
	runtime/run/observations.c runtime/run/observations.h \
	runtime/run/rendezvous.c runtime/run/rendezvous.h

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
libinternal_la_SOURCES = runtime/internal/link.c runtime/internal/link.h

# Reads journals.
noinst_LTLIBRARIES += libjournal.la
libjournal_la_SOURCES = runtime/journal/format.h runtime/journal/category.h \
	runtime/journal/activities.c runtime/journal/activities.h \
	runtime/journal/alignment.c runtime/journal/alignment.h \
	runtime/journal/calibration.c runtime/journal/calibration.h \
	runtime/journal/events.c runtime/journal/events.h \
	runtime/journal/loading.c runtime/journal/loading.h \
	runtime/journal/messages.c runtime/journal/messages.h \
	runtime/journal/pack.c runtime/journal/pack.h \
	runtime/journal/parser.c runtime/journal/parser.h \
	runtime/journal/pool.c runtime/journal/pool.h \
	runtime/journal/programs.c runtime/journal/programs.h \
	runtime/journal/rank.c runtime/journal/rank.h \
	runtime/journal/replay.c runtime/journal/replay.h \
	runtime/journal/snapshot.c runtime/journal/snapshot.h \
	runtime/journal/tables.c runtime/journal/tables.h

# It lands in every process of a job, so it links nothing but libc. Its exit handler must stay.
lib_LTLIBRARIES = libscope_profiler.la
libscope_profiler_la_LDFLAGS = -version-info 0:0:0 -Wl,--no-undefined -Wl,-z,nodelete $(BIND_NOW)
libscope_profiler_la_LIBADD = libbase.la
libscope_profiler_la_SOURCES = runtime/interface.c runtime/lifecycle/process.c \
	runtime/lifecycle/exec.c \
	runtime/internal/table.c runtime/internal/table.h \
	runtime/journal/guard.c runtime/journal/guard.h \
	runtime/journal/packing.c runtime/journal/packing.h \
	runtime/journal/spool.c runtime/journal/spool.h \
	runtime/journal/store.c runtime/journal/store.h \
	runtime/lifecycle/post_finalize.c runtime/lifecycle/post_finalize.h \
	runtime/lifecycle/parent_runs.c \
	runtime/lifecycle/counting.c runtime/lifecycle/counting.h \
	runtime/lifecycle/describe.c runtime/lifecycle/describe.h \
	runtime/lifecycle/session_write.c runtime/lifecycle/session_write.h \
	runtime/lifecycle/interception.c runtime/lifecycle/interception.h \
	runtime/lifecycle/collective_write.c runtime/lifecycle/collective_write.h \
	runtime/lifecycle/launched.c runtime/lifecycle/launched.h \
	runtime/lifecycle/participant.c runtime/lifecycle/participant.h \
	runtime/lifecycle/mpi_rank.c runtime/lifecycle/mpi_rank.h \
	runtime/lifecycle/session.c runtime/lifecycle/session.h \
	runtime/lifecycle/session_access.c runtime/lifecycle/session_run.h \
	runtime/lifecycle/setup.c runtime/lifecycle/setup.h \
	runtime/lifecycle/time_axis.c runtime/lifecycle/time_axis.h \
	runtime/record/annotations.c \
	runtime/record/awaits.c runtime/record/awaits.h \
	runtime/record/budget.c runtime/record/budget.h \
	runtime/record/calls.c runtime/record/calls.h \
	runtime/record/channels.c runtime/record/channels.h \
	runtime/record/clock.c runtime/record/clock.h \
	runtime/record/contexts.c runtime/record/contexts.h \
	runtime/record/cost.c runtime/record/cost.h \
	runtime/record/lane.c runtime/record/lane.h \
	runtime/record/lines.c runtime/record/lines.h \
	runtime/record/traced.c runtime/record/traced.h runtime/lifecycle/tracing.c runtime/tracing.h \
	runtime/record/mpi_calls.c runtime/record/wrapped_calls.c runtime/wrapped_calls.h \
	runtime/record/own_work.c runtime/own_work.h \
	runtime/record/routes.c runtime/record/routes.h \
	runtime/record/overlaps.c runtime/record/overlaps.h \
	runtime/record/recording.c runtime/record/recording.h \
	runtime/record/regions.c runtime/record/regions.h \
	runtime/record/saving.c runtime/record/saving.h \
	runtime/record/statistics.c runtime/record/statistics.h \
	runtime/record/tasks.c runtime/record/threads.c runtime/concurrency.h \
	runtime/record/tables.c runtime/record/tables.h \
	runtime/record/timeline.c runtime/record/timeline.h \
	runtime/record/windows.c runtime/record/windows.h \
	runtime/record/traffic.c runtime/record/traffic.h

# What scope-launch preloads: the wrappers, which bring the library with them.
plugin_LTLIBRARIES += preload.la
preload_la_SOURCES = runtime/preload/exec.c runtime/preload/exit.c runtime/preload/signals.c \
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
