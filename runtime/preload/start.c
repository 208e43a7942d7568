/* With a library of another build, the wrappers only pass their calls on. */
#include "runtime/inner/link.h"

__attribute__((constructor)) static void start(void)
{
    if (sp_inner_link())
        return;
    struct sp_error error;
    sp_inner_explain(&error);
    sp_fail(&error, "MPI calls are not recorded, and the profile may need scope-merge: %s",
            error.text);
    sp_inner_report(error.text);
}
