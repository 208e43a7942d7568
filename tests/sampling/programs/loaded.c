/* A library that is loaded and unloaded. NAME is its function. */
#ifndef NAME
#define NAME first
#endif

__attribute__((noinline)) static void NAME(int steps)
{
    for (volatile int step = 0; step < steps; step++)
        continue;
}

__attribute__((constructor)) static void start(void)
{
    NAME(1000);
}

void enter(int steps)
{
    NAME(steps);
    __asm__ volatile("");
}
