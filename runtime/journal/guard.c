#include "runtime/journal/guard.h"
#include "runtime/base/interpose.h"
#include "runtime/base/signal_forms.h"
#include "runtime/hooks.h"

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

static struct sigaction wanted; /* what the application takes to be in effect */
static _Atomic pid_t guarded_process;
/* Volatile, since libc declares that sigaction() never calls back. */
static SP_FAST_TLS volatile bool is_installing;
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

static void handle_bus_error(int number, siginfo_t *info, void *context);

static void install(const struct sigaction *action, struct sigaction *old)
{
    is_installing = true;
    sigaction(SIGBUS, action, old);
    is_installing = false;
}

/* The application's handler is called from ours, which so needs its mask and its choice of stack.
 */
static void install_in_front_of(const struct sigaction *action)
{
    struct sigaction ours = *action;
    if (action->sa_handler == SIG_DFL)
        ours.sa_flags = SA_ONSTACK | SA_RESTART;
    ours.sa_sigaction = handle_bus_error;
    ours.sa_flags = (ours.sa_flags | SA_SIGINFO) & (int)~SA_RESETHAND;
    wanted = *action;
    /* Programs that it starts inherit that a signal is ignored, but no handler. */
    install(action->sa_handler == SIG_IGN ? action : &ours, NULL);
}

static void handle_bus_error(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    bool rescued = info->si_code > 0 && rescue(info->si_addr);
    errno = saved_errno;
    struct sigaction action = wanted;
    if (rescued)
        return;
    if (action.sa_flags & SA_RESETHAND)
        wanted.sa_handler = SIG_DFL;
    if (action.sa_handler == SIG_DFL) {
        install(&(struct sigaction){.sa_handler = SIG_DFL}, NULL);
        raise(number);
    } else if (action.sa_flags & SA_SIGINFO) {
        action.sa_sigaction(number, info, context);
    } else {
        action.sa_handler(number);
    }
}

/* The child of a vfork() has actions of its own, but our memory. */
bool sp_hook_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    if (number != SIGBUS || is_installing || guarded_process != getpid())
        return false;
    /* A way that is not wrapped, such as sigset(), may have replaced ours. */
    struct sigaction before;
    install(NULL, &before);
    if (before.sa_sigaction == handle_bus_error)
        before = wanted;
    if (action && action->sa_sigaction != handle_bus_error)
        install_in_front_of(action);
    if (old)
        *old = before;
    return true;
}

static int set_action(int number, const struct sigaction *action, struct sigaction *old)
{
    return sp_hook_sigaction(number, action, old) ? 0 : sigaction(number, action, old);
}

static sighandler_t set_handler(int number, sighandler_t handler)
{
    return number == SIGBUS ? sp_signal_by(set_action, number, handler, SP_SIGNAL_BSD)
                            : signal(number, handler);
}

static sighandler_t set_handler_once(int number, sighandler_t handler)
{
    return sp_signal_by(set_action, number, handler, SP_SIGNAL_SYSV);
}

/* The wrappers call libc's functions, and must not take their addresses: those may be the program's
 * stubs, which lead back here. */
void sp_guard_follow_handlers(void)
{
    static struct sp_wrapper wrappers[] = {
        SP_WRAPPER(sigaction, set_action, SP_REDIRECT_ALL),
        SP_WRAPPER(signal, set_handler, SP_REDIRECT_ALL),
        SP_WRAPPER(__sysv_signal, set_handler_once, SP_REDIRECT_ALL),
        {0},
    };
    static struct sp_interposer interposer = {.wrappers = wrappers, .replaces_preload = true};
    sp_interpose(&interposer);
}

static void note_process(void)
{
    guarded_process = getpid();
}

static void install_handler(void)
{
    struct sigaction present;
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    install(NULL, &present);
    install_in_front_of(&present);
    note_process();
    pthread_atfork(NULL, NULL, note_process);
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
