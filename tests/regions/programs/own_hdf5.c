/* An MPI program that has an HDF5 file of its own open during the profiler's write: one for all
 * ranks if its HDF5 is parallel, else one for each. */
#include <hdf5.h>
#include <mpi.h>
#include <scope_profiler.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank;
    char name[32] = "own-0.h5";
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    sp_init("session", rank);
    sp_begin(sp_region("output"));
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
#ifdef H5_HAVE_PARALLEL
    H5Pset_fapl_mpio(access, MPI_COMM_WORLD, MPI_INFO_NULL);
#else
    snprintf(name, sizeof name, "own-%d.h5", rank);
#endif
    hid_t file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, access);
    sp_end(sp_region("output"));
    sp_finalize();
    hid_t group = H5Gcreate2(file, "result", H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    int failed = H5Gclose(group) < 0 || H5Fclose(file) < 0 || H5Pclose(access) < 0;
    MPI_Finalize();
    return failed;
}
