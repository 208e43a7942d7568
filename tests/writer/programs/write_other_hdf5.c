/* Stands in for a parallel HDF5 that the application brings, and that the writer must not call. */
#include <stdlib.h>

int H5open(void)
{
    abort();
}

int H5Pset_fapl_mpio(void)
{
    abort();
}
