/* The ./app of the manual's examples. It runs for as long as the file "hold" exists. */
#include <scope_profiler.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    int solve = sp_region("solve");
    do {
        sp_begin(solve);
        usleep(10000);
        sp_end(solve);
    } while (access("hold", F_OK) == 0);
    if (argc > 1 && strcmp(argv[1], "--die") == 0)
        raise(SIGKILL);
    return 0;
}
