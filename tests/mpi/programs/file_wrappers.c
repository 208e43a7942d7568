/* A preload that records file calls, as a second class of wrapped calls beside MPI's. It sees the
 * profiler's own calls of these functions too. */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdarg.h>
#include <unistd.h>

#include "runtime/internal/table.h"
#include "runtime/journal/category.h"

static const struct sp_library *library;

__attribute__((constructor)) static void start(void)
{
    const struct sp_library *table = sp_internal();
    table->run_record_calls(NULL, SP_CLASS_FILE, true);
    library = table;
}

#define NEXT(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

#define RECORD(name, expression)                                                                   \
    struct sp_wrapped_call call;                                                                   \
    if (!library ||                                                                                \
        !library->file_call_begin(&call, library->wrapped_region(#name, "", SP_CATEGORY_IO)))      \
        return expression;                                                                         \
    __typeof__(expression) result = expression;                                                    \
    library->file_call_end(&call, true);                                                           \
    return result

int open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    RECORD(open, NEXT(open)(path, flags, mode));
}

ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
    RECORD(pread, NEXT(pread)(fd, bytes, size, offset));
}

ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
    RECORD(pwrite, NEXT(pwrite)(fd, bytes, size, offset));
}

/* One wrapped call leads to another of its class. */
int creat(const char *path, mode_t mode)
{
    RECORD(creat, open(path, O_CREAT | O_WRONLY | O_TRUNC, mode));
}
