libscope_profiler_la_SOURCES += \
	runtime/stacks/binaries.c runtime/stacks/capture.c runtime/stacks/ledger.c \
	runtime/stacks/native.c runtime/stacks/proc_file.c runtime/stacks/python.c \
	runtime/stacks/stacks.c
libbase_la_SOURCES += runtime/stacks/peek.c
libjournal_la_SOURCES += runtime/journal/site_reading.c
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
