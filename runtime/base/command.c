#include "runtime/base/command.h"

#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "runtime/base/compiler.h"
#include "runtime/base/files.h"

static int check_executable(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return -1;
    if (S_ISREG(status.st_mode))
        return eaccess(path, X_OK);
    errno = S_ISDIR(status.st_mode) ? EISDIR : EACCES;
    return -1;
}

static int search_path(char file[PATH_MAX], const char *name, struct sp_error *error)
{
    const char *folder = getenv("PATH");
    bool found_other = false;
    for (folder = folder ? folder : "/bin:/usr/bin"; *name; folder++) {
        int length = (int)strcspn(folder, ":");
        sp_path(file, "%.*s/%s", length ? length : 1, length ? folder : ".", name);
        if (check_executable(file) == 0)
            return 0;
        if (!found_other && errno == EACCES && sp_exists(file)) {
            sp_fail(error, "cannot run %s: %s", file, strerror(EACCES));
            found_other = true;
        }
        folder += length;
        if (!*folder)
            break;
    }
    bool is_here = check_executable(name) == 0;
    errno = found_other ? EACCES : ENOENT;
    if (found_other)
        return -1;
    if (is_here)
        return sp_fail(error, "%s: command not found; did you mean ./%s?", name, name);
    return sp_fail(error, "%s: command not found", *name ? name : "''");
}

/* Replaces a script by the interpreter on its "#!" line. */
static bool step_to_interpreter(char program[PATH_MAX])
{
    char head[257]; /* as much as the kernel reads */
    if (sp_read_text(program, head, sizeof head) < 2 || strncmp(head, "#!", 2) != 0)
        return false;
    const char *name = head + 2 + strspn(head + 2, " \t");
    int length = (int)strcspn(name, " \t\n");
    return length > 0 && sp_path(program, "%.*s", length, name) == 0;
}

static int find_program(struct sp_command *command, struct sp_error *error)
{
    enum { MAX_INTERPRETERS = 5 };
    char *program = command->program;
    sp_path(program, "%s", command->file);
    for (int depth = 0; depth < MAX_INTERPRETERS && step_to_interpreter(program); depth++) {
        if (check_executable(program) == 0)
            continue;
        if (strchr(program, '\r'))
            return sp_fail(error, "cannot run %s: it has DOS line endings", command->file);
        return sp_fail(error, "cannot run %s: its interpreter %s: %m", command->file, program);
    }
    return 0;
}

int sp_command_find(struct sp_command *command, const char *name, struct sp_error *error)
{
    if (!strchr(name, '/')) {
        if (search_path(command->file, name, error) < 0)
            return -1;
    } else if (check_executable(name) < 0 || sp_path(command->file, "%s", name) < 0) {
        return sp_fail(error, "cannot run %s: %m", name);
    }
    return find_program(command, error);
}

static const char *privilege_of(const char *program)
{
    struct stat file;
    if (stat(program, &file) < 0)
        return NULL;
    if ((file.st_mode & S_ISUID) && file.st_uid != getuid())
        return "is set-uid";
    if ((file.st_mode & S_ISGID) && (file.st_mode & S_IXGRP) && file.st_gid != getgid())
        return "is set-gid";
    if (getuid() != 0 && getxattr(program, "security.capability", NULL, 0) > 0)
        return "has file capabilities";
    return NULL;
}

/* The loader ignores LD_PRELOAD in a program that gains privileges. statvfs() comes last, since on
 * Lustre it asks every server. */
static const char *privilege_obstacle(const char *program)
{
    struct statvfs mount;
    const char *privilege = privilege_of(program);
    if (!privilege || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1 ||
        (statvfs(program, &mount) == 0 && (mount.f_flag & ST_NOSUID)))
        return NULL;
    return privilege;
}

/* The loader itself can be run as a program. It has no interpreter either, but a library's name. */
static bool has_soname(int fd, const ElfW(Phdr) * dynamic)
{
    ElfW(Dyn) entry;
    for (size_t at = 0; at < dynamic->p_filesz; at += sizeof entry) {
        if (sp_read_at(fd, &entry, sizeof entry, (off_t)(dynamic->p_offset + at)) < 0 ||
            entry.d_tag == DT_NULL)
            break;
        if (entry.d_tag == DT_SONAME)
            return true;
    }
    return false;
}

static bool is_static(int fd, const ElfW(Ehdr) * header)
{
    for (size_t i = 0; i < header->e_phnum; i++) {
        ElfW(Phdr) segment;
        off_t offset = (off_t)(header->e_phoff + i * sizeof segment);
        if (sp_read_at(fd, &segment, sizeof segment, offset) < 0 || segment.p_type == PT_INTERP ||
            (segment.p_type == PT_DYNAMIC && has_soname(fd, &segment)))
            return false;
    }
    return header->e_phnum > 0;
}

static const char *foreign_format(const ElfW(Ehdr) * header)
{
    /* The linker's name for this program's own header. */
    extern const ElfW(Ehdr) own __asm__("__ehdr_start") SP_PRIVATE;
    if (header->e_ident[EI_CLASS] != own.e_ident[EI_CLASS])
        return own.e_ident[EI_CLASS] == ELFCLASS64 ? "is a 32-bit program" : "is a 64-bit program";
    if (header->e_ident[EI_DATA] != own.e_ident[EI_DATA] || header->e_machine != own.e_machine)
        return "is built for another architecture";
    return NULL;
}

struct sp_obstacle sp_command_obstacle(const char *program)
{
    struct sp_obstacle obstacle = {privilege_obstacle(program), false};
    ElfW(Ehdr) header;
    int fd = open(program, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return obstacle;
    if (sp_read_at(fd, &header, sizeof header, 0) == 0 &&
        memcmp(header.e_ident, ELFMAG, SELFMAG) == 0) {
        if (foreign_format(&header))
            obstacle = (struct sp_obstacle){foreign_format(&header), true};
        else if (is_static(fd, &header))
            obstacle.text = "is statically linked";
    }
    close(fd);
    return obstacle;
}
