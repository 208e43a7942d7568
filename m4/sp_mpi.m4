# SP_CHECK_MPI: sets MPI_CFLAGS, MPI_LIBS, HAVE_MPI and SP_MPI_SONAME.
#
# The flags are used with the plain compiler, never through mpicc, because most of
# what we build must not link MPI.
AC_DEFUN([SP_CHECK_MPI], [
AC_ARG_WITH([mpi], [AS_HELP_STRING([--without-mpi], [build without MPI (default: detect)])],
    [], [with_mpi=check])
AC_ARG_VAR([MPICC], [MPI compiler wrapper, asked for its flags])
AC_ARG_VAR([MPI_CFLAGS], [compiler flags for MPI, overriding MPICC])
AC_ARG_VAR([MPI_LIBS], [linker flags for MPI, overriding MPICC])
have_mpi=no
AS_IF([test "x$with_mpi" != xno], [
    AS_CASE([$with_mpi], [/*], [: "${MPICC:=$with_mpi/bin/mpicc}"])
    AC_CHECK_PROGS([MPICC], [mpicc])
    AS_IF([test -z "$MPI_LIBS" && test -n "$MPICC"], [
        for sp_flag in $($MPICC -show 2>/dev/null); do
            AS_CASE([$sp_flag],
                [-I*|-D*], [MPI_CFLAGS="$MPI_CFLAGS $sp_flag"],
                [-L*|-l*|-Wl,*], [MPI_LIBS="$MPI_LIBS $sp_flag"])
        done
    ])
    sp_saved_CPPFLAGS=$CPPFLAGS sp_saved_LIBS=$LIBS
    CPPFLAGS="$CPPFLAGS $MPI_CFLAGS" LIBS="$MPI_LIBS $LIBS"
    AC_MSG_CHECKING([for the MPI library])
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return MPI_Init(0, 0);]])], [
        sp_mpi_soname=$($OBJDUMP -p conftest$EXEEXT |
            $AWK '$[]1 == "NEEDED" && $[]2 ~ /^libmpi/ { print $[]2; exit }')
        AS_IF([test -n "$sp_mpi_soname"], [have_mpi=yes])
    ])
    AC_MSG_RESULT([${sp_mpi_soname:-none}])
    CPPFLAGS=$sp_saved_CPPFLAGS LIBS=$sp_saved_LIBS
])
AS_IF([test "x$have_mpi" = xyes], [
    AC_DEFINE([HAVE_MPI], [1], [Define if MPI is available.])
    AC_DEFINE_UNQUOTED([SP_MPI_SONAME], ["$sp_mpi_soname"], [The MPI library of this build.])
], [
    AS_CASE([$with_mpi], [no|check], [MPI_CFLAGS= MPI_LIBS=],
        [AC_MSG_ERROR([--with-mpi was given, but no shared MPI library works; set MPICC])])
])
AM_CONDITIONAL([HAVE_MPI], [test "x$have_mpi" = xyes])
sp_mpi_summary=${sp_mpi_soname:-no}
])
