# SP_ADD_RUN_PATHS(VARIABLE): adds a run path for each -L in it, so that a job finds that library
# without its module. Folders of the system need none.
AC_DEFUN([SP_ADD_RUN_PATHS], [
for sp_flag in $$1; do
    AS_CASE([$sp_flag], [-L/usr/lib*|-L/lib*], [], [-L/*], [$1="$$1 -Wl,-rpath,${sp_flag@%:@-L}"])
done
])
