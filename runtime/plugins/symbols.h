/* The plugin that turns addresses into functions and lines, for the writer. Not thread-safe. */
#ifndef SP_PLUGINS_SYMBOLS_H
#define SP_PLUGINS_SYMBOLS_H

#include <stdint.h>

struct sp_symbol_file;

/* `file` is "" and `line` -1 where they are not known. The strings last only for the call. */
typedef void sp_symbol_visitor(const char *function, const char *file, int line, void *context);

struct sp_symbols_plugin {
    /* Returns NULL unless `path` is an ELF file with this build id; "" fits any. */
    struct sp_symbol_file *(*open)(const char *path, const char *build_id);

    /* Visits the function at an address, and then each that was inlined in it there. */
    void (*resolve)(struct sp_symbol_file *file, uint64_t address, sp_symbol_visitor *visitor,
                    void *context);
    void (*close)(struct sp_symbol_file *file);
};

#endif
