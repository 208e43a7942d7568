/* The helper is a program that runs a back end on behalf of another process, its client.
 *
 * It keeps from the application all that LIKWID does to its process: it prints, calls exit(),
 * forks, changes the environment and the CPU binding, keeps descriptors, and leaves an access
 * daemon as a child. The helper also releases the hardware however the client ends. For PAPI it
 * only makes the trial run.
 *
 * The two share one mapping and no descriptor. The client holds a lock on the mapped file, which
 * lasts as long as its mapping, so the helper learns of an exit, a kill and an exec alike. */
#ifndef SP_COUNTERS_CHANNEL_H
#define SP_COUNTERS_CHANNEL_H

#include <semaphore.h>
#include <stdatomic.h>

#include "counters/backend.h"
#include "counters/likwid/markers.h"

enum { SP_CHANNEL_FD = 3 };

enum sp_command {
    SP_COMMAND_DESCRIBE,
    SP_COMMAND_START,
    SP_COMMAND_READ,
    SP_COMMAND_START_MARKERS,
    SP_COMMAND_BEGIN_MARKER,
    SP_COMMAND_END_MARKER,
    SP_COMMAND_STOP, /* the helper answers, and exits */
};

struct sp_channel {
    sem_t asked, answered;
    struct sp_process helper;
    atomic_bool has_begun; /* `helper` is filled in */
    pid_t client;

    enum sp_command command;
    int cpu; /* to read or to mark; -1 is the whole rank */
    int result;
    char tag[SP_MARKER_TAG_SIZE];
    double values[SP_MAX_COUNTERS];
    struct sp_error error;
    struct sp_machine machine;
    struct sp_setup setup;
};

/* The client's end. All zeros is a closed one. Not thread-safe, and unusable in a forked child. */
struct sp_helper {
    struct sp_channel *channel; /* NULL once closed */
    pid_t pid;
    int cpu; /* that we last bound it to, or -1 */
};

/* Starts a helper for the plugin of this name. It is not our child, and raises no SIGCHLD. */
int sp_helper_open(struct sp_helper *helper, const char *plugin, struct sp_error *error);

/* Runs a command on what the channel holds. A helper that dies or hangs is closed. Uses no heap. */
int sp_helper_call(struct sp_helper *helper, enum sp_command command, struct sp_error *error);

/* Binds the helper to the calling thread's CPU, which is free while that thread waits for it. */
void sp_helper_draw_near(struct sp_helper *helper);

/* Waits until the hardware is released. Uses no heap. */
void sp_helper_close(struct sp_helper *helper);

#endif
