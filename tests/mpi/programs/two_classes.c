/* Makes a few file calls, and has the profiler make many, all inside the region "main". */
#include <fcntl.h>
#include <mpi.h>
#include <scope_profiler.h>
#include <unistd.h>

int main(int count, char **arguments)
{
    MPI_File file;
    int number = 7;
    MPI_Init(&count, &arguments);
    MPI_File_open(MPI_COMM_SELF, "mpi.dat", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL, &file);
    sp_begin(sp_region("main"));
    int fd = creat("plain.dat", 0600);
    if (pwrite(fd, &number, sizeof number, 0) < 0)
        return 1;
    MPI_File_write_at(file, 0, &number, 1, MPI_INT, MPI_STATUS_IGNORE);

    for (int i = 0; i < 20000; i++) { /* more events and messages than a window holds */
        sp_begin(sp_region("step"));
        MPI_Barrier(MPI_COMM_WORLD);
        sp_end(sp_region("step"));
    }
    sp_flush();
    sp_init("own", 0);
    sp_finalize();
    sp_end(sp_region("main"));
    MPI_File_close(&file);
    return MPI_Finalize();
}
