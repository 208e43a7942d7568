# It links only libc, since every rank has one.
plugin_PROGRAMS += scope-observer
scope_observer_CPPFLAGS = $(AM_CPPFLAGS)
scope_observer_LDADD = libbase.la
scope_observer_SOURCES = \
	runtime/journal/guard.c runtime/journal/packing.c runtime/journal/store.c \
	runtime/observer/ending.c runtime/observer/footprint.c runtime/observer/main.c \
	runtime/observer/mirroring.c runtime/observer/sweep.c runtime/record/clock.c
