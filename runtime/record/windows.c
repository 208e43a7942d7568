#include "runtime/record/windows.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/base/files.h"
#include "runtime/base/stack.h"
#include "runtime/journal/mirror.h"
#include "runtime/record/budget.h"

bool sp_recording_affords_whole_window(struct sp_recording *recording)
{
    enum { FEW_LANES = 8 };
    pthread_mutex_lock(&recording->lock);
    bool is_small_child = recording->starts_small && recording->lane_count < FEW_LANES;
    bool affords = recording->spare_windows ||
                   (!is_small_child && recording->whole_windows * (uint64_t)SP_MAX_BLOCK_SIZE <
                                           sp_recording_allowance(recording, UINT64_MAX));
    pthread_mutex_unlock(&recording->lock);
    return affords;
}

struct sp_window sp_recording_take_window(struct sp_recording *recording, size_t size)
{
    size_t room = (size - offsetof(struct sp_window_block, words)) / sizeof(uint64_t);
    struct sp_window window = {.words = room < SP_SPOOL_WORDS ? (uint32_t)room : SP_SPOOL_WORDS};
    if (!recording->keeps_timeline)
        return window;
    pthread_mutex_lock(&recording->lock);
    struct sp_spare_window *spare = size == SP_MAX_BLOCK_SIZE ? recording->spare_windows : NULL;
    if (spare) {
        window = spare->window;
        recording->spare_windows = spare->next;
    } else {
        window.block = sp_store_allocate(&recording->store, size, &window.offset);
        recording->whole_windows += size == SP_MAX_BLOCK_SIZE;
    }
    pthread_mutex_unlock(&recording->lock);
    free(spare);
    if (window.block)
        sp_block_publish(&window.block->block, SP_BLOCK_WINDOW);
    return window;
}

void sp_recording_return_window(struct sp_recording *recording, struct sp_window window)
{
    struct sp_spare_window *spare = window.words == SP_SPOOL_WORDS ? malloc(sizeof *spare) : NULL;
    if (!spare)
        return;
    pthread_mutex_lock(&recording->lock);
    *spare = (struct sp_spare_window){window, recording->spare_windows};
    recording->spare_windows = spare;
    pthread_mutex_unlock(&recording->lock);
}

/* Someone may have removed the folder while the job runs. */
static void make_folder(void *path)
{
    char folder[PATH_MAX];
    sp_path_parent(folder, path);
    sp_make_folders(folder);
}

static int append(struct sp_recording *recording, struct sp_window_block *window)
{
    if (sp_spool_append(&recording->spool, window) == 0)
        return 0;
    if (errno != ENOENT || recording->spool.size > 0 || recording->may_outlive_run)
        return -1;
    sp_stack_call(SP_STACK_SMALL, make_folder, recording->spool.path);
    return sp_spool_append(&recording->spool, window);
}

static int append_uncounted(struct sp_recording *recording, struct sp_window_block *window)
{
    const struct sp_counter_plugin *counters = recording->counter_plugin;
    uint64_t before = recording->spool.size;
    if (counters)
        counters->begin_own_write();
    int result = append(recording, window);
    if (counters)
        counters->end_own_write(recording->spool.size - before);
    return result;
}

static bool has_room_for(struct sp_recording *recording, uint64_t events)
{
    if (recording->mirror[0] && sp_spool_backlog(&recording->spool) >= SP_MIRROR_BACKLOG) {
        sp_recording_report(recording, SP_TROUBLE_TIMELINE, SP_NOTE_BACKLOG);
        return false;
    }
    if (!recording->shares_max_events || sp_budget_covers(recording, events))
        return true;
    sp_recording_note(recording, SP_NOTE_DEFAULT_SIZE);
    return false;
}

int sp_recording_spool(struct sp_recording *recording, struct sp_window_block *window,
                       uint64_t events)
{
    pthread_mutex_lock(&recording->spool_lock);
    int result = -1;
    if (recording->sealed || !recording->keeps_timeline || !has_room_for(recording, events)) {
        recording->keeps_timeline = false;
    } else if ((result = append_uncounted(recording, window)) < 0) {
        recording->keeps_timeline = false;
        recording->disk_was_full = errno == ENOSPC || errno == EDQUOT;
        sp_recording_report(recording, SP_TROUBLE_TIMELINE,
                            "the timeline stopped because its journal cannot be written (%m); "
                            "statistics stay exact");
    } else if ((recording->spooled_events += events) >= recording->max_events &&
               !recording->shares_max_events) {
        recording->keeps_timeline = false;
        sp_recording_report(recording, SP_TROUBLE_TIMELINE,
                            "the timeline stopped at --max-size; statistics stay exact");
    }
    pthread_mutex_unlock(&recording->spool_lock);
    return result;
}
