/* A preload that starts HDF5 before main(), as an application does before the writer runs in it. */
#include <hdf5.h>

__attribute__((constructor)) static void start(void)
{
    H5open();
}
