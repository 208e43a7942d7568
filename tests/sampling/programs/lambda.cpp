// gcc describes a lambda inside the function that has it.
#include "work.h"

static inline __attribute__((always_inline)) void inlined()
{
    WORK(50); /* inlined */
}

int main()
{
    auto lambda = []() __attribute__((noinline))
    {
        inlined(); /* calls inlined */
    };
    lambda();
}
