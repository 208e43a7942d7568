/* A line of text by which a child process finds its parent's run. It has all that the child needs,
 * which must not wait for a file server. Thread-safe; not collective. */
#ifndef SP_LIFECYCLE_ADDRESS_H
#define SP_LIFECYCLE_ADDRESS_H

#include "runtime/lifecycle/participant.h"

/* The address of that part of the participant's run, to be freed; or NULL. */
char *sp_address_create(const struct sp_participant *participant, int sequence);

/* Fills in the folder, job and counters of a participant that is no opener. The address ends at a
 * newline or NUL. Returns false unless that part is being recorded on this node. */
bool sp_address_read(const char *address, struct sp_participant *participant);

#endif
