/* Uses every function of scope_profiler.h, as a program that checks for errors would. */
#include <scope_profiler.h>
#include <stdio.h>
#include <stdlib.h>

static void check(int status)
{
    if (status == SP_OK)
        return;
    puts(sp_error_string(status));
    exit(1);
}

int main(void)
{
    int64_t start_ns = sp_now_ns();
    int early = SP_REGION_AT("early");
    sp_region_stats stats;
    if (early == SP_INVALID_REGION || !sp_hdf5_available() ||
        sp_current_output_format() != SP_OUTPUT_HDF5 ||
        sp_set_output_format(SP_OUTPUT_TRACE) != SP_ERR_UNSUPPORTED ||
        sp_start_sampling(-1) == SP_ERR_UNSUPPORTED)
        return 2;
    printf("before: %s\n", sp_output_path());
    check(sp_set_output_format(sp_default_output_format()));
    check(sp_pin("none"));
    check(sp_init("own", 0));
    check(sp_begin_on_stream(early, NULL));
    check(sp_end(early));
    check(sp_reset());
    check(sp_begin(early));
    check(sp_end(sp_region("early")));
    check(sp_flush());
    check(sp_get_region_stats(early, &stats));
    printf("%s: %d %d %d\n", sp_region_name(early), sp_is_active(), (int)sp_num_calls(early),
           (int)stats.calls);
    check(sp_finalize());
    printf("after: %s\n", sp_output_path());
    while (sp_now_ns() < start_ns + 1000000)
        continue;
    return 0;
}
