/* Tells when a program has begun to take itself apart. What its destructors or its interpreter free
 * from then on was held to the end, and a leak would vanish if it counted as freed. */
#ifndef SP_MEMORY_ENDING_H
#define SP_MEMORY_ENDING_H

#include <stdbool.h>

/* `before` is called as exit() begins. Not thread-safe. Only the first call counts. */
void sp_ending_watch(void (*before)(void));

/* Signal-safe. */
bool sp_ending_has_begun(void);

#endif
