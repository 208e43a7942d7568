AC_DEFUN([SP_CHECK_COUNTERS], [sp_likwid_summary=no sp_papi_summary=no])
