/* The functions of one ELF file, by address. Not thread-safe. */
#ifndef SP_WRITER_FUNCTIONS_H
#define SP_WRITER_FUNCTIONS_H

#include <elfutils/libdwfl.h>

struct sp_function {
    uint64_t start, size;
    const char *name; /* the module's; NULL for one that only the unwind table knows */
};

/* All zeros is an empty list. */
struct sp_functions {
    struct sp_function *list;
    size_t count;
};

/* Leaves the list empty for lack of memory. libdwfl's own search reads every symbol each time. */
void sp_functions_read(struct sp_functions *functions, Dwfl_Module *module);

/* Returns NULL if none begins at or before the address. */
const struct sp_function *sp_functions_find(const struct sp_functions *functions, uint64_t address);

void sp_functions_clear(struct sp_functions *functions);

#endif
