#include "mpi/writer/collect/frames.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "runtime/base/files.h"

/* Where code is that the user did not write: sources, programs and libraries. */
static const char *const foreign_paths[] = {
    "<*",
    "[[]*",
    "/usr/include/*",
    "/usr/lib*",
    "/usr/bin/*",
    "/usr/share/*",
    "/usr/local/lib*",
    "/lib/*",
    "/lib64/*",
    "/bin/*",
    "/opt/intel/*",
    "/opt/cray/*",
    "/opt/nvidia/*",
    "*/opt/spack/*",
    "*/spack-stage*",
    "*/easybuild/*",
    "*/site-packages/*",
    "*/dist-packages/*",
    "*/lib/python3*",
    "*/lib64/python3*",
    "*/include/c++/*",
    "*/lib/gcc/*",
    "*/lib/clang/*",
    "*conda*/lib/lib*",
    "*/scope_profiler/*.py",
    "*/scope_profiler/*.so",
    "*/scope_profiler.h*",
    "*/bin/scope-profiler",
    "*/lib*/scope-profiler/*.so",
    "*/libscope_profiler.*",
    "*/bin/python*",
    "*/libpython*",
    "*/libmpi[._c]*",
    "*/libopen-*",
    "*/libpmix*",
    "*/mca_*.so",
    "*/libuc[mpst].*",
    "*/libfabric.*",
    "*/lib[gi]omp*",
    "*/libomp.*",
    "*/libopenblas*",
    "*/libmkl_*",
    "*/libhdf5*",
    "*/libstdc++*",
    "*/libgfortran*",
    "*/libcuda*",
};

static bool is_foreign(const char *path)
{
    for (size_t i = 0; *path && i < sizeof foreign_paths / sizeof *foreign_paths; i++)
        if (fnmatch(foreign_paths[i], path, 0) == 0)
            return true;
    return false;
}

int32_t sp_frame_add(struct sp_catalog *catalog, const struct sp_frame_row *frame)
{
    struct sp_buffer key = {0};
    sp_buffer_put_text(&key, frame->function);
    sp_buffer_put_text(&key, frame->file);
    sp_buffer_put_text(&key, frame->module);
    sp_buffer_put_text(&key, frame->kind);
    sp_buffer_put_number(&key, frame->line);
    return sp_catalog_add_built(catalog, SP_NAME_FRAME, &key);
}

struct sp_frame_row sp_frame_named(const struct sp_catalog *catalog, int32_t number)
{
    const char *key = sp_intern_key(&catalog->names[SP_NAME_FRAME], number, NULL);
    struct sp_frame_row frame = {.text = ""};
    frame.function = sp_take_text(&key);
    frame.file = sp_take_text(&key);
    frame.module = sp_take_text(&key);
    frame.kind = sp_take_text(&key);
    frame.line = (int32_t)sp_take_number(&key);
    /* `python -c` and notebooks have no file. */
    bool is_typed = strcmp(frame.file, "<stdin>") == 0 || strncmp(frame.file, "<ipython", 8) == 0 ||
                    (strcmp(frame.file, "<string>") == 0 && !strcmp(frame.function, "<module>"));
    frame.own = is_typed || ((*frame.file || *frame.module) && !is_foreign(frame.file) &&
                             !is_foreign(frame.module) && strcmp(frame.function, "_start") != 0);
    return frame;
}

int sp_frame_claim(const struct sp_frame_row *frame)
{
    if (frame->own)
        return frame->line > 0 ? 4 : 3;
    if (strcmp(frame->kind, "python") == 0)
        return 2;
    /* How MPI polls is of no use to anyone, but in which call is. */
    return strncmp(frame->function + (*frame->function == 'P'), "MPI_", 4) == 0;
}

static void read_source(struct sp_buffer *content, const char *path)
{
    enum { MAX_SIZE = 4 << 20 };
    struct stat status;
    if (*path != '/' || stat(path, &status) < 0 || !S_ISREG(status.st_mode) ||
        status.st_size > MAX_SIZE)
        return;
    char *text = sp_buffer_extend(content, (size_t)status.st_size + 1);
    if (text)
        sp_read_text(path, text, content->size);
}

const char *sp_source_text(struct sp_source_files *files, const char *path, int line)
{
    uint32_t known = files->paths.count;
    int32_t number = line > 0 ? sp_intern_add(&files->paths, path, strlen(path)) : -1;
    struct sp_buffer *fresh =
        number == (int32_t)known ? sp_buffer_extend(&files->contents, sizeof *fresh) : NULL;
    if (fresh)
        read_source(fresh, path);
    if (number < 0 || files->contents.failed)
        return "";
    const char *text = sp_buffer_text((const struct sp_buffer *)files->contents.data + number);
    for (; line > 1 && *text; line--) {
        text = strchrnul(text, '\n');
        text += *text != '\0';
    }
    snprintf(files->line, sizeof files->line, "%.*s", (int)strcspn(text, "\r\n"), text);
    return files->line;
}

void sp_source_files_clear(struct sp_source_files *files)
{
    struct sp_buffer *contents = (struct sp_buffer *)files->contents.data;
    for (size_t i = 0; i < files->contents.size / sizeof *contents; i++)
        sp_buffer_clear(&contents[i]);
    sp_buffer_clear(&files->contents);
    sp_intern_clear(&files->paths);
}
