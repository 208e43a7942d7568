/* With a library of another build, the wrappers only pass their calls on. */
#include "runtime/internal/link.h"

__attribute__((constructor)) static void start(void)
{
    if (sp_library_link())
        return;
    struct sp_error error;
    sp_library_explain(&error);
    sp_fail(&error, "MPI calls are not recorded, and the profile may need scope-merge: %s",
            error.text);
    sp_library_report(error.text);
}
