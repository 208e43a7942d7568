/* An MPI program that uses the writer's own HDF5. "hold FILE" keeps that file open for reading,
 * and "no-zlib" leaves HDF5 as it is when built without zlib. */
#include <hdf5.h>
#include <mpi.h>
#include <scope_profiler.h>
#include <string.h>

/* H5Zunregister() refuses the filters that are built in. */
herr_t H5Z__unregister(H5Z_filter_t filter);

int main(int argc, char **argv)
{
    H5open(); /* first, or MPI_Finalize() would close it before our write */
    MPI_Init(&argc, &argv);
    sp_begin(sp_region(argv[1]));
    int failed = strcmp(argv[1], "hold") == 0 ? H5Fopen(argv[2], H5F_ACC_RDONLY, H5P_DEFAULT) < 0
                                              : H5Zfilter_avail(H5Z_FILTER_DEFLATE) <= 0 ||
                                                    H5Z__unregister(H5Z_FILTER_DEFLATE) < 0;
    sp_end(sp_region(argv[1]));
    MPI_Finalize();
    return failed;
}
