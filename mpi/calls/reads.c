#include "mpi/calls/reads.h"

#include <stdatomic.h>

#include "mpi/calls/handles.h"
#include "mpi/calls/next.h"
#include "runtime/internal/link.h"

enum { UNKNOWN = -1 };

struct view {
    struct sp_handle handle;
    MPI_Count unit; /* the bytes of its elementary type; 0 if it has no offsets to ask about */
    bool has_gaps;
    /* We follow the own pointer, since ROMIO finds it by a walk from the start of the file. */
    _Atomic MPI_Offset position;
    /* The file's bytes, when we last asked. To ask can take a request to each file server. */
    _Atomic MPI_Offset size;
    uint64_t split_readable;
};

static struct sp_handles views;

static void free_if_derived(MPI_Datatype type)
{
    int combiner = MPI_COMBINER_NAMED;
#if MPI_VERSION >= 4 /* the older call refuses a type that was made with large counts */
    MPI_Count counts[4];
    PMPI_Type_get_envelope_c(type, &counts[0], &counts[1], &counts[2], &counts[3], &combiner);
#else
    int counts[3];
    PMPI_Type_get_envelope(type, &counts[0], &counts[1], &counts[2], &combiner);
#endif
    if (combiner != MPI_COMBINER_NAMED)
        PMPI_Type_free(&type);
}

static void describe(struct view *view, MPI_File file)
{
    SP_LINKED_OWN_WORK_SCOPE;
    int mode = MPI_MODE_SEQUENTIAL;
    MPI_Datatype element;
    MPI_Datatype pattern;
    char representation[MPI_MAX_DATAREP_STRING];
    PMPI_File_get_amode(file, &mode);
    if ((mode & MPI_MODE_SEQUENTIAL) || PMPI_File_get_view(file, &(MPI_Offset){0}, &element,
                                                           &pattern, representation) != MPI_SUCCESS)
        return;
    MPI_Count size = 0;
    MPI_Count extent = 0;
    PMPI_Type_size_x(pattern, &size);
    PMPI_Type_get_extent_x(pattern, &(MPI_Count){0}, &extent);
    if (size > 0)
        PMPI_Type_size_x(element, &view->unit);
    view->has_gaps = size != extent;
    free_if_derived(element);
    free_if_derived(pattern);
}

/* Returns NULL if nothing can be known. */
static struct view *view_of(MPI_File file)
{
    struct view *view = sp_handles_find(&views, SP_KEY(file));
    if (!view && (view = sp_handles_allocate(&views, sizeof *view))) {
        *view = (struct view){
            .handle.key = SP_KEY(file), .position = UNKNOWN, .split_readable = UINT64_MAX};
        describe(view, file);
        sp_handles_put(&views, view);
    }
    return view && view->unit > 0 ? view : NULL;
}

void sp_file_forget_view(MPI_File file)
{
    /* Two threads may each have made one. */
    for (struct view *view; (view = sp_handles_take(&views, SP_KEY(file)));)
        sp_handles_recycle(&views, view);
}

void sp_file_locate(MPI_File file)
{
    struct view *view = file && file != MPI_FILE_NULL ? view_of(file) : NULL;
    MPI_Offset position;
    if (view && view->position == UNKNOWN && PMPI_File_get_position(file, &position) == MPI_SUCCESS)
        view->position = position;
}

void sp_file_seek(MPI_File file, MPI_Offset offset, int whence)
{
    struct view *view = view_of(file);
    if (view)
        view->position = whence == MPI_SEEK_SET ? offset : UNKNOWN;
}

void sp_file_advance(MPI_File file, uint64_t bytes)
{
    struct view *view = sp_handles_find(&views, SP_KEY(file));
    if (view && view->position != UNKNOWN)
        view->position += (MPI_Offset)bytes / view->unit;
}

/* The bytes from this element to the end of the file. They are negative beyond it. */
static MPI_Offset bytes_from(const struct view *view, MPI_File file, MPI_Offset offset)
{
    MPI_Offset address = 0;
    PMPI_File_get_byte_offset(file, offset, &address);
    return view->size - address;
}

static bool is_in_file(struct view *view, MPI_File file, MPI_Offset offset)
{
    if (bytes_from(view, file, offset) >= view->unit)
        return true;
    SP_LINKED_OWN_WORK_SCOPE;
    MPI_Offset size;
    if (SP_NEXT(File_get_size)(file, &size) != MPI_SUCCESS)
        return true;
    view->size = size;
    return bytes_from(view, file, offset) >= view->unit;
}

static uint64_t bytes_before_end(struct view *view, MPI_File file, MPI_Offset first, uint64_t bytes)
{
    MPI_Offset count = (MPI_Offset)bytes / view->unit;
    if (count == 0 || is_in_file(view, file, first + count - 1))
        return bytes;
    /* A view's elements lie in the file in their order, so a bisection finds the first that is cut.
     */
    MPI_Offset whole = 0;
    for (MPI_Offset cut = count - 1; whole < cut;) {
        MPI_Offset middle = whole + (cut - whole) / 2;
        if (bytes_from(view, file, first + middle) >= view->unit)
            whole = middle + 1;
        else
            cut = middle;
    }
    MPI_Offset rest = bytes_from(view, file, first + whole);
    return (uint64_t)(whole * view->unit + (rest > 0 ? rest : 0));
}

/* MPI does not tell where the shared pointer stood for this rank, only where it stands now. */
static void check_shared_pointer(struct view *view, MPI_File file)
{
    SP_LINKED_OWN_WORK_SCOPE;
    MPI_Offset position = 0;
    SP_NEXT(File_get_position_shared)(file, &position);
    if (position > 0 && !is_in_file(view, file, position - 1))
        sp_library.mpi_note(SP_GAP_SHARED_READ,
                            "a read at a shared file pointer has passed the end of its file, so it "
                            "may count bytes that were only asked for");
}

uint64_t sp_file_readable(MPI_File file, MPI_Offset at, uint64_t bytes)
{
    struct view *view = bytes > 0 ? view_of(file) : NULL;
    if (!view)
        return bytes;
    if (at == SP_IN_RANK_ORDER || (at == SP_SHARED_POINTER && view->has_gaps))
        check_shared_pointer(view, file);
    MPI_Offset first = at == SP_OWN_POINTER ? view->position : at;
    if (first < 0)
        return bytes;
    uint64_t readable = bytes_before_end(view, file, first, bytes);
    /* The libraries differ on where a short read leaves the pointer. */
    if (at == SP_OWN_POINTER)
        view->position = readable < bytes ? UNKNOWN : first + (MPI_Offset)bytes / view->unit;
    return readable;
}

void sp_file_begin_split(MPI_File file, uint64_t readable)
{
    struct view *view = view_of(file);
    if (view)
        view->split_readable = readable;
}

uint64_t sp_file_end_split(MPI_File file)
{
    const struct view *view = view_of(file);
    return view ? view->split_readable : UINT64_MAX;
}
