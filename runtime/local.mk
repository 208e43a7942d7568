# Stateless helpers. Every program, library and plugin links its own hidden copy.
noinst_LTLIBRARIES += libbase.la
libbase_la_CPPFLAGS = $(AM_CPPFLAGS) \
	-DSP_BIN_TO_LIB='"$(call relative,$(bindir),$(libdir))"' \
	-DSP_LIB_TO_BIN='"$(call relative,$(libdir),$(bindir))"' \
	-DSP_LIB_TO_DATA='"$(call relative,$(libdir),$(pkgdatadir))"'
libbase_la_SOURCES = \
	runtime/base/error.c runtime/base/error.h \
	runtime/base/files.c runtime/base/files.h \
	runtime/base/install.c runtime/base/install.h \
	runtime/base/intern.c runtime/base/intern.h \
	runtime/base/job.c runtime/base/job.h \
	runtime/base/options.c runtime/base/options.h \
	runtime/base/process.c runtime/base/process.h \
	runtime/run/folder.c runtime/run/folder.h \
	runtime/run/launch.c runtime/run/launch.h \
	runtime/run/manifest.c runtime/run/manifest.h \
	runtime/run/marks.c runtime/run/marks.h

noinst_HEADERS = \
	runtime/bindings.h \
	runtime/plugins/counters.h \
	runtime/plugins/placement.h \
	runtime/plugins/writer.h
include_HEADERS = runtime/scope_profiler.h

pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = runtime/scope-profiler.pc
