/* The switch by which another process turns a running process's recording on and off. It is a word
 * in the mapped journal, so it takes neither a signal nor a thread. Thread-safe. */
#ifndef SP_JOURNAL_SWITCH_H
#define SP_JOURNAL_SWITCH_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/base/error.h"
#include "runtime/journal/format.h"

enum sp_switch_result {
    SP_SWITCH_FAILED = -1,
    SP_SWITCH_CHANGED,
    SP_SWITCH_UNCHANGED,
    SP_SWITCH_OUT_OF_REACH, /* it has ended, or is on another node, which would not see our store */
};

/* Returns whether that changed it. `now_ns` is on the monotonic clock. */
bool sp_switch_set(struct sp_switch *on_off, bool is_off, int64_t now_ns);

/* Switches the process that has this journal. New processes of its rank inherit the state. */
enum sp_switch_result sp_switch_journal(const char *journal, bool is_off, struct sp_error *error);

/* Whether the journal's rank was last switched to this on/off state. */
bool sp_switch_was_set(const char *journal, bool is_off);

#endif
