#include "mpi/writer/summary/balance.h"

#include "mpi/writer/summary/format.h"
#include "mpi/writer/summary/imbalance.h"
#include "mpi/writer/text.h"

/* Such as "ranks 0,2-3 spend". */
static void print_culprits(struct sp_buffer *out, const struct sp_excess *excess, int ranks)
{
    if (excess->may_be_more || excess->culprits > SP_TOP_RANKS) {
        sp_buffer_print(out, "%d%s ranks spend", excess->culprits,
                        excess->may_be_more ? " or more" : "");
        return;
    }
    sp_buffer_print(out, "rank%s", sp_plural(excess->culprits));
    char separator = ' ';
    for (int rank = 0; rank < ranks; rank++) {
        if (!sp_excess_has_culprit(excess, rank))
            continue;
        if (!sp_excess_has_culprit(excess, rank - 1))
            sp_buffer_print(out, "%c%d", separator, rank);
        else if (!sp_excess_has_culprit(excess, rank + 1))
            sp_buffer_print(out, "-%d", rank);
        separator = ',';
    }
    sp_buffer_print(out, excess->culprits == 1 ? " spends" : " spend");
}

static void print_imbalance(struct sp_buffer *out, const struct sp_excess *worst, int ranks,
                            double run)
{
    sp_buffer_print(out, "  Imbalance: ");
    print_culprits(out, worst, ranks);
    sp_buffer_print(out, " %s %s", sp_format_time(worst->slow).text, worst->name ? "in " : "");
    sp_text_put_printable(out, worst->name ? worst->name : "outside any region", 60);
    if (worst->may_be_more)
        sp_buffer_print(out, ", the average rank %s.\n",
                        sp_format_time(worst->times->sum / worst->times->ranks).text);
    else if (worst->others > 0)
        sp_buffer_print(out, ", the others %s on average.\n", sp_format_time(worst->others).text);
    else
        sp_buffer_print(out, ", the others none.\n");
    sp_buffer_print(out, "  That costs %s, %.0f%% of the run. See scope-profiler inspect.\n",
                    sp_format_time(worst->cost).text, 100 * worst->cost / run);
}

static void print_mpi_share(struct sp_buffer *out, const struct sp_rank_times *ranks, int count)
{
    double waiting = 0;
    double window = 0;
    for (int rank = 0; rank < count; rank++) {
        const struct sp_rank_times *times = &ranks[rank];
        waiting += times->is_compared ? times->waiting - times->idle : 0;
        window += times->is_compared ? times->window : 0;
    }
    sp_buffer_print(out, "  MPI calls take %.0f%% of the time after start-up.\n",
                    100 * waiting / window);
}

void sp_summary_balance(struct sp_buffer *out, const struct sp_index *index,
                        const struct sp_workload *workload)
{
    const struct sp_rank_times *times = (const struct sp_rank_times *)workload->ranks.data;
    int ranks = (int)sp_index_count(index, SP_TABLE_RANK_INFO);
    if (workload->failed || workload->ranks.size != (size_t)ranks * sizeof *times)
        return;
    if (workload->has_mpi && workload->compared > 0 && !sp_index_has_unfinished(index))
        print_mpi_share(out, times, ranks);
    struct sp_excess worst;
    if (sp_imbalance_find(&worst, workload, sp_index_rows(index, SP_TABLE_RANK_INFO)))
        print_imbalance(out, &worst, ranks, workload->run);
}
