#include "mpi/writer/collect/sample_rows.h"

#include <stdlib.h>

#include "mpi/writer/collect/rows.h"

static int compare(int32_t first, int32_t second)
{
    return (first > second) - (first < second);
}

static int by_place(const void *a, const void *b)
{
    const struct sp_sample_row *first = a;
    const struct sp_sample_row *second = b;
    return 4 * compare(first->lane, second->lane) + 2 * compare(first->path, second->path) +
           compare(first->stack, second->stack);
}

/* A row's lane is still the rank's own. */
void sp_sum_samples(struct sp_numbered_rank *numbered)
{
    const struct sp_rank *rank = numbered->rank;
    struct sp_sample_row *rows = numbered->samples;
    size_t count = 0;
    for (size_t i = 0; i < rank->site_count; i++) {
        const struct sp_site *site = &rank->sites[i];
        if (site->samples > 0)
            rows[count++] = (struct sp_sample_row){
                rank->rank,    site->lane,      numbered->sites[i].path, numbered->sites[i].stack,
                site->samples, site->python_ns, site->native_ns,         site->system_ns};
    }
    qsort(rows, count, sizeof *rows, by_place);
    for (const struct sp_sample_row *row = rows; row < rows + count; row++) {
        struct sp_sample_row *sum =
            numbered->sample_count ? &rows[numbered->sample_count - 1] : NULL;
        if (!sum || by_place(sum, row) != 0) {
            rows[numbered->sample_count++] = *row;
            continue;
        }
        sum->samples += row->samples;
        sum->python_ns += row->python_ns;
        sum->native_ns += row->native_ns;
        sum->system_ns += row->system_ns;
    }
}

void sp_produce_samples(struct sp_sink *sink)
{
    const struct sp_numbered_rank *numbered = sink->numbered;
    for (size_t i = 0; i < numbered->sample_count; i++) {
        struct sp_sample_row row = numbered->samples[i];
        row.lane = numbered->lanes[row.lane].number;
        sp_put_row(sink, &row);
    }
}
