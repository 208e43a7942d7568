/* What we tell the compiler. */
#ifndef SP_BASE_COMPILER_H
#define SP_BASE_COMPILER_H

#define SP_LIKELY(condition) __builtin_expect(!!(condition), 1)
#define SP_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define SP_INLINE inline __attribute__((always_inline))
#define SP_NOINLINE __attribute__((noinline))
#define SP_COLD __attribute__((noinline, cold))

#define SP_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

/* Known not to be exported: it is reached directly, and a use from outside fails to link. */
#define SP_PRIVATE __attribute__((visibility("hidden")))

/* One load away, and never allocated on first use. */
#define SP_FAST_TLS _Thread_local __attribute__((tls_model("initial-exec")))

#endif
