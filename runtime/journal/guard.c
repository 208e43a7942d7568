#include "runtime/journal/guard.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

enum { MAX_RANGES = 256 };

static struct range {
    char *_Atomic memory; /* claims the slot */
    atomic_size_t size;   /* set last */
    atomic_int *failure;
} ranges[MAX_RANGES];

static struct sigaction previous;
static size_t page_size;

/* A page that cannot be written can often still be read; the system call fails if not. */
static bool replace_page(char *address)
{
    char *page = address - (uintptr_t)address % page_size;
    char *copy = mmap(NULL, page_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (copy == MAP_FAILED)
        return false;
    process_vm_readv(getpid(), &(struct iovec){copy, page_size}, 1,
                     &(struct iovec){page, page_size}, 1, 0);
    return mremap(copy, page_size, page_size, MREMAP_MAYMOVE | MREMAP_FIXED, page) != MAP_FAILED;
}

static bool rescue(char *address)
{
    for (struct range *range = ranges; range < ranges + MAX_RANGES; range++) {
        size_t size = range->size;
        if ((uintptr_t)address - (uintptr_t)range->memory < size && replace_page(address)) {
            *range->failure = EIO;
            return true;
        }
    }
    return false;
}

static void handle_bus_error(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    bool is_fault = info->si_code > 0;
    bool rescued = is_fault && rescue(info->si_addr);
    errno = saved_errno;
    if (rescued || (previous.sa_handler == SIG_IGN && !is_fault))
        return;
    if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
    } else if (previous.sa_flags & SA_SIGINFO) {
        previous.sa_sigaction(number, info, context);
    } else {
        previous.sa_handler(number);
    }
}

static void install_handler(void)
{
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    struct sigaction action = {.sa_sigaction = handle_bus_error,
                               .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigaction(SIGBUS, &action, &previous);
}

void sp_guard_add(char *memory, size_t size, atomic_int *failure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, install_handler);
    for (struct range *range = ranges; range < ranges + MAX_RANGES; range++) {
        char *vacant = NULL;
        if (atomic_compare_exchange_strong(&range->memory, &vacant, memory)) {
            range->failure = failure;
            range->size = size;
            return;
        }
    }
}

void sp_guard_remove(const char *memory)
{
    for (struct range *range = ranges; range < ranges + MAX_RANGES; range++) {
        if (range->memory == memory) {
            range->size = 0;
            range->memory = NULL;
        }
    }
}
