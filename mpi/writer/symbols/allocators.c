#include "mpi/writer/symbols/allocators.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum { MAX_NAME = 512 };

static const char *const entries[] = {"operator new*",  "*::operator new*",
                                      "[mcv]alloc",     "realloc",
                                      "reallocarray",   "aligned_alloc",
                                      "memalign",       "posix_memalign",
                                      "__libc_*alloc",  "je_*alloc*",
                                      "tc_*alloc*",     "tc_new*",
                                      "mi_*alloc*",     "mi_new*",
                                      "_mm_malloc",     "*[Aa]lloc*::allocate",
                                      "*::do_allocate", NULL};

static const char *const helpers[] = {
    /* C and C++ */
    "strdup", "strndup", "std::*", "__gnu_cxx::*", "__cxa_*", "Eigen::internal::*alloc*",
    /* GNU's, Intel's, LLVM's and NVIDIA's Fortran */
    "_gfortran*", "*_MOD___copy_*", "for_*alloc*", "_FortranA*", "Fortran::runtime::*",
    "pgf90_*alloc*", "__fort_*",
    /* Rust */
    "alloc::*", "__rust_*alloc*", "__rdl_*", NULL};

static const char *const libraries[] = {"*/libc.so*", "*/libc-2.*",     "*/libstdc++*",
                                        "*/libc++*",  "*/libgfortran*", "*/libifcore*",
                                        NULL};

static bool matches(const char *const *patterns, const char *text)
{
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, text, 0) == 0)
            return true;
    return false;
}

/* "void std::vector<int>::resize<int>(int)" becomes "std::vector::resize". */
static void strip_signature(char name[MAX_NAME], const char *function)
{
    static const char anonymous[] = "(anonymous namespace)::";
    size_t length = 0;
    int depth = 0;
    for (const char *at = function; *at && length < MAX_NAME - 1; at++) {
        if (strncmp(at, anonymous, strlen(anonymous)) == 0)
            at += strlen(anonymous) - 1;
        else if (*at == '<' || *at == '>')
            depth += *at == '<' ? 1 : -(depth > 0);
        else if (depth == 0 && *at == '(')
            break;
        else if (depth == 0 && *at == ' ' && strncmp(at, " new", 4) != 0)
            length = 0;
        else if (depth == 0)
            name[length++] = *at;
    }
    name[length] = '\0';
}

enum sp_allocator_part sp_allocator_part(const char *function, const char *module)
{
    char name[MAX_NAME];
    strip_signature(name, function);
    if (matches(entries, name))
        return SP_ALLOCATOR_ENTRY;
    return matches(helpers, name) || matches(libraries, module) ? SP_ALLOCATOR_HELPER
                                                                : SP_NOT_ALLOCATOR;
}
