/* Tells of a Python that `scope-launch --recursive` cannot trace. */
#ifndef SP_LIFECYCLE_UNTRACED_H
#define SP_LIFECYCLE_UNTRACED_H

/* Warns and leaves a note if `arguments` start such a Python. The process must have joined the
 * launcher's run. */
void sp_untraced_report(char *const *arguments);

#endif
