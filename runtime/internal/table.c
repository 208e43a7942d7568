#include "runtime/internal/table.h"

#include "runtime/base/build_id.h"

#define ENTRY(name) .name = sp_##name,

const void *sp_internal(void)
{
    static const struct sp_library table = {.launcher_report = sp_launcher_report,
                                            .build_id = sp_build_id,
                                            .error_stream = sp_error_stream,
                                            SP_INTERNAL_FUNCTIONS(ENTRY)};
    return &table;
}
