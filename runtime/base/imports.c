#include "runtime/base/elf_tables.h"

#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

/* What one loaded object says of its imports. */
struct imports {
    const ElfW(Sym) * symbols;
    const char *names;
    struct {
        const ElfW(Rela) * first;
        size_t size;
    } lists[2];
    uintptr_t sealed_start, sealed_end; /* read-only since it was relocated */
};

// NOLINTBEGIN(performance-no-int-to-ptr): ELF gives addresses as numbers
static void read_dynamic_section(struct imports *imports, const ElfW(Dyn) * entry, uintptr_t base)
{
    for (; entry->d_tag != DT_NULL; entry++) {
        /* The loader has added the base already, except on some architectures. */
        uintptr_t address = entry->d_un.d_ptr < base ? base + entry->d_un.d_ptr : entry->d_un.d_ptr;
        if (entry->d_tag == DT_SYMTAB)
            imports->symbols = (const void *)address;
        else if (entry->d_tag == DT_STRTAB)
            imports->names = (const void *)address;
        else if (entry->d_tag == DT_JMPREL || entry->d_tag == DT_RELA)
            imports->lists[entry->d_tag == DT_RELA].first = (const void *)address;
        else if (entry->d_tag == DT_PLTRELSZ || entry->d_tag == DT_RELASZ)
            imports->lists[entry->d_tag == DT_RELASZ].size = entry->d_un.d_val;
    }
}

static struct imports read_imports(const struct dl_phdr_info *object)
{
    struct imports imports = {0};
    uintptr_t page_mask = ~((uintptr_t)getpagesize() - 1);
    for (const ElfW(Phdr) *p = object->dlpi_phdr; p < object->dlpi_phdr + object->dlpi_phnum; p++) {
        uintptr_t start = object->dlpi_addr + p->p_vaddr;
        if (p->p_type == PT_DYNAMIC) {
            read_dynamic_section(&imports, (const void *)start, object->dlpi_addr);
        } else if (p->p_type == PT_GNU_RELRO) {
            imports.sealed_start = start & page_mask;
            imports.sealed_end = (start + p->p_memsz) & page_mask;
        }
    }
    return imports;
}

static void overwrite(const struct imports *imports, uintptr_t slot, void *function)
{
    void *sealed = (void *)imports->sealed_start;
    size_t size = imports->sealed_end - imports->sealed_start;
    bool is_sealed = slot >= imports->sealed_start && slot < imports->sealed_end;
    if (is_sealed && mprotect(sealed, size, PROT_READ | PROT_WRITE) < 0)
        return;
    __atomic_store_n((void **)slot, function, __ATOMIC_RELEASE);
    if (is_sealed)
        mprotect(sealed, size, PROT_READ);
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
    struct imports imports = read_imports(object);
    for (int list = 0; list < 2 && imports.symbols && imports.names; list++) {
        const ElfW(Rela) *relocation = imports.lists[list].first;
        size_t count = relocation ? imports.lists[list].size / sizeof *relocation : 0;
        for (; count > 0; count--, relocation++) {
            if (!is_offset_table_entry(relocation))
                continue;
            const ElfW(Sym) *symbol = &imports.symbols[ELF64_R_SYM(relocation->r_info)];
            uintptr_t slot = object->dlpi_addr + relocation->r_offset;
            void *function =
                choose(imports.names + symbol->st_name, symbol->st_shndx != SHN_UNDEF, context);
            if (function)
                overwrite(&imports, slot, function);
        }
    }
}
