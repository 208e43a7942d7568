# SP_ARG_FORTRAN: goes before AC_PROG_FC, which libtool needs outside any macro or condition.
# Both take FC=no for no compiler.
AC_DEFUN([SP_ARG_FORTRAN], [
AC_ARG_WITH([fortran],
    [AS_HELP_STRING([--without-fortran],
        [install only the source of the Fortran module (default: compile it if FC works)])],
    [], [with_fortran=check])
AS_IF([test "x$with_fortran" = xno], [FC=no], [test "x${FC:-no}" != xno], [with_fortran=yes])
])

# SP_CHECK_FORTRAN: sets FC_PIC, HAVE_FORTRAN, and the flags for the pkg-config file.
AC_DEFUN([SP_CHECK_FORTRAN], [
have_fortran=no
AS_IF([test -n "$FC" && test "x$FC" != xno], [
    AC_LANG_PUSH([Fortran])
    AC_MSG_CHECKING([whether $FC can call C])
    AC_LINK_IFELSE([AC_LANG_PROGRAM([], [[      use, intrinsic :: iso_c_binding]])],
        [have_fortran=yes])
    AC_MSG_RESULT([$have_fortran])
    AC_LANG_POP([Fortran])
])
AS_IF([test "x$have_fortran" = xyes], [
    sp_fortran_summary=$FC
    AC_SUBST([FC_PIC], [$lt_prog_compiler_pic_FC])
    AC_SUBST([PC_FORTRAN_CFLAGS], ['-I${libdir}/scope-profiler/fortran'])
    AC_SUBST([PC_FORTRAN_LIBS], [-lscope_profiler_fortran])
], [
    sp_fortran_summary="no (the module's source is installed)"
    AS_CASE([$with_fortran], [no|check], [],
        [AC_MSG_ERROR([no Fortran 2003 compiler works; set FC, or use --without-fortran])])
])
AM_CONDITIONAL([HAVE_FORTRAN], [test "x$have_fortran" = xyes])
])
