#include "runtime/stacks/native.h"

#include <pthread.h>
#include <string.h>

#include "runtime/base/install.h"
#include "runtime/plugins/unwind.h"
#include "runtime/stacks/lock.h"

enum { CACHE_BITS = 13 };

static const struct sp_unwind_plugin *_Atomic unwinder;
static sp_signal_lock unwinder_lock;
static atomic_int forks_under_way;

/* Rules by instruction. An entry that two threads wrote at once fits no key. */
static struct cached_rule {
    _Atomic uint64_t key_xor_rule, rule;
} cache[1 << CACHE_BITS];

#if defined(__x86_64__)
static struct sp_registers registers_of(const ucontext_t *context)
{
    const greg_t *all = context->uc_mcontext.gregs;
    return (struct sp_registers){(uintptr_t)all[REG_RIP], (uintptr_t)all[REG_RSP],
                                 (uintptr_t)all[REG_RBP], context};
}

/* The syscall instruction keeps its return address in rcx. */
bool sp_native_was_in_system_call(const ucontext_t *context)
{
    return context->uc_mcontext.gregs[REG_RCX] == context->uc_mcontext.gregs[REG_RIP];
}
#else
/* There is no unwind plugin here, so neither is called. */
static struct sp_registers registers_of(const ucontext_t *context)
{
    return (struct sp_registers){.others = context};
}

bool sp_native_was_in_system_call(const ucontext_t *context)
{
    return !context;
}
#endif

/* A child must not inherit libunwind's own locks taken. Nor may a thread wait for a fork, which
 * may be waiting for that thread to leave malloc(). */
static bool enter_unwinder(void)
{
    if (forks_under_way > 0 || !sp_signal_lock_take(&unwinder_lock))
        return false;
    if (forks_under_way == 0)
        return true;
    sp_signal_lock_release(&unwinder_lock);
    return false;
}

static void begin_fork(void)
{
    forks_under_way++;
    if (sp_signal_lock_take(&unwinder_lock))
        sp_signal_lock_release(&unwinder_lock);
}

static void end_fork_in_parent(void)
{
    forks_under_way--;
}

static void end_fork_in_child(void)
{
    forks_under_way = 0;
}

static struct sp_error failure;

void __tsan_init(void) __attribute__((weak)); // NOLINT(bugprone-reserved-identifier)

static void load_unwinder(void)
{
    if (__tsan_init) {
        sp_fail(&failure,
                "ThreadSanitizer would take the profiler's stacks for races, and fail the program");
        return;
    }
    const struct sp_unwind_plugin *plugin = sp_plugin_load("unwind", &failure);
    if (!plugin)
        return;
    if (plugin->start() && pthread_atfork(begin_fork, end_fork_in_parent, end_fork_in_child) == 0)
        unwinder = plugin;
    else
        sp_fail(&failure, "out of memory");
}

int sp_native_prepare(struct sp_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_unwinder);
    return unwinder ? 0 : sp_fail(error, "%s", failure.text);
}

static struct sp_rule rule_at(struct sp_peeker *peeker, const struct sp_binary *binary,
                              uintptr_t ip)
{
    uint64_t key = (uint64_t)(binary->number + 1) << 48 | (ip - binary->start);
    struct cached_rule *cached = &cache[key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - CACHE_BITS)];
    uint64_t bits = cached->rule;
    struct sp_rule rule = {.kind = SP_RULE_OUTERMOST};
    if (!binary->unwind_index)
        return SP_RULE_GUESSED;
    if ((cached->key_xor_rule ^ bits) == key) {
        memcpy(&rule, &bits, sizeof rule);
    } else if (enter_unwinder()) {
        rule = unwinder->find_rule(peeker, binary->unwind_index, ip);
        sp_signal_lock_release(&unwinder_lock);
        memcpy(&bits, &rule, sizeof bits);
        cached->rule = bits;
        cached->key_xor_rule = key ^ bits;
    }
    return rule;
}

static bool step(struct sp_peeker *peeker, const struct sp_binary *binary,
                 struct sp_registers *registers)
{
    struct sp_rule rule = rule_at(peeker, binary, registers->ip);
    if (rule.kind == SP_RULE_OUTERMOST)
        return false;
    if (rule.kind == SP_RULE_COMPLEX) {
        if (!enter_unwinder())
            return false;
        bool has_stepped = unwinder->step(peeker, binary->unwind_index, registers);
        sp_signal_lock_release(&unwinder_lock);
        return has_stepped;
    }
    uintptr_t sp = (rule.kind == SP_RULE_FROM_SP ? registers->sp : registers->fp) + rule.size;
    if (sp <= registers->sp)
        return false;
    uintptr_t fp = rule.fp_offset ? sp_peek_word(peeker, sp + rule.fp_offset) : registers->fp;
    *registers = (struct sp_registers){sp_peek_word(peeker, sp - sizeof sp), sp, fp, NULL};
    return true;
}

size_t sp_native_walk(struct sp_peeker *peeker, const ucontext_t *context,
                      struct sp_native_frame *frames, size_t capacity)
{
    struct sp_registers registers = registers_of(context);
    const struct sp_binary *binary = NULL;
    size_t count = 0;
    for (bool goes_on = true; goes_on && count < capacity; registers.ip--) {
        if (!sp_binary_has(binary, registers.ip) && !(binary = sp_binary_at(peeker, registers.ip)))
            break;
        struct sp_native_frame *frame = &frames[count++];
        *frame = (struct sp_native_frame){binary, registers.ip, registers.sp};
        if ((goes_on = step(peeker, binary, &registers)))
            frame->frame_end = registers.sp;
    }
    return count;
}
