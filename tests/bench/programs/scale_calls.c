/* A preload that counts a rank's MPI calls, and the bytes that it gives to them or gets from them.
 * It has every function by which the profiler or HDF5 reaches other ranks. In a program that only
 * starts and ends MPI, all calls are theirs. The rank leaves in the working directory:
 *   calls-<rank>   a line `function calls bytes` for each function
 *   opens-<rank>   a line `creates|opens key=value ...` for each MPI_File_open */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdio.h>

static struct tally {
    const char *name;
    long calls, bytes;
    struct tally *next;
} * tallies;

static int own_rank;
static bool is_inside; /* what MPI calls of itself is not counted */

static void add(struct tally *tally, long bytes)
{
    if (tally->calls++ == 0) {
        tally->next = tallies;
        tallies = tally;
    }
    tally->bytes += bytes;
    PMPI_Comm_rank(MPI_COMM_WORLD, &own_rank);
}

static FILE *open_log(const char *kind)
{
    char name[32];
    snprintf(name, sizeof name, "%s-%d", kind, own_rank);
    return fopen(name, "a");
}

__attribute__((destructor)) static void write_tallies(void)
{
    FILE *log = tallies ? open_log("calls") : NULL;
    if (!log)
        return;
    for (const struct tally *tally = tallies; tally; tally = tally->next)
        fprintf(log, "%s %ld %ld\n", tally->name, tally->calls, tally->bytes);
    (void)fclose(log);
}

static long log_open(int mode, MPI_Info hints)
{
    FILE *log = open_log("opens");
    int count = 0;
    if (!log)
        return 0;
    if (hints != MPI_INFO_NULL)
        PMPI_Info_get_nkeys(hints, &count);
    fprintf(log, "%s", mode & MPI_MODE_CREATE ? "creates" : "opens");
    for (int i = 0; i < count; i++) {
        char key[MPI_MAX_INFO_KEY + 1];
        char value[MPI_MAX_INFO_VAL + 1];
        PMPI_Info_get_nthkey(hints, i, key);
        PMPI_Info_get(hints, key, MPI_MAX_INFO_VAL, value, &(int){0});
        fprintf(log, " %s=%s", key, value);
    }
    fprintf(log, "\n");
    (void)fclose(log);
    return 0;
}

static long size_of(long count, MPI_Datatype type)
{
    int size = 0;
    if (count > 0)
        PMPI_Type_size(type, &size);
    return count * size;
}

static long members(MPI_Comm comm)
{
    int size = 0;
    PMPI_Comm_size(comm, &size);
    return size;
}

static long sum(const int *counts, MPI_Comm comm)
{
    long total = 0;
    for (long i = members(comm); i-- > 0;)
        total += counts[i];
    return total;
}

static bool is_root(int root, MPI_Comm comm)
{
    int rank = -1;
    PMPI_Comm_rank(comm, &rank);
    return rank == root;
}

#define COUNT(function, parameters, arguments, bytes)                                              \
    int PMPI_##function parameters                                                                 \
    {                                                                                              \
        static struct tally tally = {.name = #function};                                           \
        __typeof__(PMPI_##function) *real = dlsym(RTLD_NEXT, "PMPI_" #function);                   \
        bool was_inside = is_inside;                                                               \
        if (!was_inside)                                                                           \
            add(&tally, bytes);                                                                    \
        is_inside = true;                                                                          \
        int result = real arguments;                                                               \
        is_inside = was_inside;                                                                    \
        return result;                                                                             \
    }                                                                                              \
    int MPI_##function parameters __attribute__((alias("PMPI_" #function)));

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
// clang-format off
#define IN const void *in, int n, MPI_Datatype t
#define OUT void *out, int m, MPI_Datatype u
#define OUTS void *out, const int *ms, const int *at, MPI_Datatype u
#define REDUCTION const void *in, void *out, int n, MPI_Datatype t, MPI_Op op
#define PEER int peer, int tag, MPI_Comm c

COUNT(Send, (IN, PEER), (in, n, t, peer, tag, c), size_of(n, t))
COUNT(Isend, (IN, PEER, MPI_Request *r), (in, n, t, peer, tag, c, r), size_of(n, t))
COUNT(Recv, (OUT, PEER, MPI_Status *s), (out, m, u, peer, tag, c, s), size_of(m, u))
COUNT(Imrecv, (OUT, MPI_Message *g, MPI_Request *r), (out, m, u, g, r), size_of(m, u))
COUNT(Sendrecv, (IN, int to, int label, OUT, PEER, MPI_Status *s),
      (in, n, t, to, label, out, m, u, peer, tag, c, s), size_of(n, t) + size_of(m, u))

COUNT(Barrier, (MPI_Comm c), (c), 0)
COUNT(Bcast, (OUT, int root, MPI_Comm c), (out, m, u, root, c), size_of(m, u))
COUNT(Allreduce, (REDUCTION, MPI_Comm c), (in, out, n, t, op, c), size_of(n, t))
COUNT(Exscan, (REDUCTION, MPI_Comm c), (in, out, n, t, op, c), size_of(n, t))
COUNT(Gather, (IN, OUT, int root, MPI_Comm c), (in, n, t, out, m, u, root, c),
      is_root(root, c) ? size_of(m * members(c), u) : size_of(n, t))
COUNT(Gatherv, (IN, OUTS, int root, MPI_Comm c), (in, n, t, out, ms, at, u, root, c),
      is_root(root, c) ? size_of(sum(ms, c), u) : size_of(n, t))
COUNT(Allgather, (IN, OUT, MPI_Comm c), (in, n, t, out, m, u, c), size_of(m * members(c), u))
COUNT(Allgatherv, (IN, OUTS, MPI_Comm c), (in, n, t, out, ms, at, u, c), size_of(sum(ms, c), u))
COUNT(Scatterv, (const void *in, const int *ns, const int *at, MPI_Datatype t, OUT, int root, MPI_Comm c),
      (in, ns, at, t, out, m, u, root, c), is_root(root, c) ? size_of(sum(ns, c), t) : size_of(m, u))

COUNT(Comm_dup, (MPI_Comm c, MPI_Comm *d), (c, d), 0)
COUNT(Comm_create, (MPI_Comm c, MPI_Group g, MPI_Comm *d), (c, g, d), 0)
COUNT(Comm_split, (MPI_Comm c, int color, int key, MPI_Comm *d), (c, color, key, d), 0)
COUNT(Comm_split_type, (MPI_Comm c, int kind, int key, MPI_Info i, MPI_Comm *d), (c, kind, key, i, d), 0)

/* The rows are the work itself, so their bytes are not counted. */
COUNT(File_open, (MPI_Comm c, const char *name, int mode, MPI_Info i, MPI_File *f),
      (c, name, mode, i, f), log_open(mode, i))
COUNT(File_close, (MPI_File *f), (f), 0)
COUNT(File_sync, (MPI_File f), (f), 0)
COUNT(File_set_size, (MPI_File f, MPI_Offset size), (f, size), 0)
COUNT(File_set_view, (MPI_File f, MPI_Offset at, MPI_Datatype t, MPI_Datatype u, const char *form, MPI_Info i),
      (f, at, t, u, form, i), 0)
COUNT(File_write_at_all, (MPI_File f, MPI_Offset at, IN, MPI_Status *s), (f, at, in, n, t, s), 0)
COUNT(File_write_at, (MPI_File f, MPI_Offset at, IN, MPI_Status *s), (f, at, in, n, t, s), 0)
COUNT(File_read_at_all, (MPI_File f, MPI_Offset at, OUT, MPI_Status *s), (f, at, out, m, u, s), 0)
COUNT(File_read_at, (MPI_File f, MPI_Offset at, OUT, MPI_Status *s), (f, at, out, m, u, s), 0)
// clang-format on
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
