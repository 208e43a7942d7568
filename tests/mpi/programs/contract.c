/* What MPI promises a program, on 2 ranks. The argument names a way to make the write hard. */
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define WORLD MPI_COMM_WORLD

static int rank, refuses_files;

/* As another tool would, this stands in front of MPI for HDF5 too. */
int MPI_File_open(MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *file)
{
    return PMPI_File_open(comm, refuses_files ? "no such folder/file" : name, mode, info, file);
}

static int refuse_copy(MPI_Comm comm, int key, void *context, void *value, void *copy, int *flag)
{
    (void)key, (void)context, (void)value, (void)copy, (void)flag;
    return MPI_Abort(comm, 3);
}

static int is_fatal(MPI_Errhandler handler)
{
    int result = handler == MPI_ERRORS_ARE_FATAL;
    MPI_Errhandler_free(&handler);
    return result;
}

static int say_farewell(MPI_Comm comm, int key, void *value, void *context)
{
    (void)comm, (void)key, (void)context;
    MPI_Errhandler of_world;
    MPI_Errhandler of_files;
    MPI_Comm_get_errhandler(WORLD, &of_world);
    MPI_File_get_errhandler(MPI_FILE_NULL, &of_files);
    int are_kept = is_fatal(of_world) && is_fatal(of_files);
    printf("handlers %s\n", are_kept ? "kept" : "changed");
    return MPI_Send(NULL, 0, MPI_INT, value ? 0 : MPI_PROC_NULL, 0, WORLD);
}

static void steer(void)
{
    MPI_Pcontrol(0);
    MPI_Barrier(WORLD);
    MPI_Pcontrol(2);
    MPI_Barrier(WORLD);
    MPI_Pcontrol(1, "for another tool");
    MPI_Pcontrol(-1, "for another tool");
    MPI_Barrier(WORLD);
}

int main(int argc, char **argv)
{
    int key;
    int serves = strcmp(argv[1], "server") == 0;
    refuses_files = strcmp(argv[1], "refused") == 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &rank);
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_create_keyval(refuse_copy, MPI_COMM_NULL_DELETE_FN, &key, NULL);
    MPI_Comm_set_attr(WORLD, key, NULL);
    steer();
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_farewell, &key, NULL);
    if (rank == 1)
        MPI_Comm_set_attr(MPI_COMM_SELF, key, serves ? &rank : NULL);
    else if (serves)
        MPI_Recv(NULL, 0, MPI_INT, 1, 0, WORLD, MPI_STATUS_IGNORE);
    if (rank == 1 && strcmp(argv[1], "late") == 0)
        usleep(200000);
    return MPI_Finalize();
}
