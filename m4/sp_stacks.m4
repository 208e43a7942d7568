# SP_CHECK_STACKS: libunwind and libdw, for the plugins that sampling needs. Sets UNWIND_*, DW_*,
# HAVE_STACKS and sp_stacks_summary.
AC_DEFUN([SP_CHECK_STACKS], [
AC_REQUIRE([AC_CANONICAL_HOST])
AC_ARG_WITH([stacks],
    [AS_HELP_STRING([--with-stacks], [call stacks for --sample and --memory, from libunwind and libdw (default: detect)])],
    [], [with_stacks=check])
sp_stacks_summary=no
AS_IF([test "x$with_stacks" != xno], [
    sp_stacks_missing=
    PKG_CHECK_MODULES([UNWIND], [libunwind-generic], [],
        [sp_stacks_missing="libunwind was not found; on Debian it is in libunwind-dev"])
    PKG_CHECK_MODULES([DW], [libdw >= 0.171], [],
        [sp_stacks_missing="libdw was not found; on Debian it is in libdw-dev"])
    AC_CHECK_LIB([stdc++], [__cxa_demangle], [:], [sp_stacks_missing="libstdc++ was not found"])
    AS_IF([test "x$host_cpu" != xx86_64], [sp_stacks_missing="stacks are walked only on x86-64"])
    AS_IF([test -z "$sp_stacks_missing"], [sp_stacks_summary=yes],
        [test "x$with_stacks" = xcheck], [sp_stacks_summary="no ($sp_stacks_missing)"],
        [AC_MSG_ERROR([--with-stacks was given, but $sp_stacks_missing])])
])
AM_CONDITIONAL([HAVE_STACKS], [test "x$sp_stacks_summary" = xyes])
])
