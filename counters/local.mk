noinst_LTLIBRARIES += libformula.la
libformula_la_SOURCES = counters/formula.c
libformula_la_LIBADD = -lm

# What the plugins and the helper have in common. It links no counter library.
noinst_LTLIBRARIES += libcounting.la
libcounting_la_SOURCES = \
	counters/backend.c counters/group/catalog.c counters/group/file.c counters/group/group.c \
	counters/group/names.c counters/helper/client.c counters/likwid/marker_tag.c \
	counters/likwid/units.c
libcounting_la_LIBADD = libformula.la libbase.la

plugin_LTLIBRARIES += counters.la
counters_la_SOURCES = \
	counters/choice.c counters/listing.c counters/os.c counters/plugin.c \
	counters/likwid/client.c
counters_la_CPPFLAGS = $(AM_CPPFLAGS)
counters_la_LDFLAGS = $(AS_PLUGIN)
counters_la_LIBADD = libcounting.la

plugin_PROGRAMS = counter-helper
counter_helper_SOURCES = counters/helper/main.c
counter_helper_LDFLAGS = -export-dynamic
counter_helper_LDADD = libbase.la

if HAVE_LIKWID
counters_la_CPPFLAGS += -DHAVE_LIKWID
plugin_LTLIBRARIES += likwid.la likwid-markers.la
likwid_la_SOURCES = \
	counters/likwid/backend.c counters/likwid/counter_probe.c counters/likwid/machine.c \
	counters/likwid/markers.c counters/likwid/perf.c
likwid_la_CPPFLAGS = $(AM_CPPFLAGS) $(LIKWID_CFLAGS)
likwid_la_LDFLAGS = $(AS_PLUGIN)
likwid_la_LIBADD = libcounting.la $(LIKWID_LIBS)

likwid_markers_la_SOURCES = counters/likwid/marker_client.c
likwid_markers_la_LDFLAGS = $(AS_PLUGIN)
likwid_markers_la_LIBADD = libcounting.la
endif

if HAVE_PAPI
plugin_LTLIBRARIES += papi.la
papi_la_SOURCES = counters/papi/backend.c counters/papi/event_set.c
papi_la_CPPFLAGS = $(AM_CPPFLAGS) $(PAPI_CFLAGS)
papi_la_LDFLAGS = $(AS_PLUGIN)
papi_la_LIBADD = libcounting.la $(PAPI_LIBS)
endif

groupsdir = $(pkgdatadir)/groups
dist_groups_DATA = $(wildcard $(srcdir)/counters/groups/*.txt)
