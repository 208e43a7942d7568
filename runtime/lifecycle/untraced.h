/* Tells of a Python that `scope-launch --recursive` cannot trace. */
#ifndef SP_LIFECYCLE_UNTRACED_H
#define SP_LIFECYCLE_UNTRACED_H

/* Once the process has joined the launcher's run, with its arguments. Warns and leaves a note. */
void sp_untraced_report(char *const *arguments);

#endif
