/* Knows nothing of the profiler. */
#include <stdio.h>

int main(int argc, char **argv)
{
    printf("hello from %s\n", argv[0]);
    return argc - 1;
}
