/* Without the launcher's preload, sends the calls of pthread_create() and sigaltstack() that loaded
 * code makes to the sampler. */
#ifndef SP_SAMPLE_REDIRECT_H
#define SP_SAMPLE_REDIRECT_H

/* Not thread-safe. */
void sp_sampler_redirect_calls(void);

#endif
