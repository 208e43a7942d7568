#include "mpi/writer/collect/frames.h"

#include <fnmatch.h>
#include <string.h>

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
    "/rustc/*",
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

int32_t sp_frame_add(struct sp_catalog *catalog, const struct sp_frame_row *frame, bool is_stale)
{
    struct sp_buffer key = {0};
    sp_buffer_put_text(&key, frame->function);
    sp_buffer_put_text(&key, frame->file);
    sp_buffer_put_text(&key, frame->module);
    sp_buffer_put_text(&key, frame->kind);
    sp_buffer_put_number(&key, frame->line);
    sp_buffer_put_number(&key, is_stale);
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

bool sp_frame_is_stale(const struct sp_catalog *catalog, int32_t number)
{
    const char *key = sp_intern_key(&catalog->names[SP_NAME_FRAME], number, NULL);
    for (int text = 0; text < 4; text++)
        sp_take_text(&key);
    sp_take_number(&key);
    return sp_take_number(&key) != 0;
}
