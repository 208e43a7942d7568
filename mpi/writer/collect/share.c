#include "mpi/writer/collect/share.h"

#include <stdlib.h>

#include "mpi/writer/collect/numbering.h"
#include "mpi/writer/collect/stack_names.h"

static int load_block(struct sp_share *share, const struct sp_team *team,
                      const struct sp_run_folder *folder, struct sp_error *error)
{
    int first = (int)((int64_t)folder->rank_count * team->member / team->size);
    int end = (int)((int64_t)folder->rank_count * (team->member + 1) / team->size);
    share->rank_count = 0;
    share->ranks = calloc((size_t)(end - first) + 1, sizeof *share->ranks);
    share->tables = calloc(1, sizeof *share->tables);
    if (!share->ranks || !share->tables)
        return sp_out_of_memory(error);
    for (int rank = first; rank < end; rank++) {
        struct sp_numbered_rank *numbered = &share->ranks[share->rank_count++];
        if (sp_numbered_rank_load(numbered, &share->catalog, folder, rank, error) < 0)
            return -1;
        sp_module_tables_name(numbered, &share->catalog);
    }
    return sp_name_stacks(&share->catalog, share->ranks, share->rank_count) < 0
               ? sp_out_of_memory(error)
               : 0;
}

static void find_origin(struct sp_share *share, struct sp_team *team,
                        const struct sp_run_folder *folder)
{
    enum { START, RANK, COUNT };
    int64_t least[COUNT] = {[START] = INT64_MAX, [RANK] = folder->rank_count};
    for (size_t i = 0; i < share->rank_count; i++) {
        const struct sp_rank *rank = share->ranks[i].rank;
        if (rank->start_ns > 0 && rank->start_ns < least[START])
            least[START] = rank->start_ns;
        if (rank->property_count > 0 && rank->rank < least[RANK])
            least[RANK] = rank->rank;
    }
    sp_team_combine(team, SP_TEAM_MIN, least, COUNT);
    share->origin_ns = least[START] < INT64_MAX ? least[START] : folder->created_ns;
    share->first_present = (int)least[RANK];
}

int sp_share_load(struct sp_share *share, struct sp_team *team, const struct sp_run_folder *folder,
                  struct sp_error *error)
{
    int loaded = load_block(share, team, folder, error);
    if (sp_team_agree(team, loaded, error) < 0 || loaded < 0)
        return -1;
    share->has_default_size = folder->has_default_size;
    find_origin(share, team, folder);
    struct sp_renumbering to_team = {0};
    int result = sp_catalog_unify(&share->catalog, team, &to_team, error);
    if (result == 0)
        sp_file_tables_agree(share->tables, team, &share->catalog);
    for (size_t i = 0; result == 0 && i < share->rank_count; i++) {
        sp_module_tables_renumber(&share->ranks[i], share->tables, &to_team);
        share->ranks[i].origin_ns = share->origin_ns;
        sp_numbered_rank_renumber(&share->ranks[i], &to_team);
    }
    sp_renumbering_clear(&to_team);
    if (team->member != 0)
        sp_catalog_clear(&share->catalog);
    return result;
}

void sp_share_clear(struct sp_share *share)
{
    for (size_t i = 0; i < share->rank_count; i++)
        sp_numbered_rank_clear(&share->ranks[i]);
    free(share->ranks);
    free(share->tables);
    sp_catalog_clear(&share->catalog);
    *share = (struct sp_share){0};
}
