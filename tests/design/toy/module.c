#include "runtime/modules/module.h"

#include <stdlib.h>

#include "runtime/base/interpose.h"
#include "runtime/journal/category.h"
#include "runtime/own_work.h"
#include "runtime/record/clock.h"
#include "runtime/record/routes.h"
#include "runtime/record/tables.h"

extern const struct sp_table_description sp_toy_shelves, sp_toy_fetches, sp_toy_rate,
    sp_toy_operations;

static struct sp_recording *current;
static atomic_int ticks;
static bool was_forked;

static bool has_totals(void)
{
    return !getenv("TOY_WITHOUT_TOTALS");
}

/* The program calls these two, where a real module would wrap a function. */
__attribute__((visibility("default"))) void toy_fetch(const char *shelf, int64_t bytes)
{
    if (!current)
        return;
    SP_OWN_WORK_SCOPE;
    union sp_cell path = sp_path_cell(sp_routes_current_lane(current));
    union sp_cell now = {(int64_t)sp_clock_ticks()};
    union sp_cell size = {bytes};
    union sp_cell waited = {now.number - (int64_t)current->start_ticks};
    union sp_cell caller = {.code = (char *)__builtin_return_address(0) - 1};
    if (has_totals())
        sp_table_add(current, &sp_toy_shelves,
                     (union sp_cell[]){
                         path, {.string = shelf}, caller, {1}, size, size, size, size, waited});
    sp_table_add(current, &sp_toy_fetches, (union sp_cell[]){path, now, size});
    sp_table_add(current, &sp_toy_rate, (union sp_cell[]){now, {bytes > 50}, {1}});
}

__attribute__((visibility("default"))) int toy_ticks(void)
{
    return current ? ticks : -1;
}

static int (*next_rmdir)(const char *path);
static int rmdir_region;

static int record_rmdir(const char *path)
{
    struct sp_wrapped_call call;
    if (!sp_file_call_begin(&call, rmdir_region))
        return next_rmdir(path);
    int result = next_rmdir(path);
    sp_file_call_end(&call, true);
    return result;
}

static void wrap_rmdir(struct sp_recording *recording)
{
    static struct sp_wrapper wrappers[] = {
        SP_WRAPPER(rmdir, record_rmdir, SP_REDIRECT_ALL, (void **)&next_rmdir), {0}};
    static struct sp_interposer interposer = {.wrappers = wrappers};
    rmdir_region = sp_wrapped_region("rmdir", "", SP_CATEGORY_IO);
    sp_channels_record_calls(recording, SP_CLASS_FILE);
    sp_interpose(&interposer);
}

static void count(struct sp_recording *recording, const char *operation)
{
    if (has_totals())
        sp_table_add(recording, &sp_toy_operations, (union sp_cell[]){{.string = operation}, {1}});
}

static bool open_recording(struct sp_recording *recording, const struct sp_options *options)
{
    if (!sp_options_number(options, "toy"))
        return false;
    count(current = recording, was_forked ? "open in a child" : "open");
    wrap_rmdir(recording);
    return true;
}

static void tick(struct sp_recording *recording)
{
    count(recording, "tick");
    ticks++;
}

static void flush(struct sp_recording *recording)
{
    count(recording, "flush");
}

static void close_recording(struct sp_recording *recording, bool is_normal)
{
    if (is_normal)
        count(recording, "close");
}

static void forked(void)
{
    current = NULL;
    was_forked = true;
}

const struct sp_module sp_toy_module = {.open = open_recording,
                                        .tick = tick,
                                        .flush = flush,
                                        .close = close_recording,
                                        .forked = forked};
