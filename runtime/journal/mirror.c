#include "runtime/journal/mirror.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/intern.h"
#include "runtime/base/times.h"
#include "runtime/journal/format.h"

enum { BULK_BYTES = 256 << 10, YOUNG_NS = 1000000000 };

struct pass {
    int from;
    const char *to;
    enum sp_mirror_parts parts;
    struct sp_mirror_cache *cache;
    int copied;
    int cause; /* errno of a failure */
};

struct file {
    const char *name;
    int fd;
    struct stat status;
};

static bool is_log(const char *name)
{
    return sp_has_suffix(name, SP_EVENTS_SUFFIX) || strcmp(name, SP_PACK_FILE) == 0;
}

static bool is_cached(const struct pass *pass, const struct file *file, uint64_t content)
{
    uint64_t name = sp_hash(file->name, strlen(file->name));
    size_t slot = name % (sizeof pass->cache->files / sizeof *pass->cache->files);
    if (!pass->cache)
        return false;
    bool is_same =
        pass->cache->files[slot].name == name && pass->cache->files[slot].content == content;
    pass->cache->files[slot].name = name;
    pass->cache->files[slot].content = content;
    return is_same;
}

static int open_copy(const struct pass *pass, const struct file *file)
{
    char path[PATH_MAX];
    sp_path(path, "%s/%s", pass->to, file->name);
    return open(path, O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

/* A network file system reports a failed write when a descriptor is closed. */
static int flush(int fd)
{
    int duplicate = fcntl(fd, F_DUPFD_CLOEXEC, 0);
    return duplicate < 0 ? fsync(fd) : close(duplicate);
}

static int close_copy(struct pass *pass, int fd, int result)
{
    int cause = errno;
    if (fd >= 0 && close(fd) < 0)
        return -1;
    pass->copied += result == 0;
    errno = cause;
    return result;
}

/* Without a cursor, the copy's size says how far it has got, whoever made it. */
static int append_rest(const struct file *file, int copy, int cursor)
{
    off_t size = lseek(copy, 0, SEEK_END);
    off_t start = cursor < 0 ? size : 0;
    off_t end = file->status.st_size;
    if (size < 0 || (cursor >= 0 && pread(cursor, &start, sizeof start, 0) < 0))
        return -1;
    if (start >= end)
        return 0;
    if (sp_copy_range(file->fd, copy, start, end) == 0 && flush(copy) == 0 &&
        (cursor < 0 || sp_write_at(cursor, &end, sizeof end, 0) == 0)) {
        fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, end);
        return 0;
    }
    int cause = errno;
    (void)!ftruncate(copy, size);
    errno = cause;
    return -1;
}

static int move_log(struct pass *pass, const struct file *file)
{
    if ((pass->parts == SP_MIRROR_BULK && file->status.st_blocks * 512 < BULK_BYTES) ||
        is_cached(pass, file, (uint64_t)file->status.st_size ^ file->status.st_ino << 40))
        return 0;
    /* A pack starts over if someone clears the node, so the node keeps count of what has been
     * moved. It does no harm if a kill makes an entry come twice. */
    int cursor = -1;
    if (strcmp(file->name, SP_PACK_FILE) == 0 &&
        (cursor = openat(pass->from, "ended.cursor", O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC,
                         0600)) < 0)
        return -1;
    int copy = open_copy(pass, file);
    int result = close_copy(pass, copy, copy < 0 ? -1 : append_rest(file, copy, cursor));
    if (cursor >= 0)
        close(cursor);
    return result;
}

/* A window that started over while it was read holds a mix. The events file has what it held. */
static void settle_lane(struct sp_lane_block *lane, const struct sp_lane_block *now)
{
    const uint64_t chunks = ~(uint64_t)UINT32_MAX;
    if (now->window != lane->window || (now->position ^ lane->position) & chunks)
        lane->position &= chunks;
    if (now->message_window != lane->message_window ||
        (now->message_position ^ lane->message_position) & chunks)
        lane->message_position &= chunks;
    /* Its nodes were read later, so they count calls that the window's copy need not have. */
    lane->flags |= SP_LANE_TIMELINE_STOPPED;
}

/* Makes the copy of a running process's journal fit to be read as a dead one's. */
static void settle(char *bytes, size_t size, int fd)
{
    struct sp_journal_header *header = (struct sp_journal_header *)bytes;
    header->size = header->size < size ? header->size : size;
    for (size_t at = sizeof *header; at + sizeof(struct sp_lane_block) <= size;) {
        struct sp_lane_block *lane = (struct sp_lane_block *)(bytes + at);
        struct sp_lane_block now;
        if (lane->block.size == 0 || lane->block.size % SP_BLOCK_ALIGNMENT)
            return;
        if (lane->block.type == SP_BLOCK_LANE && sp_read_at(fd, &now, sizeof now, (off_t)at) == 0)
            settle_lane(lane, &now);
        at += lane->block.size;
    }
}

/* It will probably have ended, and be in the pack, by the next pass. */
static bool is_young_child(const struct sp_journal_header *header)
{
    return !(header->flags & (SP_JOURNAL_OPENER | SP_JOURNAL_MPI_RANK)) &&
           sp_clock_ns(CLOCK_MONOTONIC) - header->ready.monotonic_ns < YOUNG_NS;
}

static int visit_file(struct pass *pass, const char *name,
                      int (*copy)(struct pass *pass, const struct file *file))
{
    struct file file = {name, openat(pass->from, name, O_RDWR | O_NOFOLLOW | O_CLOEXEC), {0}};
    if (file.fd < 0)
        return errno == ENOENT ? 0 : -1;
    int result = fstat(file.fd, &file.status) < 0 ? -1 : copy(pass, &file);
    int cause = errno;
    close(file.fd);
    errno = cause;
    return result;
}

static void name_events(char events[NAME_MAX + 1], const char *journal)
{
    snprintf(events, NAME_MAX + 1, "%.*s" SP_EVENTS_SUFFIX,
             (int)(strlen(journal) - strlen(SP_JOURNAL_SUFFIX)), journal);
}

static int remove_with_copy(const struct pass *pass, const struct file *file)
{
    char events[NAME_MAX + 1];
    char path[PATH_MAX];
    name_events(events, file->name);
    sp_path(path, "%s/%s", pass->to, file->name);
    if (unlink(path) < 0 && errno != ENOENT)
        return -1;
    sp_path(path, "%s/%s", pass->to, events);
    unlink(path);
    return unlinkat(pass->from, file->name, 0);
}

/* A journal counts chunks of events, so those go first. The header goes last, since it has the
 * size. Without room for the events, the statistics are still worth having. */
static int write_snapshot(struct pass *pass, const struct file *file, char *bytes, size_t size)
{
    struct sp_journal_header *header = (struct sp_journal_header *)bytes;
    char events[NAME_MAX + 1];
    name_events(events, file->name);
    if (visit_file(pass, events, move_log) < 0)
        header->flags |= SP_JOURNAL_EVENTS_CUT;
    int fd = open_copy(pass, file);
    bool failed = fd < 0 ||
                  sp_write_at(fd, header + 1, size - sizeof *header, sizeof *header) < 0 ||
                  sp_write_at(fd, header, sizeof *header, 0) < 0;
    return close_copy(pass, fd, failed ? -1 : 0);
}

static int copy_snapshot(struct pass *pass, const struct file *file, char *bytes, size_t size)
{
    const struct sp_journal_header *header = (const struct sp_journal_header *)bytes;
    if (sp_read_at(file->fd, bytes, size, 0) < 0)
        return -1;
    if (!header->magic[0])
        return 0;
    if (header->flags & SP_JOURNAL_DISCARDED)
        return remove_with_copy(pass, file);
    if (header->state < SP_JOURNAL_FINISHED && sp_process_liveness(&header->process) == SP_ALIVE) {
        if (pass->cache && is_young_child(header))
            return 0;
        settle(bytes, size, file->fd);
    }
    if (is_cached(pass, file, sp_journal_digest(bytes, size)))
        return 0;
    return write_snapshot(pass, file, bytes, size);
}

/* The snapshot is taken at once, since the file server may take any time over it. */
static int copy_journal(struct pass *pass, const struct file *file)
{
    size_t size = (size_t)file->status.st_size;
    if (size < sizeof(struct sp_journal_header))
        return 0;
    char *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (bytes == MAP_FAILED)
        return -1;
    int result = copy_snapshot(pass, file, bytes, size);
    munmap(bytes, size);
    return result;
}

static int copy_small_file(struct pass *pass, const struct file *file)
{
    uint64_t words[sizeof(struct sp_observations) / sizeof(uint64_t)];
    ssize_t size = pread(file->fd, words, sizeof words, 0);
    if (size < 0 || is_cached(pass, file, sp_journal_digest(words, (size_t)size)))
        return size < 0 ? -1 : 0;
    int fd = open_copy(pass, file);
    return close_copy(pass, fd, fd < 0 ? -1 : sp_write_at(fd, words, (size_t)size, 0));
}

static int mirror_file(const char *name, void *context)
{
    struct pass *pass = context;
    int result = 0;
    if (is_log(name))
        result = visit_file(pass, name, move_log);
    else if (pass->parts == SP_MIRROR_ALL && sp_has_suffix(name, SP_JOURNAL_SUFFIX))
        result = visit_file(pass, name, copy_journal);
    else if (pass->parts == SP_MIRROR_ALL &&
             (strcmp(name, SP_OBSERVATIONS_FILE) == 0 || strstr(name, SP_HIDDEN_PREFIX) == name))
        result = visit_file(pass, name, copy_small_file);
    if (result < 0)
        pass->cause = errno;
    return 0;
}

int sp_mirror(const char *from, const char *to, enum sp_mirror_parts parts,
              struct sp_mirror_cache *cache)
{
    struct pass pass = {open(from, O_RDONLY | O_DIRECTORY | O_CLOEXEC), to, parts, cache, 0, 0};
    if (pass.from < 0)
        return -1;
    if (TEMP_FAILURE_RETRY(flock(pass.from, LOCK_EX)) < 0 ||
        sp_list_folder(from, mirror_file, &pass) < 0)
        pass.cause = errno;
    /* A child that was forked meanwhile has the descriptor too. */
    flock(pass.from, LOCK_UN);
    close(pass.from);
    if (!pass.cause)
        return pass.copied;
    if (cache)
        memset(cache, 0, sizeof *cache);
    errno = pass.cause;
    return -1;
}
