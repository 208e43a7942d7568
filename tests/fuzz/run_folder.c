#include "tests/fuzz/run_folder.h"

#include <assert.h>
#include <fcntl.h>
#include <unistd.h>

#include "runtime/base/files.h"
#include "runtime/run/manifest.h"

enum { JOURNAL, EVENTS, MANIFEST, FILES, PIECE_HEAD = 5 };

static void write_pieces(const int *files, const uint8_t *data, size_t size)
{
    while (size >= PIECE_HEAD) {
        size_t length = data[3] | data[4] << 8;
        length = length < size - PIECE_HEAD ? length : size - PIECE_HEAD;
        sp_write_at(files[data[0] % FILES], data + PIECE_HEAD, length,
                    64 * (data[1] | data[2] << 8));
        data += PIECE_HEAD + length;
        size -= PIECE_HEAD + length;
    }
}

const struct sp_run_folder *unpack_run(const uint8_t *data, size_t size)
{
    static const char *const names[FILES] = {"rank-0/1-1.journal", "rank-0/1-1.events", "manifest"};
    static struct sp_run_folder folder = {.job_key = "fuzz", .rank_count = 1};
    static struct sp_run_folder described;
    char path[PATH_MAX];
    sp_options_init(&folder.options);
    sp_path_absolute(folder.options.output, "fuzz.h5");
    sp_run_folder_locate(&folder);
    sp_rank_path(path, folder.shared, 0, "");
    sp_make_folders(path);
    int files[FILES];
    for (int i = 0; i < FILES; i++) {
        sp_path(path, "%s/%s", folder.shared, names[i]);
        unlink(path);
        files[i] = open(path, O_WRONLY | O_CREAT, 0600);
        assert(files[i] >= 0);
    }
    write_pieces(files, data, size);
    for (int i = 0; i < FILES; i++)
        close(files[i]);
    /* It is parsed but not obeyed, since it names folders. */
    if (sp_manifest_read(&described, folder.shared) == 0)
        assert(described.rank_count > 0 && described.rank_count <= SP_MAX_RANKS);
    return &folder;
}
