/* Threads make nested calls for ever. Each counts the calls that it has completed in the file that
 * is its argument: for each thread its id, then its calls of "outer" and of "inner". */
#include <fcntl.h>
#include <pthread.h>
#include <scope_profiler.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { THREADS = 3 };

struct progress {
    volatile int64_t tid, outer, inner;
    int64_t padding[5];
};

static void *work(void *argument)
{
    struct progress *progress = argument;
    int outer = sp_region("outer");
    int inner = sp_region("inner");
    progress->tid = gettid();
    for (;;) {
        sp_begin(outer);
        for (int i = 0; i < 3; i++) {
            sp_begin(inner);
            sp_end(inner);
            progress->inner++;
        }
        sp_end(outer);
        progress->outer++;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    size_t size = THREADS * sizeof(struct progress);
    int fd = argc == 2 ? open(argv[1], O_RDWR | O_CREAT, 0600) : -1;
    if (fd < 0 || ftruncate(fd, (off_t)size) != 0)
        return 1;
    struct progress *progress = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (puts("started") < 0 || fflush(stdout) != 0)
        return 1;
    pthread_t thread;
    for (int i = 1; i < THREADS; i++)
        pthread_create(&thread, NULL, work, &progress[i]);
    work(progress);
}
