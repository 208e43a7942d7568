#include "mpi/writer/symbols/debug_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/descriptor.h"
#include "runtime/base/files.h"

static int move_away(int fd)
{
    struct sp_descriptor kept;
    if (fd < 0 || sp_descriptor_keep(&kept, fd) < 0)
        return fd;
    close(fd);
    return kept.fd;
}

int sp_elf_file_open(const char *path)
{
    struct stat status;
    bool is_file = stat(path, &status) == 0 && S_ISREG(status.st_mode);
    return is_file ? move_away(open(path, O_RDONLY | O_CLOEXEC)) : -1;
}

static uint32_t crc32_of(const char *bytes, size_t size)
{
    uint32_t table[256];
    for (uint32_t i = 0; i < 256; i++) {
        table[i] = i;
        for (int bit = 0; bit < 8; bit++)
            table[i] = table[i] >> 1 ^ (table[i] & 1 ? 0xedb88320 : 0);
    }
    uint32_t crc = UINT32_MAX;
    for (size_t i = 0; i < size; i++)
        crc = crc >> 8 ^ table[(crc ^ (unsigned char)bytes[i]) & 0xff];
    return ~crc;
}

/* By the build id if both have one, since that spares reading the whole file. */
static bool belongs_to(Dwfl_Module *module, GElf_Word checksum, int fd)
{
    const unsigned char *expected;
    const void *found;
    size_t size;
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    int expected_size = dwfl_module_build_id(module, &expected, &(GElf_Addr){0});
    ssize_t found_size = elf ? dwelf_elf_gnu_build_id(elf, &found) : 0;
    const char *bytes;
    bool fits = expected_size > 0 && found_size > 0
                    ? found_size == expected_size && !memcmp(found, expected, (size_t)found_size)
                    : elf && (bytes = elf_rawfile(elf, &size)) && crc32_of(bytes, size) == checksum;
    elf_end(elf);
    return fits;
}

/* The places that GDB's manual lists for .gnu_debuglink. */
static int follow_link(Dwfl_Module *module, const char *path, char **found_path)
{
    static const struct {
        const char *before, *after;
    } places[] = {{"", ""}, {"", "/.debug"}, {"/usr/lib/debug", ""}};
    GElf_Word checksum;
    const char *link =
        dwelf_elf_gnu_debuglink(dwfl_module_getelf(module, &(GElf_Addr){0}), &checksum);
    char folder[PATH_MAX];
    char candidate[PATH_MAX];
    sp_path_parent(folder, path);
    for (size_t i = 0; link && i < sizeof places / sizeof *places; i++) {
        bool is_other =
            sp_path(candidate, "%s%s%s/%s", places[i].before, folder, places[i].after, link) == 0 &&
            strcmp(candidate, path) != 0;
        int fd = is_other ? sp_elf_file_open(candidate) : -1;
        if (fd >= 0 && belongs_to(module, checksum, fd)) {
            *found_path = strdup(candidate);
            return fd;
        }
        if (fd >= 0)
            close(fd);
    }
    return -1;
}

int sp_debug_file_find(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                       const char *path, const char *link, GElf_Word checksum, char **found_path)
{
    int fd =
        dwfl_build_id_find_debuginfo(module, data, name, base, path, link, checksum, found_path);
    /* Without a checksum it asks for the file that dwz shares between several, which libdw finds.
     */
    return fd >= 0 || !checksum ? move_away(fd) : follow_link(module, path, found_path);
}
