/* A process's identity as text for a file name, so that others can tell whether it still lives. */
#ifndef SP_WRITER_OWNER_H
#define SP_WRITER_OWNER_H

#include "runtime/base/process.h"

enum { SP_OWNER_SIZE = 56 };

void sp_owner_self(char owner[SP_OWNER_SIZE]);

/* Text that names no process counts as SP_ELSEWHERE. */
enum sp_liveness sp_owner_liveness(const char *owner);

#endif
