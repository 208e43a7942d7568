#include "runtime/observer/dead_children.h"

#include <fcntl.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/journal/headers.h"
#include "runtime/journal/packing.h"

static bool is_dead_childs(const struct sp_journal_header *header)
{
    unsigned others =
        SP_JOURNAL_OPENER | SP_JOURNAL_MPI_RANK | SP_JOURNAL_IN_MEMORY | SP_JOURNAL_DISCARDED;
    return header->magic[0] && !(header->flags & others) &&
           sp_process_liveness(&header->process) == SP_DEAD;
}

/* A larger one has a full-sized window of events, whose last call the pack might lose. */
static int pack(const struct sp_journal_header *header, const char *path, void *context)
{
    static alignas(SP_BLOCK_ALIGNMENT) char bytes[SP_MAX_BLOCK_SIZE];
    (void)context;
    size_t size = header->size;
    if (size < sizeof *header || size > sizeof bytes || !is_dead_childs(header))
        return 0;
    struct sp_store store = {.header = (void *)bytes, .slabs = {{bytes, size, 0}}, .slab_count = 1};
    sp_path(store.path, "%s", path);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return 0;
    /* It may have grown between the look at its header and its death. */
    if (sp_read_at(fd, bytes, size, 0) == 0 && store.header->size == size &&
        is_dead_childs(store.header))
        sp_packing_append(&store, NULL);
    close(fd);
    return 0;
}

void sp_dead_children_pack(const char *journals)
{
    sp_headers_visit(journals, pack, NULL);
}
