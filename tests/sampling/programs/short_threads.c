/* Threads that each live for less than the kernel's tick. Prints their CPU seconds. */
#include <pthread.h>
#include <stdio.h>

#include "work.h"

static double milliseconds;

static void *work(void *unused)
{
    WORK(0.5); /* brief */
    milliseconds += thread_milliseconds();
    return unused;
}

int main(void)
{
    while (milliseconds < 600) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, work, NULL) != 0)
            return 1;
        pthread_join(thread, NULL);
    }
    printf("%f\n", milliseconds / 1e3);
    return 0;
}
