# SP_CHECK_COUNTER_LIBRARY(name, NAME, function): the library lib<name> with the header <name>.h.
# Sets NAME_CFLAGS, NAME_LIBS, HAVE_NAME and sp_<name>_summary.
AC_DEFUN([SP_CHECK_COUNTER_LIBRARY], [
AC_ARG_WITH([$1],
    [AS_HELP_STRING([--with-$1@<:@=PREFIX@:>@], [count with $2 (default: detect)])],
    [], [with_$1=check])
sp_$1_summary=no
$2_CFLAGS= $2_LIBS=-l$1
AS_CASE([$with_$1], [yes|no|check], [], [/*], [
    sp_libdir=$with_$1/lib
    AS_IF([test -e "$with_$1/lib64/lib$1.so"], [sp_libdir=$with_$1/lib64])
    AS_IF([test -e "$with_$1/include/$1.h"], [],
        [AC_MSG_ERROR([--with-$1=$with_$1 was given, but it has no include/$1.h])])
    $2_CFLAGS="-I$with_$1/include"
    $2_LIBS="-L$sp_libdir -Wl,-rpath,$sp_libdir -l$1"
], [AC_MSG_ERROR([--with-$1 takes an absolute path, not '$with_$1'])])
AS_IF([test "x$with_$1" != xno], [
    sp_saved_CPPFLAGS=$CPPFLAGS sp_saved_LIBS=$LIBS
    CPPFLAGS="$CPPFLAGS $$2_CFLAGS" LIBS="$$2_LIBS $LIBS"
    AC_MSG_CHECKING([for $2])
    AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <$1.h>]], [[return $3();]])], [sp_$1_summary=yes])
    AC_MSG_RESULT([$sp_$1_summary])
    CPPFLAGS=$sp_saved_CPPFLAGS LIBS=$sp_saved_LIBS
    AS_IF([test "x$sp_$1_summary" = xno && test "x$with_$1" != xcheck],
        [AC_MSG_ERROR([--with-$1 was given, but $2 was not found; see config.log])])
])
AC_SUBST([$2_CFLAGS])
AC_SUBST([$2_LIBS])
AM_CONDITIONAL([HAVE_$2], [test "x$sp_$1_summary" = xyes])
])

AC_DEFUN([SP_CHECK_COUNTERS], [
SP_CHECK_COUNTER_LIBRARY([likwid], [LIKWID], [perfmon_readCounters])
SP_CHECK_COUNTER_LIBRARY([papi], [PAPI], [PAPI_is_initialized])
])
