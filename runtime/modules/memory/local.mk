MODULES += memory
MODULE_READERS += memory
module_contracts += runtime/modules/memory/allocations.h
libbase_la_SOURCES += runtime/modules/memory/description.c
libscope_profiler_la_SOURCES += \
	runtime/modules/memory/blocks.c runtime/modules/memory/book.c \
	runtime/modules/memory/draw.c runtime/modules/memory/ending.c \
	runtime/modules/memory/mappings.c runtime/modules/memory/resident.c \
	runtime/modules/memory/tracking.c runtime/modules/memory/unseen.c
libjournal_la_SOURCES += runtime/modules/memory/reader.c

# What --memory preloads. The compiler must not turn one of its wrappers into a call of another.
# Sanitizers follow frame pointers through them.
plugin_LTLIBRARIES += memory.la
memory_la_CFLAGS = $(AM_CFLAGS) -fno-builtin -fno-plt -fasynchronous-unwind-tables \
	-foptimize-sibling-calls -fno-omit-frame-pointer
memory_la_LDFLAGS = $(AS_PLUGIN) -Wl,-z,now
memory_la_LIBADD = libbase.la
memory_la_SOURCES = \
	runtime/modules/memory/preload/attach.c runtime/modules/memory/preload/jemalloc.c \
	runtime/modules/memory/preload/malloc.c runtime/modules/memory/preload/mmap.c \
	runtime/modules/memory/preload/new.c runtime/modules/memory/preload/python.c \
	runtime/modules/memory/preload/wrapping.c
