/* Brackets work that makes system calls on an application's thread: errno is kept, and the thread
 * cannot be cancelled while it holds one of our locks. */
#ifndef SP_RECORD_SHELTER_H
#define SP_RECORD_SHELTER_H

#include <errno.h>
#include <pthread.h>

struct sp_shelter {
    int saved_errno, cancel_state;
};

static inline struct sp_shelter sp_shelter_enter(void)
{
    struct sp_shelter shelter = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &shelter.cancel_state);
    return shelter;
}

static inline void sp_shelter_leave(struct sp_shelter shelter)
{
    pthread_setcancelstate(shelter.cancel_state, &shelter.cancel_state);
    errno = shelter.saved_errno;
}

#endif
