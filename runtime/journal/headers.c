#include "runtime/journal/headers.h"

#include <fcntl.h>
#include <unistd.h>

#include "runtime/base/files.h"

struct listing {
    const char *folder;
    sp_header_visitor *visit;
    void *context;
};

static int visit_file(const char *name, void *context)
{
    const struct listing *listing = context;
    char path[PATH_MAX];
    struct sp_journal_header header;
    if (!sp_has_suffix(name, SP_JOURNAL_SUFFIX))
        return 0;
    sp_path(path, "%s/%s", listing->folder, name);
    int fd = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return 0;
    bool is_read = sp_read_at(fd, &header, sizeof header, 0) == 0;
    close(fd);
    return is_read ? listing->visit(&header, path, listing->context) : 0;
}

int sp_headers_visit(const char *folder, sp_header_visitor *visit, void *context)
{
    return sp_list_folder(folder, visit_file, &(struct listing){folder, visit, context});
}

struct search {
    unsigned flags;
    uint32_t last_state;
};

static int is_sought(const struct sp_journal_header *header, const char *path, void *context)
{
    const struct search *search = context;
    (void)path;
    return (header->flags & search->flags) && header->state <= search->last_state &&
           header->process.pid != getpid() && sp_process_liveness(&header->process) == SP_ALIVE;
}

bool sp_headers_show_other_process(const char *folder, unsigned flags,
                                   enum sp_journal_state last_state)
{
    return sp_headers_visit(folder, is_sought, &(struct search){flags, last_state}) > 0;
}

bool sp_headers_show_work(const char *folder)
{
    return sp_headers_show_other_process(folder, SP_JOURNAL_COUNTS, SP_JOURNAL_CHECKPOINT);
}
