#include "mpi/writer/symbols/file_ages.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/base/times.h"

static int64_t later(int64_t first, int64_t second)
{
    return first > second ? first : second;
}

/* A folder's two times move together as files come and go. A rename moves only one. */
static struct sp_file_age look_at(const char *path)
{
    struct stat entry;
    struct stat status;
    if (lstat(path, &entry) < 0)
        return (struct sp_file_age){.is_missing = errno == ENOENT};
    bool is_link = S_ISLNK(entry.st_mode);
    if (!is_link || stat(path, &status) < 0)
        status = entry;
    struct sp_file_age age = {sp_timespec_ns(status.st_mtim), sp_timespec_ns(status.st_ctim),
                              false};
    if (S_ISDIR(status.st_mode) && age.changed_ns == age.written_ns)
        age.changed_ns = 0;
    if (is_link)
        age.changed_ns = later(age.changed_ns, sp_timespec_ns(entry.st_ctim));
    return age;
}

/* Of the first `length` bytes of `path`. */
static struct sp_file_age find_or_add(struct sp_file_ages *files, const char *path, size_t length)
{
    uint32_t known = files->paths.count;
    int32_t number = sp_intern_add(&files->paths, path, length);
    if (number == (int32_t)known) {
        struct sp_file_age age = look_at(sp_intern_key(&files->paths, number, NULL));
        sp_buffer_put(&files->ages, &age, sizeof age);
    }
    return number < 0 || files->ages.failed ? (struct sp_file_age){.changed_ns = INT64_MAX}
                                            : ((struct sp_file_age *)files->ages.data)[number];
}

struct sp_file_age sp_file_age(struct sp_file_ages *files, const char *path)
{
    struct sp_file_age age = {0};
    for (const char *end = path; *end == '/' && !age.is_missing;) {
        int64_t folders_ns = age.changed_ns;
        end = strchrnul(end + 1, '/');
        age = find_or_add(files, path, (size_t)(end - path));
        age.changed_ns = later(age.changed_ns, folders_ns);
    }
    return age;
}

void sp_file_ages_clear(struct sp_file_ages *files)
{
    sp_intern_clear(&files->paths);
    sp_buffer_clear(&files->ages);
}
