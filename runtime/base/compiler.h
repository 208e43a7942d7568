/* What the hot paths tell the compiler. */
#ifndef SP_BASE_COMPILER_H
#define SP_BASE_COMPILER_H

#define SP_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SP_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SP_INLINE inline __attribute__((always_inline))
#define SP_NOINLINE __attribute__((noinline))
#define SP_COLD __attribute__((noinline, cold))

#endif
