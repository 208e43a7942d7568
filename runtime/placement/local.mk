noinst_LTLIBRARIES += libplacement.la
libplacement_la_CPPFLAGS = $(AM_CPPFLAGS) $(HWLOC_CFLAGS)
libplacement_la_SOURCES = \
	runtime/placement/affinity.c runtime/placement/plan.c runtime/placement/sharing.c \
	runtime/placement/siblings.c
libplacement_la_LIBADD = $(HWLOC_LIBS)

plugin_LTLIBRARIES += placement.la
placement_la_CPPFLAGS = $(libplacement_la_CPPFLAGS)
placement_la_SOURCES = runtime/placement/plugin.c
placement_la_LDFLAGS = $(AS_PLUGIN)
placement_la_LIBADD = libplacement.la libbase.la
