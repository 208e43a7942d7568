/* The symbols plugin, on libdw. */
#include <dwarf.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mpi/writer/symbols/debug_file.h"
#include "mpi/writer/symbols/functions.h"
#include "runtime/base/install.h"
#include "runtime/plugins/symbols.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ ABI's, which has no header for C
char *__cxa_demangle(const char *name, char *buffer, size_t *size, int *status);

enum { MAX_NAME = 512, MAX_INLINED = 64 };

struct sp_symbol_file {
    Dwfl *session;
    Dwfl_Module *module;
    struct sp_functions functions;
    char name[NAME_MAX + 1];
};

static void close_file(struct sp_symbol_file *file)
{
    if (!file)
        return;
    sp_functions_clear(&file->functions);
    dwfl_end(file->session);
    free(file);
}

static bool has_build_id(Dwfl_Module *module, const char *expected)
{
    const unsigned char *bytes;
    char found[128] = "";
    int count = dwfl_module_build_id(module, &bytes, &(GElf_Addr){0});
    for (size_t i = 0; (int)i < count && 2 * i + 2 < sizeof found; i++)
        snprintf(found + 2 * i, 3, "%02x", bytes[i]);
    return strncmp(found, expected, strlen(expected)) == 0;
}

static struct sp_symbol_file *open_file(const char *path, const char *build_id)
{
    static const Dwfl_Callbacks callbacks = {.find_debuginfo = sp_debug_file_find,
                                             .section_address = dwfl_offline_section_address};
    struct sp_symbol_file *file = calloc(1, sizeof *file);
    if (!file)
        return NULL;
    int fd;
    if ((file->session = dwfl_begin(&callbacks)) && (fd = sp_elf_file_open(path)) >= 0) {
        if (!(file->module = dwfl_report_elf(file->session, path, path, fd, 0, true)))
            close(fd);
        dwfl_report_end(file->session, NULL, NULL);
    }
    if (!file->module || !has_build_id(file->module, build_id)) {
        close_file(file);
        return NULL;
    }
    snprintf(file->name, sizeof file->name, "%s", basename(path));
    sp_functions_read(&file->functions, file->module);
    return file;
}

/* Without the symbol's version, nor the suffix of a copy that the compiler made. */
static void spell(char name[MAX_NAME], const char *symbol)
{
    static const char *const suffixes[] = {"@", ".constprop", ".isra", ".part", ".cold", ".lto_"};
    char *bare = strdup(symbol);
    for (size_t i = 0; bare && i < sizeof suffixes / sizeof *suffixes; i++) {
        char *suffix = strstr(bare, suffixes[i]);
        if (suffix)
            *suffix = '\0';
    }
    char *plain =
        bare && strncmp(bare, "_Z", 2) == 0 ? __cxa_demangle(bare, NULL, NULL, NULL) : NULL;
    snprintf(name, MAX_NAME, "%s", plain ? plain : bare ? bare : symbol);
    free(plain);
    free(bare);
}

static void name_function(char name[MAX_NAME], const struct sp_symbol_file *file, uint64_t address)
{
    const struct sp_function *function = sp_functions_find(&file->functions, address);
    if (function && function->name &&
        (!function->size || address - function->start < function->size))
        spell(name, function->name);
    else
        snprintf(name, MAX_NAME, "%s+0x%" PRIx64, file->name,
                 function && !function->name ? function->start : address);
}

static const char *text_of(Dwarf_Die *entry, unsigned attribute)
{
    return dwarf_formstring(dwarf_attr_integrate(entry, attribute, &(Dwarf_Attribute){0}));
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned attribute)
{
    Dwarf_Word number = 0;
    dwarf_formudata(dwarf_attr(entry, attribute, &(Dwarf_Attribute){0}), &number);
    return number;
}

/* Clang writes no table of the units' addresses. */
static bool find_unit(Dwarf *dwarf, uint64_t address, Dwarf_Die *unit)
{
    if (dwarf_addrdie(dwarf, address, unit) && dwarf_haspc(unit, address) > 0)
        return true;
    for (Dwarf_CU *at = NULL; dwarf_get_units(dwarf, at, &at, NULL, NULL, unit, NULL) == 0;)
        if (dwarf_haspc(unit, address) > 0)
            return true;
    return false;
}

struct inlined {
    Dwarf_Die calls[MAX_INLINED]; /* outermost first */
    int count;
};

/* gcc puts a function inside the entry of its host, whatever their addresses: OpenMP's regions,
 * Fortran's contained procedures, and in their classes C++'s lambdas. */
static bool may_host_functions(Dwarf_Die *entry, Dwarf_Die *parent)
{
    switch (dwarf_tag(entry)) {
    case DW_TAG_namespace:
    case DW_TAG_module:
    case DW_TAG_subprogram:
    case DW_TAG_lexical_block:
        return true;
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
        return dwarf_tag(parent) == DW_TAG_subprogram || dwarf_tag(parent) == DW_TAG_lexical_block;
    default:
        return false;
    }
}

/* Returns whether something inside `parent` has the address. */
static bool find_inlined(Dwarf_Die *parent, uint64_t address, struct inlined *inlined, int depth)
{
    Dwarf_Die child;
    for (int end = dwarf_child(parent, &child); !end && depth < 4 * MAX_INLINED;
         end = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block ||
                       tag == DW_TAG_inlined_subroutine;
        bool has_address = is_code && dwarf_haspc(&child, address) > 0;
        if (has_address && tag == DW_TAG_inlined_subroutine && inlined->count < MAX_INLINED)
            inlined->calls[inlined->count++] = child;
        bool may_hold = has_address || may_host_functions(&child, parent);
        if ((may_hold && find_inlined(&child, address, inlined, depth + 1)) || has_address)
            return true;
    }
    return false;
}

/* With -gsplit-dwarf the unit is a skeleton, whose entries are in a file beside the object's. */
static Dwarf_Die entries_of(const Dwarf_Die *unit)
{
    uint8_t type = 0;
    Dwarf_Die split;
    dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL);
    return type == DW_UT_skeleton && split.cu ? split : *unit;
}

struct reporting {
    Dwarf_Die unit;
    sp_symbol_visitor *visitor;
    void *context;
};

static void report(struct reporting *reporting, const char *function, const char *source, int line)
{
    char path[PATH_MAX] = "";
    if (source && line > 0) {
        const char *folder = *source == '/' ? NULL : text_of(&reporting->unit, DW_AT_comp_dir);
        /* Debian's folders are relative, and libdw has put them in already. */
        if (folder && *folder != '/')
            folder = NULL;
        source += strncmp(source, "./", 2) == 0 ? 2 : 0;
        snprintf(path, sizeof path, "%s%s%s", folder ? folder : "", folder ? "/" : "", source);
    }
    reporting->visitor(function, path, *path ? line : -1, reporting->context);
}

static void resolve(struct sp_symbol_file *file, uint64_t address, sp_symbol_visitor *visitor,
                    void *context)
{
    struct reporting reporting = {.visitor = visitor, .context = context};
    char name[MAX_NAME];
    name_function(name, file, address);
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(file->module, &bias);
    Dwarf_Files *sources;
    if (!dwarf || !find_unit(dwarf, address - bias, &reporting.unit) ||
        dwarf_getsrcfiles(&reporting.unit, &sources, NULL) < 0) {
        report(&reporting, name, NULL, -1);
        return;
    }
    struct inlined inlined = {.count = 0};
    Dwarf_Die entries = entries_of(&reporting.unit);
    find_inlined(&entries, address - bias, &inlined, 0);
    for (Dwarf_Die *call = inlined.calls; call < inlined.calls + inlined.count; call++) {
        report(&reporting, name,
               dwarf_filesrc(sources, number_of(call, DW_AT_call_file), NULL, NULL),
               (int)number_of(call, DW_AT_call_line));
        const char *symbol = text_of(call, DW_AT_linkage_name);
        symbol = symbol ? symbol : text_of(call, DW_AT_name);
        spell(name, symbol ? symbol : "(inlined)");
    }
    Dwarf_Line *row = dwarf_getsrc_die(&reporting.unit, address - bias);
    int line = -1;
    dwarf_lineno(row, &line);
    report(&reporting, name, dwarf_linesrc(row, NULL, NULL), line);
}

SP_PLUGIN(struct sp_symbols_plugin) = {open_file, resolve, close_file};
