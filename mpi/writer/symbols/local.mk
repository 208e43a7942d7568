# What names addresses and reads source files, for the writer and its symbols plugin.
libwriter_la_SOURCES += mpi/writer/symbols/allocators.c mpi/writer/symbols/allocators.h \
	mpi/writer/symbols/file_ages.c mpi/writer/symbols/file_ages.h \
	mpi/writer/symbols/source_text.c mpi/writer/symbols/source_text.h

if HAVE_STACKS
symbols_la_SOURCES += mpi/writer/symbols/debug_file.c mpi/writer/symbols/debug_file.h
endif
