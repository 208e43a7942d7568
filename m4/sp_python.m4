AC_DEFUN([SP_CHECK_PYTHON], [sp_python_summary=no])
