#include "runtime/stacks/binaries.h"

#include <elf.h>
#include <limits.h>
#include <string.h>

#include "runtime/base/times.h"
#include "runtime/stacks/lock.h"
#include "runtime/stacks/proc_file.h"

enum { MAX_BINARIES = 4096, TRUST_NS = 1000000000, RETRY_NS = 100000000 };

static struct sp_binary binaries[MAX_BINARIES];
static _Atomic uint32_t binary_count;

static sp_signal_lock lock; /* for additions, and for what follows */
static char names[MAX_BINARIES * 128];
static size_t names_used;
static struct sp_proc_file maps;
static int64_t next_search_ns; /* a search is slow, and stray addresses keep coming */

struct mapping {
    uintptr_t start, end, offset;
    uint64_t inode;
    bool is_code;
    const char *file;
    uintptr_t file_start; /* where the first bytes of its file are mapped, or 0 */
};

static uint64_t take_number(const char **text, unsigned base)
{
    static const char digits[] = "0123456789abcdef";
    uint64_t number = 0;
    for (const char *digit; (digit = memchr(digits, **text, base)); ++*text)
        number = number * base + (uint64_t)(digit - digits);
    return number;
}

static const char *next_field(const char *text)
{
    text += strcspn(text, " ");
    return text + strspn(text, " ");
}

/* `mapping` holds the line before. */
static void parse_mapping(struct mapping *mapping, const char *line)
{
    uint64_t previous_inode = mapping->inode;
    mapping->start = take_number(&line, 16);
    line += *line == '-';
    mapping->end = take_number(&line, 16);
    line = next_field(line);
    mapping->is_code = strlen(line) > 2 && line[2] == 'x';
    line = next_field(line);
    mapping->offset = take_number(&line, 16);
    line = next_field(next_field(line));
    uint64_t inode = take_number(&line, 10);
    mapping->file = next_field(line);
    if (!*mapping->file)
        return;
    mapping->inode = inode;
    if (mapping->offset == 0)
        mapping->file_start = mapping->start;
    else if (inode != previous_inode)
        mapping->file_start = 0;
}

/* The process's own list is empty once its first thread has ended. A thread's ends with it. */
static int get_maps(void)
{
    static const char path[] = "/proc/thread-self/maps";
    int fd = sp_proc_file_get(&maps, path);
    if (fd < 0 || (read(fd, &(char){0}, 1) == 1 && lseek(fd, 0, SEEK_SET) == 0))
        return fd;
    sp_proc_file_put(&maps, fd);
    sp_proc_file_close(&maps);
    return sp_proc_file_get(&maps, path);
}

void sp_binaries_prepare(void)
{
    if (!sp_signal_lock_take(&lock))
        return;
    sp_proc_file_put(&maps, get_maps());
    sp_signal_lock_release(&lock);
}

static bool find_mapping(struct mapping *mapping, uintptr_t address)
{
    static char text[2 * PATH_MAX + 1];
    int fd = get_maps();
    size_t kept = 0;
    for (ssize_t size; fd >= 0 && mapping->end <= address &&
                       (size = read(fd, text + kept, sizeof text - 1 - kept)) > 0;) {
        char *line = text;
        text[kept + (size_t)size] = '\0';
        for (char *end; mapping->end <= address && (end = strchr(line, '\n')); line = end + 1) {
            *end = '\0';
            parse_mapping(mapping, line);
        }
        if (mapping->end <= address)
            memmove(text, line, kept = strlen(line));
    }
    sp_proc_file_put(&maps, fd);
    return mapping->start <= address && address < mapping->end && mapping->is_code;
}

static void read_build_id(struct sp_binary *binary, struct sp_peeker *peeker,
                          const Elf64_Phdr *segment)
{
    size_t mask = segment->p_align == 8 ? 7 : 3;
    uintptr_t at = binary->bias + segment->p_vaddr;
    uintptr_t end = at + segment->p_memsz;
    for (const Elf64_Nhdr *note; at < end && (note = sp_peek(peeker, at, sizeof *note));) {
        uintptr_t content = (at + sizeof *note + note->n_namesz + mask) & ~mask;
        const unsigned char *id = sp_peek(peeker, content, sizeof binary->mark);
        if (id && note->n_type == NT_GNU_BUILD_ID && note->n_namesz == sizeof "GNU") {
            for (size_t i = 0; i < 2 * sizeof binary->mark && i / 2 < note->n_descsz; i++)
                binary->build_id[i] = "0123456789abcdef"[id[i / 2] >> (i % 2 ? 0 : 4) & 15];
            memcpy(binary->mark, id, sizeof binary->mark);
            binary->mark_address = content;
        }
        at = (content + note->n_descsz + mask) & ~mask;
    }
}

static void read_headers(struct sp_binary *binary, struct sp_peeker *peeker, uintptr_t start)
{
    const Elf64_Ehdr *header = sp_peek(peeker, start, sizeof *header);
    if (!header || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
        return;
    const Elf64_Phdr *segments =
        sp_peek(peeker, start + header->e_phoff, header->e_phnum * sizeof *segments);
    for (int i = segments ? header->e_phnum : 0; i-- > 0;)
        if (segments[i].p_type == PT_LOAD)
            binary->bias = start - (segments[i].p_vaddr - segments[i].p_offset);
    for (int i = 0; segments && i < header->e_phnum; i++) {
        if (segments[i].p_type == PT_GNU_EH_FRAME)
            binary->unwind_index = binary->bias + segments[i].p_vaddr;
        else if (segments[i].p_type == PT_NOTE)
            read_build_id(binary, peeker, &segments[i]);
    }
}

static enum sp_binary_role role_of(const char *file)
{
    static const char *const c_library[] = {"/libc.so", "/libc-2.", "/libpthread", "/ld-",
                                            "/libdl"};
    static const char plugins[] = "/scope-profiler";
    const char *name = strrchr(file, '/');
    if (!name)
        return strcmp(file, "[vdso]") == 0 ? SP_BINARY_C_LIBRARY : SP_BINARY_OTHER;
    for (size_t i = 0; i < sizeof c_library / sizeof *c_library; i++)
        if (strncmp(name, c_library[i], strlen(c_library[i])) == 0)
            return SP_BINARY_C_LIBRARY;
    bool is_plugin = strstr(name, ".so") && (size_t)(name - file) >= strlen(plugins) &&
                     strncmp(name - strlen(plugins), plugins, strlen(plugins)) == 0;
    if (is_plugin && strcmp(name, "/memory.so") == 0)
        return SP_BINARY_WRAPPERS;
    return is_plugin || strstr(name, "/libscope_profiler.") ? SP_BINARY_PROFILER : SP_BINARY_OTHER;
}

static struct sp_binary *find_earlier(const struct mapping *mapping)
{
    for (struct sp_binary *binary = binaries; binary < binaries + binary_count; binary++)
        if (binary->start == mapping->start && binary->end == mapping->end &&
            !binary->mark_address && strcmp(binary->file, mapping->file) == 0)
            return binary;
    return NULL;
}

static struct sp_binary *add_binary(struct sp_peeker *peeker, const struct mapping *mapping)
{
    size_t size = strlen(mapping->file) + 1;
    if (binary_count == MAX_BINARIES || size > sizeof names - names_used)
        return NULL;
    struct sp_binary *binary = &binaries[binary_count];
    *binary = (struct sp_binary){.number = binary_count,
                                 .start = mapping->start,
                                 .end = mapping->end,
                                 .seen_ns = sp_clock_ns(CLOCK_REALTIME),
                                 .role = role_of(mapping->file),
                                 .file = memcpy(names + names_used, mapping->file, size)};
    names_used += size;
    if (*mapping->file)
        read_headers(binary, peeker, mapping->file_start);
    binary_count++;
    return binary;
}

static const struct sp_binary *find_known(struct sp_peeker *peeker, uintptr_t address)
{
    for (const struct sp_binary *binary = binaries + binary_count; binary-- > binaries;) {
        if (!sp_binary_has(binary, address))
            continue;
        const void *mark = sp_peek(peeker, binary->mark_address, sizeof binary->mark);
        if (binary->mark_address ? mark && memcmp(mark, binary->mark, sizeof binary->mark) == 0
                                 : sp_clock_ns(CLOCK_MONOTONIC) < binary->trusted_until_ns)
            return binary;
    }
    return NULL;
}

static const struct sp_binary *search(struct sp_peeker *peeker, uintptr_t address)
{
    int64_t now = sp_clock_ns(CLOCK_MONOTONIC);
    struct mapping mapping = {0};
    struct sp_binary *binary = NULL;
    if (now < next_search_ns)
        return NULL;
    if (find_mapping(&mapping, address) && !(binary = find_earlier(&mapping)))
        binary = add_binary(peeker, &mapping);
    if (binary)
        binary->trusted_until_ns = now + TRUST_NS;
    else
        next_search_ns = now + RETRY_NS;
    return binary;
}

const struct sp_binary *sp_binary_at(struct sp_peeker *peeker, uintptr_t address)
{
    const struct sp_binary *binary = find_known(peeker, address);
    if (binary || !sp_peek(peeker, address, 1) || !sp_signal_lock_take(&lock))
        return binary;
    if (!(binary = find_known(peeker, address)))
        binary = search(peeker, address);
    sp_signal_lock_release(&lock);
    return binary;
}
