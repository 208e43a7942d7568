# It links only libc, since every rank has one.
plugin_PROGRAMS += scope-observer
scope_observer_CPPFLAGS = $(AM_CPPFLAGS)
scope_observer_LDADD = libbase.la
scope_observer_SOURCES = runtime/observer/main.c runtime/record/clock.c \
	runtime/observer/ending.c runtime/observer/ending.h \
	runtime/observer/footprint.c runtime/observer/footprint.h \
	runtime/observer/mirroring.c runtime/observer/mirroring.h \
	runtime/journal/guard.c runtime/journal/packing.c runtime/journal/store.c
