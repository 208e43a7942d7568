#include "runtime/base/elf_tables.h"

#include <dlfcn.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

// NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers
struct search {
    uintptr_t address;
    int protection; /* of the segment that has it */
};

static int find_protection(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;
    (void)size;
    for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++)
        if (p->p_type == PT_LOAD && search->address - object->dlpi_addr - p->p_vaddr < p->p_memsz)
            search->protection = PROT_READ | (p->p_flags & PF_W ? PROT_WRITE : 0) |
                                 (p->p_flags & PF_X ? PROT_EXEC : 0);
    return search->protection;
}

static void overwrite(ElfW(Addr) * field, ElfW(Addr) value)
{
    struct search search = {(uintptr_t)field, 0};
    size_t size = (size_t)getpagesize();
    void *page = (void *)(search.address / size * size);
    if (!dl_iterate_phdr(find_protection, &search) ||
        mprotect(page, size, search.protection | PROT_WRITE) < 0)
        return;
    __atomic_store_n(field, value, __ATOMIC_RELEASE);
    mprotect(page, size, search.protection);
}

static void *table_of(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag) /* the loader has added the base, except on some architectures */
            return (void *)(entry->d_un.d_ptr +
                            (entry->d_un.d_ptr < object->l_addr ? object->l_addr : 0));
    return NULL;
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

void sp_exports_replace(const void *function, const void *replacement)
{
    Dl_info info;
    struct link_map *object;
    if (!dladdr1(function, &info, (void **)&object, RTLD_DL_LINKMAP))
        return;
    ElfW(Sym) *symbols = table_of(object, DT_SYMTAB);
    const uint32_t *hashes = table_of(object, DT_GNU_HASH);
    for (size_t i = symbols && hashes ? count_symbols(hashes) : 0; i-- > 0;)
        if (object->l_addr + symbols[i].st_value == (uintptr_t)function &&
            ELF64_ST_TYPE(symbols[i].st_info) == STT_FUNC && symbols[i].st_shndx != SHN_UNDEF)
            overwrite(&symbols[i].st_value, (uintptr_t)replacement - object->l_addr);
}
// NOLINTEND(performance-no-int-to-ptr)
