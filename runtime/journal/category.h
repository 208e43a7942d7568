/* A region's category says whether its own time is work, or which kind of waiting it is. Journals
 * and profiles store it as a word, so a module may bring a kind of waiting of its own. */
#ifndef SP_JOURNAL_CATEGORY_H
#define SP_JOURNAL_CATEGORY_H

#include <stdbool.h>
#include <string.h>

#define SP_CATEGORY_WORK "work"
#define SP_CATEGORY_MPI "mpi"
#define SP_CATEGORY_IO "io" /* files, also through MPI-IO */
#define SP_CATEGORY_OPENMP "openmp"
#define SP_CATEGORY_BLOCKED "blocked" /* any other wait */

static inline bool sp_category_is_waiting(const char *category)
{
    return strcmp(category, SP_CATEGORY_WORK) != 0;
}

/* The category of the MPI function with this name. */
static inline const char *sp_category_of_mpi_call(const char *name)
{
    return strncmp(name, "MPI_File_", strlen("MPI_File_")) == 0 ? SP_CATEGORY_IO : SP_CATEGORY_MPI;
}

/* The category of a region that was given none: any that a program names, and any in a journal
 * without categories. `tags` are comma-separated, and the tag "mpi" marks a call of MPI. */
static inline const char *sp_category_from_tags(const char *name, const char *tags)
{
    for (const char *tag = tags; *tag; tag += *tag == ',') {
        size_t length = strcspn(tag, ",");
        if (length == strlen("mpi") && memcmp(tag, "mpi", length) == 0)
            return sp_category_of_mpi_call(name);
        tag += length;
    }
    return SP_CATEGORY_WORK;
}

#endif
