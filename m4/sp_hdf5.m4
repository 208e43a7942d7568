# SP_CHECK_HDF5: sets HDF5_CFLAGS and HDF5_LIBS. With MPI, HDF5 must be parallel.
AC_DEFUN([SP_CHECK_HDF5], [
AS_IF([test "x$have_mpi" = xyes], [sp_hdf5_module=hdf5-mpi], [sp_hdf5_module=hdf5-serial])
dnl Debian has one for each MPI, and hdf5-mpi is only the default MPI's.
AS_CASE([$sp_mpi_soname],
    [libmpich*], [sp_hdf5_module=hdf5-mpich],
    [libmpi.so.40], [PKG_CHECK_EXISTS([hdf5-openmpi], [sp_hdf5_module=hdf5-openmpi])])
PKG_CHECK_EXISTS([$sp_hdf5_module], [], [sp_hdf5_module=hdf5])
PKG_CHECK_MODULES([HDF5], [$sp_hdf5_module >= 1.10.2])
sp_hdf5_summary=serial
AS_IF([test "x$have_mpi" = xyes], [
    sp_saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $HDF5_CFLAGS $MPI_CFLAGS"
    AC_CHECK_DECL([H5Pset_fapl_mpio], [sp_hdf5_summary=parallel],
        [AC_MSG_ERROR([this HDF5 is not parallel; set HDF5_CFLAGS and HDF5_LIBS, or use --without-mpi])],
        [[#include <hdf5.h>]])
    CPPFLAGS=$sp_saved_CPPFLAGS
])
])
