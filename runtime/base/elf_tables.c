#include "runtime/base/elf_tables.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* What the dynamic section of one loaded object points to. */
struct tables {
    const ElfW(Sym) * symbols;
    const char *names;
    const uint32_t *hashes;
    struct {
        const ElfW(Rela) * first;
        size_t size;
    } relocations[2];
};

// NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers
static struct tables read_tables(const struct dl_phdr_info *object)
{
    struct tables tables = {0};
    uintptr_t base = object->dlpi_addr;
    const ElfW(Dyn) *entry = NULL;
    for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++)
        if (p->p_type == PT_DYNAMIC)
            entry = (const void *)(base + p->p_vaddr);
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the base already, except on some architectures. */
        void *address = (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < base ? base : 0));
        if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address;
        else if (entry->d_tag == DT_GNU_HASH)
            tables.hashes = address;
        else if (entry->d_tag == DT_JMPREL || entry->d_tag == DT_RELA)
            tables.relocations[entry->d_tag == DT_RELA].first = address;
        else if (entry->d_tag == DT_PLTRELSZ || entry->d_tag == DT_RELASZ)
            tables.relocations[entry->d_tag == DT_RELASZ].size = entry->d_un.d_val;
    }
    return tables;
}

static uintptr_t page_of(uintptr_t address)
{
    return address & ~((uintptr_t)getpagesize() - 1);
}

/* Returns 0 for an address outside the object. The loader has made the whole pages of the segment
 * PT_GNU_RELRO read-only. */
static int protection_at(const struct dl_phdr_info *object, uintptr_t address)
{
    int protection = 0;
    bool is_sealed = false;
    for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++) {
        uintptr_t start = object->dlpi_addr + p->p_vaddr;
        if (p->p_type == PT_LOAD && address - start < p->p_memsz)
            protection = PROT_READ | (p->p_flags & PF_W ? PROT_WRITE : 0) |
                         (p->p_flags & PF_X ? PROT_EXEC : 0);
        else if (p->p_type == PT_GNU_RELRO)
            is_sealed = address >= page_of(start) && address < page_of(start + p->p_memsz);
    }
    return is_sealed ? PROT_READ : protection;
}

static void overwrite(const struct dl_phdr_info *object, uintptr_t address, uintptr_t value)
{
    int protection = protection_at(object, address);
    bool is_writable = protection & PROT_WRITE;
    void *page = (void *)page_of(address);
    if (!protection || (!is_writable && mprotect(page, sizeof value, protection | PROT_WRITE) < 0))
        return;
    __atomic_store_n((uintptr_t *)address, value, __ATOMIC_RELEASE);
    if (!is_writable)
        mprotect(page, sizeof value, protection);
}
// NOLINTEND(performance-no-int-to-ptr)

static bool is_offset_table_entry(const ElfW(Rela) * relocation)
{
#if defined(__x86_64__)
    enum { JUMP_SLOT = R_X86_64_JUMP_SLOT, GLOBAL_DATA = R_X86_64_GLOB_DAT };
#elif defined(__aarch64__)
    enum { JUMP_SLOT = R_AARCH64_JUMP_SLOT, GLOBAL_DATA = R_AARCH64_GLOB_DAT };
#elif defined(__powerpc64__)
    enum { JUMP_SLOT = R_PPC64_JMP_SLOT, GLOBAL_DATA = R_PPC64_GLOB_DAT };
#else
#error "add this architecture's relocations"
#endif
    uint64_t type = ELF64_R_TYPE(relocation->r_info);
    return type == JUMP_SLOT || type == GLOBAL_DATA;
}

void sp_imports_replace(const struct dl_phdr_info *object, sp_import_chooser *choose, void *context)
{
    struct tables tables = read_tables(object);
    for (int list = 0; list < 2 && tables.symbols && tables.names; list++) {
        const ElfW(Rela) *relocation = tables.relocations[list].first;
        size_t count = relocation ? tables.relocations[list].size / sizeof *relocation : 0;
        for (; count > 0; count--, relocation++) {
            if (!is_offset_table_entry(relocation))
                continue;
            const ElfW(Sym) *symbol = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
            void *function =
                choose(tables.names + symbol->st_name, symbol->st_shndx != SHN_UNDEF, context);
            if (function)
                overwrite(object, object->dlpi_addr + relocation->r_offset, (uintptr_t)function);
        }
    }
}

/* GNU's hash table has a chain of symbols for each bucket. The last of each has the lowest bit. */
static size_t count_symbols(const uint32_t *hashes)
{
    enum { BUCKET_COUNT, FIRST_SYMBOL, FILTER_WORDS, HEAD = 4 };
    const uint32_t *buckets = hashes + HEAD + hashes[FILTER_WORDS] * (sizeof(ElfW(Addr)) / 4);
    const uint32_t *chains = buckets + hashes[BUCKET_COUNT];
    uint32_t last = 0;
    for (uint32_t i = 0; i < hashes[BUCKET_COUNT]; i++)
        last = buckets[i] > last ? buckets[i] : last;
    while (last && !(chains[last - hashes[FIRST_SYMBOL]] & 1))
        last++;
    return last + 1;
}

struct replacement {
    uintptr_t old, new;
};

static int replace_if_defined(struct dl_phdr_info *object, size_t size, void *context)
{
    const struct replacement *replacement = context;
    (void)size;
    if (!protection_at(object, replacement->old))
        return 0;
    struct tables tables = read_tables(object);
    for (size_t i = tables.symbols && tables.hashes ? count_symbols(tables.hashes) : 0; i-- > 0;) {
        const ElfW(Sym) *symbol = &tables.symbols[i];
        if (object->dlpi_addr + symbol->st_value == replacement->old &&
            ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF)
            overwrite(object, (uintptr_t)&symbol->st_value, replacement->new - object->dlpi_addr);
    }
    return 1;
}

void sp_exports_replace(const void *function, const void *replacement)
{
    dl_iterate_phdr(replace_if_defined,
                    &(struct replacement){(uintptr_t)function, (uintptr_t)replacement});
}
