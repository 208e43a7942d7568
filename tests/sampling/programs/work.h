/* Uses a known amount of the calling thread's CPU time, on the line that says WORK(). */
#ifndef WORK_H
#define WORK_H

#include <time.h>

static inline double thread_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

#define WORK(milliseconds)                                                                         \
    for (double end = thread_milliseconds() + (milliseconds); thread_milliseconds() < end;)        \
        for (volatile int step = 0; step < 100000; step++)

#endif
