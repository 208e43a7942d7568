/* How the SPANK plugin starts spank-task, the program that it puts in front of a task. */
#ifndef SP_SPANK_TASK_H
#define SP_SPANK_TASK_H

/* In lib/scope-profiler. Its arguments are the task's command. */
#define SP_SPANK_TASK "spank-task"

/* If this is set, it is the command's first word, and the arguments are the rest. */
#define SP_SPANK_PROGRAM_VARIABLE "SCOPE_PROFILER_LAUNCH_PROGRAM"

#endif
