/* File-system helpers. All are thread-safe and use no heap, so they can run inside _exit(). */
#ifndef SP_BASE_FILES_H
#define SP_BASE_FILES_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "runtime/base/compiler.h"

/* Formats a path. One that is too long fails, and leaves "", which no system call accepts. */
int sp_path(char path[PATH_MAX], const char *format, ...) SP_PRINTF(2);

/* Prefixes the working directory to a relative path. The two must not overlap. */
int sp_path_absolute(char absolute[PATH_MAX], const char *path);

/* Copies an absolute path without its last component. */
void sp_path_parent(char parent[PATH_MAX], const char *path);

bool sp_has_suffix(const char *name, const char *suffix);

bool sp_exists(const char *path);

/* Creates an empty private file; fails with EEXIST if there is one. */
int sp_create_marker(const char *path);

/* Makes `path` appear with this content, whole, unless it exists (EEXIST). Atomic on NFS too. */
int sp_publish(const char *path, const void *content, size_t size);

/* Creates a folder and its missing parents. */
int sp_make_folders(const char *path);

/* Removes a file or a folder with its content. Follows no link; a missing path is no error. */
int sp_remove_tree(const char *path);

/* Calls `visit` for each entry but "." and "..", until it returns non-zero, which is returned. */
int sp_list_folder(const char *path, int (*visit)(const char *name, void *context), void *context);

/* The summed size of the folder's files whose names end in `suffix`. */
uint64_t sp_folder_bytes(const char *path, const char *suffix);

/* Reads up to size - 1 bytes and adds a NUL. Returns their number. */
ssize_t sp_read_text(const char *path, char *text, size_t size);

/* Both transfer all of `size` or fail. Passing the file-size limit is EFBIG, and raises no
 * signal. */
int sp_read_at(int fd, void *data, size_t size, off_t offset);
int sp_write_at(int fd, const void *data, size_t size, off_t offset);

/* Whether a file may be this long under RLIMIT_FSIZE; sets errno to EFBIG if not. */
bool sp_size_allowed(uint64_t size);

/* Copies the bytes from `start` to `end`, as far as `source` has them, to where `target` is. */
int sp_copy_range(int source, int target, off_t start, off_t end);

/* Copies `source` and its permissions to `path`, which appears whole or not at all. */
int sp_copy_file(int source, const char *path);

#endif
