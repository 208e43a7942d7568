#include "mpi/writer/file/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#include "mpi/writer/file/h5.h"
#include "mpi/writer/file/mpi_io.h"
#include "mpi/writer/file/owner.h"
#include "runtime/base/files.h"
#include "runtime/base/intern.h"

enum { BLOCK = 4096 };

static char latest[PATH_MAX];

/* A draft is <prefix><owner>.<number>. It lies in the run's folder, unless that is on another file
 * system than the output, to which it could then not be renamed. */
static int draft_prefix(char prefix[PATH_MAX], const struct sp_write_request *request)
{
    const struct sp_run_folder *folder = request->folder;
    char parent[PATH_MAX];
    struct stat run;
    struct stat output;
    sp_path_parent(parent, request->into ? request->into : folder->options.output);
    if (!request->into && (stat(folder->shared, &run) < 0 || stat(parent, &output) < 0 ||
                           run.st_dev == output.st_dev))
        return sp_path(prefix, "%s/draft-", folder->shared);
    return sp_path(prefix, "%s/.scope-profiler-draft-%016" PRIx64 "-", parent,
                   sp_hash(folder->shared, strlen(folder->shared)));
}

/* H5Fcreate() on the disk would give up the reserved space, so it happens in memory. */
static ssize_t make_empty_image(const char *name, char image[BLOCK])
{
    hid_t access = sp_h5_access();
    /* The default for a new file's superblock changes with HDF5 2. */
    bool failed = H5Pset_libver_bounds(access, H5F_LIBVER_EARLIEST, H5F_LIBVER_V110) < 0 ||
                  H5Pset_fapl_core(access, BLOCK, false) < 0;
    hid_t file = failed ? -1 : H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    ssize_t size = H5Fflush(file, H5F_SCOPE_LOCAL) < 0 ? -1 : H5Fget_file_image(file, image, BLOCK);
    H5Fclose(file);
    sp_h5_release(access);
    return size;
}

static int allocate(int fd, off_t offset, uint64_t size)
{
    return (int)TEMP_FAILURE_RETRY(fallocate(fd, FALLOC_FL_KEEP_SIZE, offset, (off_t)size));
}

static int reserve(struct sp_draft *draft, int fd, uint64_t size)
{
    if (!sp_size_allowed(size))
        return -1;
    draft->reserved = allocate(fd, 0, size) == 0;
    if (draft->reserved)
        return 0;
    if (errno == ENOSPC || errno == EDQUOT || errno == EFBIG)
        return -1;
    struct statvfs disk;
    if (fstatvfs(fd, &disk) < 0 || disk.f_blocks == 0 ||
        (uint64_t)disk.f_bavail * disk.f_frsize >= size)
        return 0;
    errno = ENOSPC;
    return -1;
}

/* Closes the file, and turns the first failure into the error. */
static int conclude(int fd, int result, struct sp_error *error)
{
    if (result < 0)
        sp_fail(error, "%m");
    if (fd >= 0 && close(fd) < 0 && result == 0)
        return sp_fail(error, "%m");
    return result;
}

/* MPI-IO would open what someone else has put there, so it creates only in the private folder. */
static int create(const struct sp_draft *draft, const struct sp_run_folder *folder)
{
    char parent[PATH_MAX];
    sp_path_parent(parent, draft->path);
    bool has_hints = draft->hints[0] && strcmp(parent, folder->shared) == 0;
    if (has_hints)
        sp_mpi_io_create(draft->path, draft->hints);
    return open(draft->path, O_WRONLY | O_CREAT | O_CLOEXEC | (has_hints ? 0 : O_EXCL), 0666);
}

int sp_draft_create(struct sp_draft *draft, const struct sp_write_request *request, uint64_t size,
                    bool for_mpi_io, struct sp_error *error)
{
    const struct sp_run_folder *folder = request->folder;
    /* No name is used twice: other NFS clients may still take it for the file that was renamed. */
    static unsigned number;
    char prefix[PATH_MAX];
    char owner[SP_OWNER_SIZE];
    char image[BLOCK];
    sp_owner_self(owner);
    if ((!request->into && sp_make_folders(folder->shared) < 0) ||
        draft_prefix(prefix, request) < 0 ||
        sp_path(draft->path, "%s%s.%u", prefix, owner, number++) < 0)
        return sp_fail(error, "%m");
    unlink(draft->path);
    sp_path(latest, "%s", draft->path);
    ssize_t image_size = make_empty_image(draft->path, image);
    if (image_size < 0)
        return sp_fail(error, "HDF5 cannot create a file");
    snprintf(draft->hints, sizeof draft->hints, "%s",
             for_mpi_io ? folder->options.mpi_io_hints : "");
    int fd = create(draft, folder);
    bool failed =
        fd < 0 || reserve(draft, fd, size) < 0 || sp_write_at(fd, image, (size_t)image_size, 0) < 0;
    return conclude(fd, failed ? -1 : 0, error);
}

/* Where space cannot be set aside it is occupied. HDF5 ignores what lies past its own end. */
static int occupy(int fd, off_t offset, uint64_t size)
{
    static char zeros[1 << 20]; /* never written, so it takes no memory */
    for (uint64_t done = 0; done < size; done += sizeof zeros) {
        size_t piece = size - done < sizeof zeros ? (size_t)(size - done) : sizeof zeros;
        if (sp_write_at(fd, zeros, piece, offset + (off_t)done) < 0)
            return -1;
    }
    return 0;
}

int sp_draft_occupy(const struct sp_draft *draft, uint64_t size, int part, int parts,
                    struct sp_error *error)
{
    uint64_t step = (size / (uint64_t)parts / BLOCK + 1) * BLOCK;
    uint64_t first = BLOCK + step * (uint64_t)part; /* past the empty image */
    if (first >= size)
        return 0;
    int fd = open(draft->path, O_WRONLY | O_CLOEXEC);
    uint64_t length = size - first < step ? size - first : step;
    return conclude(fd, fd < 0 ? -1 : occupy(fd, (off_t)first, length), error);
}

int sp_draft_extend(const struct sp_draft *draft, uint64_t size, struct sp_error *error)
{
    int fd = open(draft->path, O_WRONLY | O_CLOEXEC);
    off_t end = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    if (end < 0 || !sp_size_allowed((uint64_t)end + size))
        return conclude(fd, -1, error);
    return conclude(fd, draft->reserved ? allocate(fd, end, size) : occupy(fd, end, size), error);
}

int sp_draft_trim(const struct sp_draft *draft, struct sp_error *error)
{
    int fd = open(draft->path, O_WRONLY | O_CLOEXEC);
    off_t end = fd < 0 ? -1 : lseek(fd, 0, SEEK_END);
    return conclude(fd, end < 0 ? -1 : ftruncate(fd, end), error);
}

void sp_draft_discard(struct sp_draft *draft)
{
    if (draft->path[0])
        unlink(draft->path);
    draft->path[0] = '\0';
}

void sp_draft_abandon(void)
{
    unlink(latest);
}

struct sweep {
    char prefix[PATH_MAX];
    bool job_is_over;
};

static bool is_idle(const char *path)
{
    enum { IDLE_S = 60 };
    struct stat status;
    return lstat(path, &status) == 0 && status.st_mtime < time(NULL) - IDLE_S;
}

static int sweep_entry(const char *name, void *context)
{
    const struct sweep *sweep = context;
    const char *start = basename(sweep->prefix);
    char path[PATH_MAX];
    if (strncmp(name, start, strlen(start)) != 0)
        return 0;
    const char *owner = name + strlen(start);
    enum sp_liveness liveness = sp_owner_liveness(owner);
    if (liveness != SP_ALIVE && sp_path(path, "%s%s", sweep->prefix, owner) == 0 &&
        (liveness == SP_DEAD || sweep->job_is_over || is_idle(path)))
        unlink(path);
    return 0;
}

void sp_draft_sweep(const struct sp_write_request *request, bool job_is_over)
{
    struct sweep sweep = {.job_is_over = job_is_over};
    char parent[PATH_MAX];
    if (draft_prefix(sweep.prefix, request) < 0)
        return;
    sp_path_parent(parent, sweep.prefix);
    sp_list_folder(parent, sweep_entry, &sweep);
}
