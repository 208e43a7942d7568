# What names addresses and reads source files, for the writer and its symbols plugin.
libwriter_la_SOURCES += \
	mpi/writer/symbols/allocators.c mpi/writer/symbols/file_ages.c \
	mpi/writer/symbols/source_text.c

if HAVE_STACKS
symbols_la_SOURCES += mpi/writer/symbols/debug_file.c
endif
