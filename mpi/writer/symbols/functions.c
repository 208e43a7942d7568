#include "mpi/writer/symbols/functions.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

struct unwind_index {
    const char *entries; /* pairs of int32_t, the first of which is a start minus `address` */
    size_t count;
    uint64_t address;
};

static struct unwind_index find_unwind_index(Elf *elf)
{
    /* Version 1, then how the frames' address, the count and the entries are encoded. */
    static const unsigned char usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                          DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum { HEAD = 12, ENTRY = 8 };
    GElf_Phdr segment;
    for (int i = 0; elf && gelf_getphdr(elf, i, &segment); i++) {
        Elf_Data *data =
            segment.p_type == PT_GNU_EH_FRAME && segment.p_filesz >= HEAD
                ? elf_getdata_rawchunk(elf, (int64_t)segment.p_offset, segment.p_filesz, ELF_T_BYTE)
                : NULL;
        if (data && memcmp(data->d_buf, usual, sizeof usual) == 0)
            return (struct unwind_index){(const char *)data->d_buf + HEAD,
                                         (data->d_size - HEAD) / ENTRY, segment.p_vaddr};
    }
    return (struct unwind_index){0};
}

/* Of several names for one function, the one that users know is the plainest. */
static size_t oddness(const char *name)
{
    return name ? 1000 * strspn(name, "_") + strnlen(name, 999) : SIZE_MAX;
}

static int by_start(const void *a, const void *b)
{
    const struct sp_function *first = a;
    const struct sp_function *second = b;
    if (first->start != second->start)
        return first->start < second->start ? -1 : 1;
    return (oddness(first->name) > oddness(second->name)) -
           (oddness(first->name) < oddness(second->name));
}

/* Keeps one entry for each start, and no nameless one inside a named function. */
static void drop_repeats(struct sp_functions *functions)
{
    size_t kept = 0;
    for (size_t i = 0; i < functions->count; i++) {
        const struct sp_function *next = &functions->list[i];
        const struct sp_function *last = kept ? &functions->list[kept - 1] : NULL;
        if (!last ||
            (next->start > last->start && (next->name || next->start >= last->start + last->size)))
            functions->list[kept++] = *next;
    }
    functions->count = kept;
}

void sp_functions_read(struct sp_functions *functions, Dwfl_Module *module)
{
    struct unwind_index index = find_unwind_index(dwfl_module_getelf(module, &(GElf_Addr){0}));
    int symbols = dwfl_module_getsymtab(module);
    functions->list =
        calloc(index.count + (size_t)(symbols > 0 ? symbols : 0) + 1, sizeof *functions->list);
    if (!functions->list)
        return;
    for (int i = 0; i < symbols; i++) {
        GElf_Sym symbol;
        GElf_Addr start;
        GElf_Word section;
        const char *name =
            dwfl_module_getsym_info(module, i, &symbol, &start, &section, NULL, NULL);
        if (name && *name && section != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) == STT_FUNC)
            functions->list[functions->count++] = (struct sp_function){start, symbol.st_size, name};
    }
    for (size_t i = 0; i < index.count; i++) {
        int32_t offset;
        memcpy(&offset, index.entries + 2 * sizeof offset * i, sizeof offset);
        functions->list[functions->count++].start = index.address + (uint64_t)offset;
    }
    qsort(functions->list, functions->count, sizeof *functions->list, by_start);
    drop_repeats(functions);
}

const struct sp_function *sp_functions_find(const struct sp_functions *functions, uint64_t address)
{
    size_t low = 0;
    for (size_t high = functions->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (functions->list[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &functions->list[low - 1] : NULL;
}

void sp_functions_clear(struct sp_functions *functions)
{
    free(functions->list);
    *functions = (struct sp_functions){0};
}
