#include "runtime/stacks/python.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "runtime/base/process.h"
#include "runtime/base/times.h"

/* Offsets that all versions share. */
enum {
    OBJECT_TYPE = 8,
    OBJECT_LENGTH = 16,
    BYTES_CONTENT = 32,
    STR_STATE = 32,
    FRAME_IS_ENTRY_3_11 = 68,
    FRAME_OWNER = 70,
    CODE_FIRST_TRACEABLE_3_13 = 184,
};

enum { STR_IS_COMPACT = 0x20, STR_IS_ASCII = 0x40, OWNED_BY_C_STACK = 3, MAX_CHARACTERS = 4096 };

/* A "call" is the record that each native call of the interpreter keeps on the C stack. */
struct layout {
    int minor;
    uint8_t thread_frame, thread_call, call_frame, call_previous;
    uint8_t frame_previous, frame_code, frame_instruction;
    uint8_t code_file, code_name, code_lines, code_first_line, code_instructions;
    uint8_t ascii_content, str_content;
};

static const struct layout layouts[] = {
    {10, 24, 48, 0, 8, 24, 32, 96, 104, 112, 120, 40, 0, 48, 72},
    {11, 0, 56, 8, 16, 48, 32, 56, 112, 128, 136, 72, 184, 48, 72},
    {12, 0, 56, 0, 8, 8, 0, 56, 112, 128, 136, 68, 192, 40, 56},
    {13, 72, 0, 0, 0, 8, 0, 56, 112, 128, 136, 68, 200, 40, 56},
};

static const struct layout *_Atomic layout; /* set last */
static void *(*this_thread)(void);
static int (*line_of_offset)(const void *code, int offset);
static uintptr_t code_type, bytes_type;
static int64_t start_ns;

/* The kernel rounds a process's start down to a tick, and Python needs longer than that to start.
 */
static int64_t find_start_ns(void)
{
    int (*is_initialized)(void);
    *(void **)&is_initialized = dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    int64_t now_ns = sp_clock_ns(CLOCK_REALTIME);
    if (is_initialized && !is_initialized())
        return now_ns;
    int64_t born_ns = (int64_t)(sp_process_self().born + 1) * (1000000000 / sysconf(_SC_CLK_TCK));
    return now_ns - (sp_clock_ns(CLOCK_BOOTTIME) - born_ns);
}

int64_t sp_python_start_ns(void)
{
    return start_ns;
}

const char *sp_python_prepare(void)
{
    const char *(*get_version)(void);
    /* A forked child may find the loader locked for good, and has its parent's interpreter. */
    static pid_t process;
    if (layout || (process && process != getpid()))
        return NULL;
    process = getpid();
    *(void **)&get_version = dlsym(RTLD_DEFAULT, "Py_GetVersion");
    dlerror();
    if (!get_version)
        return NULL;
    start_ns = find_start_ns();
    *(void **)&this_thread = dlsym(RTLD_DEFAULT, "PyGILState_GetThisThreadState");
    *(void **)&line_of_offset = dlsym(RTLD_DEFAULT, "PyCode_Addr2Line");
    code_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyCode_Type");
    bytes_type = (uintptr_t)dlsym(RTLD_DEFAULT, "PyBytes_Type");
    /* Only a build without the GIL has it, and its objects are laid out otherwise. */
    bool is_usual = !dlsym(RTLD_DEFAULT, "_Py_DecRefShared") && this_thread && line_of_offset;
    dlerror();
    const char *version = get_version();
    long minor = strncmp(version, "3.", 2) == 0 ? strtol(version + 2, NULL, 10) : 0;
    for (size_t i = 0; is_usual && i < sizeof layouts / sizeof *layouts; i++)
        if (layouts[i].minor == minor)
            layout = &layouts[i];
    return layout ? NULL
                  : "stacks have no Python frames, which need CPython 3.10 to 3.13 with the GIL";
}

uintptr_t sp_python_address(void)
{
    return layout ? (uintptr_t)line_of_offset : 0;
}

static bool read_text(struct sp_peeker *peeker, uintptr_t field, struct sp_python_text *text)
{
    uintptr_t str = sp_peek_word(peeker, field);
    uint32_t state = sp_peek_number(peeker, str + STR_STATE);
    uintptr_t length = sp_peek_word(peeker, str + OBJECT_LENGTH);
    uintptr_t content = str + (state & STR_IS_ASCII ? layout->ascii_content : layout->str_content);
    if (!(state & STR_IS_COMPACT))
        content = sp_peek_word(peeker, str + layout->str_content);
    text->width = state >> 2 & 7;
    text->length = length < MAX_CHARACTERS ? (uint32_t)length : MAX_CHARACTERS;
    text->characters = sp_peek(peeker, content, (size_t)text->length * text->width);
    return text->characters && (text->width == 1 || text->width == 2 || text->width == 4);
}

/* A frame that is being pushed or popped may have code that is not there. */
static bool is_live_code(struct sp_peeker *peeker, uintptr_t code)
{
    if (!sp_peek(peeker, code, UINT8_MAX) || sp_peek_word(peeker, code + OBJECT_TYPE) != code_type)
        return false;
    uintptr_t lines = sp_peek_word(peeker, code + layout->code_lines);
    return sp_peek_word(peeker, lines + OBJECT_TYPE) == bytes_type &&
           sp_peek_word(peeker, code) - 1 < UINT32_MAX &&
           sp_peek_word(peeker, lines) - 1 < UINT32_MAX &&
           sp_peek(peeker, lines + BYTES_CONTENT, sp_peek_word(peeker, lines + OBJECT_LENGTH));
}

/* 3.13 runs code of its own below a constructor, which never comes to a traceable instruction. */
static bool is_hidden(struct sp_peeker *peeker, uintptr_t code)
{
    return layout->minor == 13 && sp_peek_number(peeker, code + CODE_FIRST_TRACEABLE_3_13) >=
                                      sp_peek_word(peeker, code + OBJECT_LENGTH);
}

static bool read_frame(struct sp_peeker *peeker, uintptr_t address, struct sp_python_frame *frame)
{
    uintptr_t code = sp_peek_word(peeker, address + layout->frame_code);
    if (!is_live_code(peeker, code) || is_hidden(peeker, code) ||
        !read_text(peeker, code + layout->code_file, &frame->file) ||
        !read_text(peeker, code + layout->code_name, &frame->function))
        return false;
    uintptr_t field = address + layout->frame_instruction;
    int64_t offset =
        layout->minor == 10
            ? 2 * (int64_t)(int32_t)sp_peek_number(peeker, field)
            : (int64_t)(sp_peek_word(peeker, field) - code - layout->code_instructions);
    /* A traced function's lines are in an array, which Python reads without a check. */
    uintptr_t length =
        layout->minor == 10 ? INT32_MAX : 2 * sp_peek_word(peeker, code + OBJECT_LENGTH);
    bool has_begun = offset >= 0 && (uintptr_t)offset < length;
    frame->line = has_begun ? line_of_offset(sp_peek(peeker, code, 1), (int)offset) : -1;
    if (frame->line <= 0)
        frame->line = (int32_t)sp_peek_number(peeker, code + layout->code_first_line);
    return true;
}

static uint8_t byte_at(struct sp_peeker *peeker, uintptr_t address)
{
    const uint8_t *byte = sp_peek(peeker, address, 1);
    return byte ? *byte : 0;
}

/* Up to 3.11 the calls are a list of their own. Later, each is a frame below those that it runs. */
size_t sp_python_walk(struct sp_peeker *peeker, struct sp_python_frame *frames, size_t capacity)
{
    uintptr_t thread = layout ? (uintptr_t)this_thread() : 0;
    if (!thread)
        return 0;
    uintptr_t call = layout->thread_call ? sp_peek_word(peeker, thread + layout->thread_call) : 0;
    uintptr_t at = sp_peek_word(peeker, layout->thread_frame ? thread + layout->thread_frame
                                                             : call + layout->call_frame);
    size_t count = 0;
    size_t anchored = 0;
    for (size_t steps = 0; at && count < capacity && steps < 2 * capacity; steps++) {
        bool is_call = layout->minor >= 12 && byte_at(peeker, at + FRAME_OWNER) == OWNED_BY_C_STACK;
        if (!is_call && read_frame(peeker, at, &frames[count]))
            frames[count++].anchor = layout->minor < 12 ? call : UINTPTR_MAX;
        for (; is_call && anchored < count; anchored++)
            frames[anchored].anchor = at;
        if (layout->minor == 10 ||
            (layout->minor == 11 && byte_at(peeker, at + FRAME_IS_ENTRY_3_11)))
            call = sp_peek_word(peeker, call + layout->call_previous);
        at = sp_peek_word(peeker, at + layout->frame_previous);
    }
    return count;
}

static uint32_t character_at(struct sp_python_text text, uint32_t index)
{
    return text.width == 1   ? ((const uint8_t *)text.characters)[index]
           : text.width == 2 ? ((const uint16_t *)text.characters)[index]
                             : ((const uint32_t *)text.characters)[index];
}

size_t sp_python_encode(struct sp_python_text text, char *out, size_t room)
{
    static const uint8_t leads[] = {0, 0xc0, 0xe0, 0xf0};
    size_t size = 0;
    for (uint32_t i = 0; i < text.length && size + sizeof(uint32_t) < room; i++) {
        uint32_t c = character_at(text, i);
        /* A file name's byte that was not UTF-8 becomes that byte again. */
        bool is_byte = c < 0x80 || (c >= 0xdc80 && c <= 0xdcff);
        int more = is_byte ? 0 : c < 0x800 ? 1 : c < 0x10000 ? 2 : 3;
        out[size++] = (char)(c ? leads[more] | c >> 6 * more : '?');
        while (more-- > 0)
            out[size++] = (char)(0x80 | (c >> 6 * more & 0x3f));
    }
    out[size] = '\0';
    return size + 1;
}
