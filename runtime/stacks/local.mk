libscope_profiler_la_SOURCES += \
	runtime/stacks/capture.c runtime/stacks/capture.h \
	runtime/stacks/ledger.c runtime/stacks/ledger.h \
	runtime/stacks/lock.h \
	runtime/stacks/binaries.c runtime/stacks/binaries.h \
	runtime/stacks/native.c runtime/stacks/native.h \
	runtime/stacks/proc_file.c runtime/stacks/proc_file.h \
	runtime/stacks/python.c runtime/stacks/python.h \
	runtime/stacks/stacks.c runtime/stacks/stacks.h
libbase_la_SOURCES += runtime/stacks/peek.c runtime/stacks/peek.h
libjournal_la_SOURCES += runtime/journal/sites.h runtime/journal/stack_format.h \
	runtime/journal/site_reading.c runtime/journal/site_reading.h
preload_la_SOURCES += runtime/preload/threads.c

# Binding a symbol at its first call would enter the loader from a signal handler.
libscope_profiler_la_LDFLAGS += -Wl,-z,now

if HAVE_STACKS
plugin_LTLIBRARIES += unwind.la
unwind_la_CPPFLAGS = $(AM_CPPFLAGS) $(UNWIND_CFLAGS)
unwind_la_SOURCES = runtime/stacks/libunwind.c
unwind_la_LDFLAGS = $(AS_PLUGIN) -Wl,-z,now
unwind_la_LIBADD = libbase.la $(UNWIND_LIBS)
endif
