/* An address is a line of text by which a process finds the run that an ancestor has opened. It has
 * all that the process needs, which must not wait for a file server. Thread-safe; not collective.
 */
#ifndef SP_RUN_ADDRESS_H
#define SP_RUN_ADDRESS_H

#include "runtime/base/process.h"
#include "runtime/run/folder.h"

enum { SP_ADDRESS_SIZE = 512 };

/* The process that opened a run for its rank, and what its descendants inherit from it. */
struct sp_opener {
    struct sp_process process;
    struct sp_job job;
    bool exclusive_cpus;
    enum sp_backend backend; /* the one chosen, or SP_BACKEND_AUTO for no counters */
};

/* Writes an address without the run's options. Uses no heap. */
void sp_address_format(char text[SP_ADDRESS_SIZE], const struct sp_opener *opener,
                       const struct sp_run_folder *folder);

/* Reads such an address into `opener` and `folder`, whose options must be set. It leaves the
 * folder's kind and paths alone. Returns the text that follows, or NULL if it is malformed. */
const char *sp_address_parse(const char *text, struct sp_opener *opener,
                             struct sp_run_folder *folder);

/* Whether the address names this process as the opener. */
bool sp_address_is_of(const char *text, const struct sp_process *process);

/* The address of a program's own run, with its options, to be freed; or NULL. */
char *sp_session_address_create(const struct sp_opener *opener, const struct sp_run_folder *folder);

/* Reads such an address, up to a newline or NUL, and fills in all of `folder`. Returns false if it
 * is malformed. */
bool sp_session_address_parse(const char *text, struct sp_opener *opener,
                              struct sp_run_folder *folder);

#endif
