/* Built without -fpie, it has stubs that stand for the functions whose addresses it takes. */
#include <scope_profiler.h>
#include <signal.h>

int main(void)
{
    __typeof__(signal) *volatile set_handler = signal;
    __typeof__(sigaction) *volatile set_action = sigaction;
    struct sigaction action;
    sp_init("own", 0);
    set_handler(SIGUSR1, SIG_IGN);
    set_action(SIGUSR1, 0, &action);
    return sp_finalize() != SP_OK || action.sa_handler != SIG_IGN;
}
