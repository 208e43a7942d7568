# SP_CHECK_PYTHON: sets PYTHON and HAVE_PYTHON.
#
# python/local.mk asks the interpreter for its paths, so that `make install-python PYTHON=...` can
# add another one to an installation.
AC_DEFUN([SP_CHECK_PYTHON], [
AC_ARG_WITH([python],
    [AS_HELP_STRING([--without-python], [build without the Python package (default: detect)])],
    [], [with_python=check])
AC_ARG_VAR([PYTHON], [the CPython, 3.10 or newer, to build the Python package for])
have_python=no
sp_python_summary=no
AS_IF([test "x$with_python" != xno], [
    AS_CASE([$with_python], [yes|check], [], [PYTHON=$with_python])
    AS_IF([test -n "$PYTHON"], [with_python=yes])
    AC_CHECK_PROGS([PYTHON], [python3 python], [python3])
    AC_MSG_CHECKING([whether an extension can be built for $PYTHON])
    SP_TRY_PYTHON
    AC_MSG_RESULT([$have_python])
    AS_IF([test "x$have_python" = xyes],
        [PYTHON=$($PYTHON -c 'import sys; print(sys.executable)')
         sp_python_summary="$($PYTHON -c 'import platform; print(platform.python_version())') ($PYTHON)"
         AS_IF([! $PYTHON -c 'import h5py, numpy, rich' >&AS_MESSAGE_LOG_FD 2>&1],
             [sp_python_summary="$sp_python_summary; to read profiles, add h5py, numpy and rich"])],
        [test "x$with_python" = xcheck],
        [sp_python_summary="no ($sp_python_problem)"],
        [AC_MSG_ERROR([$sp_python_problem; set PYTHON, or use --without-python])])
])
AM_CONDITIONAL([HAVE_PYTHON], [test "x$have_python" = xyes])
])

# SP_TRY_PYTHON: sets have_python=yes, or sp_python_problem.
AC_DEFUN([SP_TRY_PYTHON], [
AS_IF([! $PYTHON -c 'import sys' >&AS_MESSAGE_LOG_FD 2>&1],
    [sp_python_problem="$PYTHON cannot be run"],
    [sp_python_problem=$($PYTHON "$srcdir/python/packaging/check_python.py" 2>&1)],
    [have_python=yes])
])
