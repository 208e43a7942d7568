/* The unwind plugin. libunwind sees this process as a remote one, since for its own it would call
 * dl_iterate_phdr(). A rule is found by taking one step with made-up registers. */
#include <errno.h>
#include <libunwind.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/install.h"
#include "runtime/base/interpose.h"
#include "runtime/plugins/unwind.h"

/* Exported for remote unwinders, though no header declares it. */
int UNW_OBJ(dwarf_search_unwind_table)(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                                       unw_proc_info_t *info, int needs_info, void *context);

/* No real address is near these. What is loaded from near one is its address with LOADED set. */
#define MADE_UP_SP UINT64_C(0x5100000100000000)
#define MADE_UP_FP UINT64_C(0x5200000100000000)
#define LOADED UINT64_C(0x0080000000000000)

struct stepping {
    struct sp_peeker *peeker;
    uintptr_t index;
    struct sp_registers registers;
    bool is_made_up, lacks_entry;
};

static unw_addr_space_t space;

static int find_procedure(unw_addr_space_t unused, unw_word_t ip, unw_proc_info_t *info,
                          int needs_info, void *context)
{
    /* Version 1, with the encodings that all linkers use. */
    static const unsigned char usual[] = {1, 0x1b, 0x03, 0x3b};
    enum { COUNT_OFFSET = 8, TABLE_OFFSET = 12 };
    struct stepping *stepping = context;
    (void)unused;
    const void *head = sp_peek(stepping->peeker, stepping->index, TABLE_OFFSET);
    unw_dyn_info_t table = {
        .end_ip = UINT64_MAX,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = stepping->index,
                  .table_len = sp_peek_number(stepping->peeker, stepping->index + COUNT_OFFSET),
                  .table_data = stepping->index + TABLE_OFFSET}};
    stepping->lacks_entry =
        !head || memcmp(head, usual, sizeof usual) != 0 ||
        UNW_OBJ(dwarf_search_unwind_table)(space, ip, &table, info, needs_info, context) < 0;
    return stepping->lacks_entry ? -UNW_ESTOPUNWIND : 0;
}

static bool is_near(uint64_t value, uint64_t base)
{
    return value - base + INT32_MAX <= 2 * (uint64_t)INT32_MAX;
}

static int access_memory(unw_addr_space_t unused, unw_word_t address, unw_word_t *value, int writes,
                         void *context)
{
    const struct stepping *stepping = context;
    (void)unused;
    if (writes)
        return -UNW_EINVAL;
    if (stepping->is_made_up && (is_near(address, MADE_UP_SP) || is_near(address, MADE_UP_FP)))
        *value = address | LOADED;
    else if (sp_peek(stepping->peeker, address, sizeof *value))
        *value = sp_peek_word(stepping->peeker, address);
    else
        return -UNW_EINVAL;
    return 0;
}

static int access_register(unw_addr_space_t unused, unw_regnum_t number, unw_word_t *value,
                           int writes, void *context)
{
    static const int in_context[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                     REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                     REG_R12, REG_R13, REG_R14, REG_R15};
    const struct sp_registers *registers = &((const struct stepping *)context)->registers;
    (void)unused;
    if (writes)
        return -UNW_EREADONLYREG;
    if (number == UNW_X86_64_RIP)
        *value = registers->ip;
    else if (number == UNW_X86_64_RSP)
        *value = registers->sp;
    else if (number == UNW_X86_64_RBP)
        *value = registers->fp;
    else if (registers->others && number >= 0 && number <= UNW_X86_64_R15)
        *value = (unw_word_t)registers->others->uc_mcontext.gregs[in_context[number]];
    else
        return -UNW_EBADREG;
    return 0;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the type is libunwind's
static int find_no_generated_code(unw_addr_space_t unused, unw_word_t *list, void *context)
{
    (void)unused, (void)list, (void)context;
    return -UNW_ENOINFO;
}

static void keep_info(unw_addr_space_t unused, unw_proc_info_t *info, void *context)
{
    (void)unused, (void)info, (void)context;
}

/* Returns what unw_step() does. */
static int take_step(struct stepping *stepping, struct sp_registers *caller)
{
    unw_cursor_t cursor;
    *caller = (struct sp_registers){0};
    int result = unw_init_remote(&cursor, space, stepping) < 0 ? -1 : unw_step(&cursor);
    if (result > 0 && (unw_get_reg(&cursor, UNW_REG_IP, &caller->ip) < 0 ||
                       unw_get_reg(&cursor, UNW_REG_SP, &caller->sp) < 0 ||
                       unw_get_reg(&cursor, UNW_X86_64_RBP, &caller->fp) < 0))
        return -1;
    return result;
}

static struct sp_rule find_rule(struct sp_peeker *peeker, uintptr_t index, uintptr_t ip)
{
    struct stepping stepping = {peeker, index, {ip, MADE_UP_SP, MADE_UP_FP, NULL}, true, false};
    struct sp_registers caller;
    int result = take_step(&stepping, &caller);
    if (stepping.lacks_entry)
        return SP_RULE_GUESSED;
    if (result == 0)
        return (struct sp_rule){.kind = SP_RULE_OUTERMOST};
    uint64_t base = is_near(caller.sp, MADE_UP_SP) ? MADE_UP_SP : MADE_UP_FP;
    int64_t fp_offset = caller.fp == MADE_UP_FP ? 0 : (int64_t)((caller.fp ^ LOADED) - caller.sp);
    if (result < 0 || !is_near(caller.sp, base) || (caller.ip ^ LOADED) != caller.sp - sizeof ip ||
        fp_offset < INT16_MIN || fp_offset > 0)
        return (struct sp_rule){.kind = SP_RULE_COMPLEX};
    return (struct sp_rule){(int32_t)(caller.sp - base), (int16_t)fp_offset,
                            base == MADE_UP_SP ? SP_RULE_FROM_SP : SP_RULE_FROM_FP};
}

static bool step(struct sp_peeker *peeker, uintptr_t index, struct sp_registers *registers)
{
    return take_step(&(struct stepping){peeker, index, *registers, false, false}, registers) > 0;
}

/* As it starts, libunwind 1.6 opens a pipe at the lowest descriptors, and keeps it. Only unwinding
 * of the local kind uses the pipe, and opens it if it is missing. */
static _Thread_local bool is_starting;

static int open_pipe(int ends[2], int flags)
{
    if (!is_starting)
        return pipe2(ends, flags);
    errno = EMFILE;
    return -1;
}

static bool is_libunwind(const char *object)
{
    return strstr(object, "/libunwind-") != NULL;
}

static bool make_address_space(void)
{
    unw_accessors_t accessors = {.find_proc_info = find_procedure,
                                 .put_unwind_info = keep_info,
                                 .get_dyn_info_list_addr = find_no_generated_code,
                                 .access_mem = access_memory,
                                 .access_reg = access_register};
    if (!(space = unw_create_addr_space(&accessors, 0)))
        return false;
    /* Its cache would outlive a library. This call also initialises libunwind. */
    return unw_set_caching_policy(space, UNW_CACHE_NONE) == 0;
}

static bool start(void)
{
    struct sp_wrapper wrappers[] = {SP_WRAPPER(pipe2, open_pipe, SP_REDIRECT_CALLS), {0}};
    sp_interpose(&(struct sp_interposer){.wrappers = wrappers, .takes_object = is_libunwind});
    is_starting = true;
    bool is_made = make_address_space();
    is_starting = false;
    return is_made;
}

SP_PLUGIN(struct sp_unwind_plugin) = {start, find_rule, step};
