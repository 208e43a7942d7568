#include "mpi/writer/summary/summary.h"

#include <locale.h>
#include <string.h>

#include "mpi/writer/summary/format.h"
#include "mpi/writer/summary/gpu.h"
#include "mpi/writer/summary/hot_lines.h"
#include "mpi/writer/summary/memory.h"
#include "mpi/writer/summary/path_totals.h"
#include "mpi/writer/summary/remarks.h"
#include "mpi/writer/summary/spread.h"
#include "mpi/writer/summary/tree.h"
#include "mpi/writer/text.h"

static void print_resources(struct sp_buffer *out, const struct sp_rank_row *ranks, int count)
{
    double cpu_time_ns = 0;
    int timed = 0;
    int largest = 0;
    for (int rank = 0; rank < count; rank++) {
        if (ranks[rank].cpu_time_ns >= 0) {
            cpu_time_ns += (double)ranks[rank].cpu_time_ns;
            timed++;
        }
        if (ranks[rank].peak_rss_bytes > ranks[largest].peak_rss_bytes)
            largest = rank;
    }
    if (timed > 0)
        sp_buffer_print(out, ", CPU time %s", sp_format_time(cpu_time_ns).text);
    if (timed > 0 && timed < count)
        sp_buffer_print(out, " (of %d rank%s)", timed, sp_plural(timed));
    if (ranks[largest].peak_rss_bytes < 0)
        return;
    sp_buffer_print(out, ", peak RSS %s", sp_format_bytes(ranks[largest].peak_rss_bytes).text);
    if (count > 1)
        sp_buffer_print(out, " (rank %d)", largest);
}

static void print_head(struct sp_buffer *out, const struct sp_index *index, const char *label)
{
    const char *title = *label ? label : sp_index_property(index, "command");
    int ranks = (int)sp_index_count(index, SP_TABLE_RANK_INFO);
    sp_buffer_print(out, "scope-profiler: ");
    sp_text_put_printable(out, *title ? title : "summary", 120);
    sp_buffer_print(out, "\n  %d rank%s", ranks, sp_plural(ranks));
    if (index->node_count > 0)
        sp_buffer_print(out, " on %d node%s", index->node_count, sp_plural(index->node_count));
    if (index->wall_time_ns >= 0)
        sp_buffer_print(out, ", wall time %s%s", sp_index_has_unfinished(index) ? "at least " : "",
                        sp_format_time((double)index->wall_time_ns).text);
    print_resources(out, sp_index_rows(index, SP_TABLE_RANK_INFO), ranks);
    sp_buffer_print(out, "\n");
}

/* A run that Python keeps in memory only passes through such a file. */
static bool is_temporary(const char *file)
{
    return strstr(file, "/.scope-profiler-");
}

static void print_ending(struct sp_buffer *out, const struct sp_index *index, const char *file)
{
    struct sp_buffer remarks = {0};
    sp_summary_remarks(&remarks, index);
    if (remarks.size > 0)
        sp_buffer_print(out, "\n%s", remarks.data);
    sp_buffer_clear(&remarks);
    if (is_temporary(file))
        return;
    sp_buffer_print(out, "\nscope-profiler: wrote ");
    sp_text_put_printable(out, file, 4 * PATH_MAX);
    sp_buffer_print(out, "\n");
}

/* Numbers as in the C locale, and the widths of UTF-8 characters where the system knows them. */
static locale_t create_locale(void)
{
    locale_t locale = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    return locale ? locale : newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

void sp_summary_compose(struct sp_buffer *out, struct sp_team *team, const struct sp_share *share,
                        const struct sp_index *index, const char *label, const char *file)
{
    struct sp_totals totals = {0};
    sp_hot_lines_add(&totals, team, share);
    for (size_t i = 0; i < share->rank_count; i++) {
        sp_path_totals_add(&totals, &share->ranks[i]);
        sp_spread_add(&totals, &share->ranks[i]);
        sp_gpu_totals_add(&totals, &share->ranks[i]);
    }
    sp_totals_reduce(&totals, team);
    struct sp_memory_outline memory = sp_memory_outline_reduce(team, share);
    if (team->member == 0) {
        locale_t ours = create_locale();
        locale_t previous = uselocale(ours);
        print_head(out, index, label);
        sp_summary_spread(out, index, &totals);
        if (!is_temporary(file))
            sp_buffer_print(out, "  For a diagnosis, see scope-profiler inspect.\n");
        sp_buffer_print(out, "\n");
        sp_summary_tree(out, index, &share->catalog, &totals);
        sp_summary_gpu(out, index, &totals);
        sp_summary_hot_lines(out, index, &totals);
        sp_summary_memory(out, index, &memory);
        print_ending(out, index, file);
        uselocale(previous);
        if (ours)
            freelocale(ours);
    }
    sp_totals_clear(&totals);
}
