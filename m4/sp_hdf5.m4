# SP_CHECK_HDF5: sets HDF5_CFLAGS and HDF5_LIBS. With MPI, HDF5 must be parallel.
AC_DEFUN([SP_CHECK_HDF5], [
AC_ARG_WITH([hdf5],
    [AS_HELP_STRING([--with-hdf5=PREFIX], [where HDF5 is (default: ask pkg-config)])],
    [], [with_hdf5=yes])
AS_CASE([$with_hdf5], [yes], [], [/*], [
    sp_libdir=$with_hdf5/lib
    AS_IF([test -e "$with_hdf5/lib64/libhdf5.so"], [sp_libdir=$with_hdf5/lib64])
    AS_IF([test -e "$with_hdf5/include/hdf5.h"], [],
        [AC_MSG_ERROR([--with-hdf5=$with_hdf5 was given, but it has no include/hdf5.h])])
    HDF5_CFLAGS="-I$with_hdf5/include" HDF5_LIBS="-L$sp_libdir -lhdf5"
], [AC_MSG_ERROR([HDF5 is needed; --with-hdf5 takes an absolute path, not '$with_hdf5'])])
SP_FIND_HDF5
SP_ADD_RUN_PATHS([HDF5_LIBS])

sp_saved_CPPFLAGS=$CPPFLAGS sp_saved_LIBS=$LIBS
CPPFLAGS="$CPPFLAGS $HDF5_CFLAGS $MPI_CFLAGS" LIBS="$HDF5_LIBS $MPI_LIBS $LIBS"
AC_MSG_CHECKING([what kind of HDF5 that is])
sp_hdf5_summary=none
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <hdf5.h>
#if !H5_VERSION_GE(1, 10, 2)
#error too old
#endif]], [[return H5open();]])], [
    AC_COMPILE_IFELSE([AC_LANG_PROGRAM([[#include <hdf5.h>]], [[(void)H5Pset_fapl_mpio;]])],
        [sp_hdf5_summary=parallel], [sp_hdf5_summary=serial])
])
AC_MSG_RESULT([$sp_hdf5_summary])
CPPFLAGS=$sp_saved_CPPFLAGS LIBS=$sp_saved_LIBS
AS_CASE([$have_mpi,$sp_hdf5_summary],
    [yes,none], [AC_MSG_ERROR([no parallel HDF5 1.10.2 or newer works (on Debian it is in libhdf5-openmpi-dev); load its module, or use --with-hdf5=PREFIX or --without-mpi])],
    [yes,serial], [AC_MSG_ERROR([this HDF5 is not parallel (on Debian that is in libhdf5-openmpi-dev); load its module, or use --with-hdf5=PREFIX or --without-mpi])],
    [no,none], [AC_MSG_ERROR([no HDF5 1.10.2 or newer works without MPI (on Debian it is in libhdf5-dev); load its module, or use --with-hdf5=PREFIX])])
])

# SP_FIND_HDF5: asks pkg-config, unless the flags are set. An HDF5 that was built by autotools has
# no file for it, but its module puts it on the compiler's paths.
AC_DEFUN([SP_FIND_HDF5], [
AS_IF([test "x$have_mpi" = xyes], [sp_hdf5_module=hdf5-mpi], [sp_hdf5_module=hdf5-serial])
dnl Debian has one for each MPI, and hdf5-mpi is only the default MPI's.
AS_CASE([$sp_mpi_soname],
    [libmpich*], [sp_hdf5_module=hdf5-mpich],
    [libmpi.so.40], [PKG_CHECK_EXISTS([hdf5-openmpi], [sp_hdf5_module=hdf5-openmpi])])
PKG_CHECK_EXISTS([$sp_hdf5_module], [], [sp_hdf5_module=hdf5])
PKG_CHECK_MODULES([HDF5], [$sp_hdf5_module], [], [: "${HDF5_LIBS:=-lhdf5}"])
])
