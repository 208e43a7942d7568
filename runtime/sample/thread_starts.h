/* Without the launcher's preload, has the sampler know the threads that loaded code starts. */
#ifndef SP_SAMPLE_THREAD_STARTS_H
#define SP_SAMPLE_THREAD_STARTS_H

/* Not thread-safe. */
void sp_thread_starts_follow(void);

#endif
