AC_PREREQ([2.69])
AC_INIT([scope-profiler], [1.0.0])
AC_CONFIG_SRCDIR([runtime/scope_profiler.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar])
AM_SILENT_RULES([yes])
AM_MAINTAINER_MODE([enable])

AC_CANONICAL_HOST
AS_CASE([$host_os], [linux*], [],
    [AC_MSG_ERROR([recording needs Linux; docs/install.md says how to read profiles on $host_os])])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
LT_INIT([disable-static dlopen])
PKG_PROG_PKG_CONFIG

AC_ARG_ENABLE([werror],
    [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "x$enable_werror" = xyes], [WERROR=-Werror])
AC_SUBST([WERROR])

dnl Part of libc itself from glibc 2.34.
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_key_create], [pthread])

PKG_CHECK_MODULES([HWLOC], [hwloc >= 2.0], [],
    [AC_MSG_ERROR([hwloc 2 was not found (on Debian it is in libhwloc-dev); load its module, or set PKG_CONFIG_PATH])])
SP_ADD_RUN_PATHS([HWLOC_LIBS])
SP_CHECK_MPI
SP_CHECK_HDF5
SP_CHECK_COUNTERS
SP_CHECK_STACKS
SP_CHECK_PYTHON
SP_CHECK_SLURM
SP_ARG_FORTRAN
AC_PROG_FC
SP_CHECK_FORTRAN
AC_CHECK_PROG([HELP2MAN], [help2man], [help2man], [no])
AM_CONDITIONAL([HAVE_HELP2MAN], [test "x$HELP2MAN" != xno])
AS_IF([test "x$HELP2MAN" != xno || test -f "$srcdir/man/scope-launch.1"],
    [have_pages=yes], [have_pages="no (from git they need help2man)"])
PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no])
AM_CONDITIONAL([HAVE_CMOCKA], [test "x$have_cmocka" = xyes])

AC_CONFIG_FILES([Makefile runtime/scope-profiler.pc])
AC_OUTPUT

cat <<SUMMARY

scope-profiler $PACKAGE_VERSION, to be installed in $prefix
  MPI         $sp_mpi_summary
  HDF5        $sp_hdf5_summary
  LIKWID      $sp_likwid_summary
  PAPI        $sp_papi_summary
  Stacks      $sp_stacks_summary
  Python      $sp_python_summary
  SPANK       $sp_slurm_summary
  Fortran     $sp_fortran_summary
  Man pages   $have_pages
  Unit tests  $have_cmocka
SUMMARY
