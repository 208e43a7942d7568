# SP_CHECK_SLURM: the header for the SPANK plugin. Sets SLURM_CFLAGS, HAVE_SLURM and
# sp_slurm_summary. No library is needed: the Slurm program that loads a plugin has the functions.
AC_DEFUN([SP_CHECK_SLURM], [
AC_ARG_WITH([slurm],
    [AS_HELP_STRING([--with-slurm@<:@=PREFIX@:>@], [build the plugin for srun --scope (default: detect)])],
    [], [with_slurm=check])
sp_slurm_summary=no
SLURM_CFLAGS=
AS_CASE([$with_slurm], [yes|no|check], [], [/*], [
    AS_IF([test -e "$with_slurm/include/slurm/spank.h"], [],
        [AC_MSG_ERROR([--with-slurm=$with_slurm was given, but it has no include/slurm/spank.h])])
    SLURM_CFLAGS="-I$with_slurm/include"
], [AC_MSG_ERROR([--with-slurm takes an absolute path, not '$with_slurm'])])
AS_IF([test "x$with_slurm" != xno], [
    sp_saved_CPPFLAGS=$CPPFLAGS
    CPPFLAGS="$CPPFLAGS $SLURM_CFLAGS"
    AC_CHECK_HEADER([slurm/spank.h],
        [sp_slurm_summary=yes
         AC_CHECK_DECLS([spank_prepend_task_argv], [], [], [[#include <slurm/spank.h>]])],
        [AS_IF([test "x$with_slurm" = xcheck],
            [sp_slurm_summary="no (slurm/spank.h was not found)"],
            [AC_MSG_ERROR([--with-slurm was given, but slurm/spank.h was not found (on Debian it is in libslurm-dev)])])])
    CPPFLAGS=$sp_saved_CPPFLAGS
])
AC_SUBST([SLURM_CFLAGS])
AM_CONDITIONAL([HAVE_SLURM], [test "x$sp_slurm_summary" = xyes])
])
