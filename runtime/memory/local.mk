libscope_profiler_la_SOURCES += runtime/memory/allocations.h runtime/memory/pages.h \
	runtime/memory/blocks.c runtime/memory/blocks.h \
	runtime/memory/book.c runtime/memory/book.h \
	runtime/memory/countdown.c runtime/memory/countdown.h \
	runtime/memory/draw.c runtime/memory/draw.h \
	runtime/memory/ending.c runtime/memory/ending.h \
	runtime/memory/mappings.c runtime/memory/mappings.h \
	runtime/memory/unseen.c runtime/memory/unseen.h \
	runtime/memory/resident.c runtime/memory/resident.h \
	runtime/memory/tracking.c runtime/memory/tracking.h
libjournal_la_SOURCES += runtime/journal/memory.c runtime/journal/memory.h \
	runtime/journal/memory_format.h

# What --memory preloads. The compiler must not turn one of its wrappers into a call of another.
# Sanitizers follow frame pointers through them.
plugin_LTLIBRARIES += memory.la
memory_la_CFLAGS = $(AM_CFLAGS) -fno-builtin -fno-plt -fasynchronous-unwind-tables \
	-foptimize-sibling-calls -fno-omit-frame-pointer
memory_la_LDFLAGS = $(AS_PLUGIN) -Wl,-z,now
memory_la_LIBADD = libbase.la
memory_la_SOURCES = runtime/memory/preload/wrapping.c runtime/memory/preload/wrapping.h \
	runtime/memory/preload/attach.c runtime/memory/preload/jemalloc.c \
	runtime/memory/preload/lookup.c \
	runtime/memory/preload/malloc.c runtime/memory/preload/mmap.c \
	runtime/memory/preload/new.c runtime/memory/preload/python.c
