/* A child that is killed, as a pool's workers are at its end, or that execs, cannot move its
 * journal into the pack. Not thread-safe. */
#ifndef SP_OBSERVER_DEAD_CHILDREN_H
#define SP_OBSERVER_DEAD_CHILDREN_H

/* Packs the small journals of dead children in the folder `journals`. */
void sp_dead_children_pack(const char *journals);

#endif
