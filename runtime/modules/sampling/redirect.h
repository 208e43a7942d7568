/* Without the launcher's preload, sends the program's calls of pthread_create() and sigaltstack()
 * to the sampler. */
#ifndef SP_SAMPLING_REDIRECT_H
#define SP_SAMPLING_REDIRECT_H

/* Not thread-safe. */
void sp_sampler_redirect_calls(void);

#endif
