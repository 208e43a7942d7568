/* Tells the native functions that only allocate on behalf of their caller. Thread-safe. */
#ifndef SP_WRITER_ALLOCATORS_H
#define SP_WRITER_ALLOCATORS_H

enum sp_allocator_part {
    SP_NOT_ALLOCATOR,
    SP_ALLOCATOR_HELPER, /* a language's library, which may call back into the program */
    SP_ALLOCATOR_ENTRY,  /* such as malloc(); all that it calls is the allocator's too */
};

/* `function` is demangled, and `module` is the path of its program or library. */
enum sp_allocator_part sp_allocator_part(const char *function, const char *module);

#endif
