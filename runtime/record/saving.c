#include "runtime/record/saving.h"

#include <errno.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/base/room.h"
#include "runtime/base/stack.h"
#include "runtime/base/times.h"
#include "runtime/journal/mirror.h"
#include "runtime/journal/packing.h"
#include "runtime/record/budget.h"

static void save_in_place(void *store)
{
    sp_store_save(store, ((const struct sp_store *)store)->path);
}

void sp_recording_tend(struct sp_recording *recording)
{
    enum { SAVE_INTERVAL_NS = 1000000000 };
    if (!recording->store.detour || pthread_mutex_trylock(&recording->spool_lock) != 0)
        return;
    errno = recording->store.detour;
    sp_recording_report(recording, SP_TROUBLE_STORE,
                        "the journal cannot be mapped (%m), so it is kept in memory; a kill "
                        "loses what was not saved");
    /* A file that is mapped in part stays more current than a copy of it would. */
    int64_t now = sp_clock_ns(CLOCK_MONOTONIC);
    if (!recording->store.is_mapped && !recording->sealed && now >= recording->next_save_ns) {
        recording->next_save_ns = now + SAVE_INTERVAL_NS;
        sp_stack_call(SP_STACK_SMALL, save_in_place, &recording->store);
    }
    pthread_mutex_unlock(&recording->spool_lock);
}

int sp_recording_flush(struct sp_recording *recording)
{
    const struct sp_store *store = &recording->store;
    int result = 0;
    pthread_mutex_lock(&recording->spool_lock);
    if (!recording->sealed) {
        sp_spool_restore(&recording->spool);
        sp_spool_sync(&recording->spool);
        sp_store_sync(store);
        result = sp_store_is_on_disk(store) ? 0 : sp_store_save(store, store->path);
    }
    pthread_mutex_unlock(&recording->spool_lock);
    if (result < 0 || recording->sealed || !recording->mirror[0])
        return result;
    char folder[PATH_MAX];
    sp_path_parent(folder, store->path);
    return sp_mirror(folder, recording->mirror, SP_MIRROR_ALL, NULL) < 0 ? -1 : 0;
}

/* The holder may be this thread, interrupted by a signal handler that calls _exit(). */
static bool lock_spool_briefly(struct sp_recording *recording)
{
    struct timespec deadline = sp_deadline_in_ms(1000);
    return pthread_mutex_timedlock(&recording->spool_lock, &deadline) == 0;
}

/* If our own timeline filled the disk, its end is worth less than a profile of the statistics. */
static void make_room(struct sp_recording *recording, const char *folder)
{
    const struct sp_slab *last = &recording->store.slabs[recording->store.slab_count - 1];
    uint64_t wanted = (1 << 20) + 2 * (last->offset + last->size);
    struct statvfs disk;
    if (!recording->disk_was_full || statvfs(folder, &disk) < 0 ||
        (uint64_t)disk.f_bavail * disk.f_frsize >= wanted)
        return;
    recording->disk_was_full = false;
    recording->store.header->flags |= SP_JOURNAL_EVENTS_CUT;
    sp_spool_cut(&recording->spool, wanted);
}

static int save_store(const struct sp_store *store, const char *other_folder)
{
    char path[PATH_MAX];
    if (sp_store_is_on_disk(store) || sp_store_save(store, store->path) == 0)
        return 0;
    sp_path(path, "%s/%s", other_folder, basename(store->path));
    if (strcmp(path, store->path) == 0 || sp_store_save(store, path) < 0)
        return -1;
    unlink(store->path);
    return 0;
}

int sp_recording_save(struct sp_recording *recording, const char *other_folder,
                      bool for_other_nodes)
{
    bool locked = lock_spool_briefly(recording);
    if (locked) {
        make_room(recording, other_folder);
        sp_spool_restore(&recording->spool);
    }
    int result = save_store(&recording->store, other_folder);
    if (result == 0 && (for_other_nodes || !sp_is_safe_to_map(recording->store.path)))
        sp_store_sync(&recording->store);
    if (result == 0 && for_other_nodes)
        sp_spool_sync(&recording->spool);
    if (locked)
        pthread_mutex_unlock(&recording->spool_lock);
    return result;
}

void sp_recording_seal(struct sp_recording *recording)
{
    recording->sealed = true;
    /* An idle thread may hold the recording for long; the removed file should not take up space. */
    if (lock_spool_briefly(recording)) {
        sp_descriptor_close(&recording->spool.file);
        pthread_mutex_unlock(&recording->spool_lock);
    }
}

void sp_recording_vacate(struct sp_recording *recording)
{
    sp_recording_seal(recording);
    if (sp_store_is_on_disk(&recording->store) && !sp_is_safe_to_map(recording->store.path))
        sp_store_detach(&recording->store);
}

int sp_recording_pack(struct sp_recording *recording)
{
    const struct sp_store *store = &recording->store;
    if (!lock_spool_briefly(recording))
        return -1;
    uint64_t words = sp_packing_count_words(store);
    const char *note = NULL;
    if (words && recording->mirror[0] && sp_packing_backlog(store) >= SP_MIRROR_BACKLOG)
        note = SP_NOTE_BACKLOG;
    else if (words && recording->shares_max_events && !sp_budget_covers(recording, words))
        note = SP_NOTE_DEFAULT_SIZE;
    pthread_mutex_unlock(&recording->spool_lock);
    if (sp_packing_append(store, note) < 0)
        return -1;
    sp_recording_seal(recording);
    return 0;
}

/* Only the mirror can remove its copy without making this thread wait for the file server. */
void sp_recording_discard(struct sp_recording *recording)
{
    sp_recording_seal(recording);
    sp_budget_release(recording);
    recording->store.header->flags |= SP_JOURNAL_DISCARDED;
    unlink(recording->spool.path);
    if (!recording->mirror[0])
        unlink(recording->store.path);
}
