/* Finds the separate debug file of a stripped program or library, on this machine only. */
#ifndef SP_WRITER_DEBUG_FILE_H
#define SP_WRITER_DEBUG_FILE_H

#include <elfutils/libdwfl.h>

/* Returns a descriptor that is out of the application's way, or -1 unless it is a regular file. */
int sp_elf_file_open(const char *path);

/* libdwfl's find_debuginfo callback. Its standard one would ask servers on the network. */
int sp_debug_file_find(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                       const char *path, const char *link, GElf_Word checksum, char **found_path);

#endif
