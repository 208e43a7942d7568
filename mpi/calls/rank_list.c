#include "mpi/calls/rank_list.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

struct list {
    int *ranks; /* NULL for lack of memory */
    int count;
};

static struct list world_ranks(MPI_Group group)
{
    struct list list = {0};
    PMPI_Group_size(group, &list.count);
    int *own = calloc((size_t)list.count + 1, sizeof *own);
    if (!own || !(list.ranks = calloc((size_t)list.count + 1, sizeof *list.ranks))) {
        free(own);
        return list;
    }
    MPI_Group world;
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    for (int i = 0; i < list.count; i++)
        own[i] = list.ranks[i] = i;
    /* Translating can take time in proportion to the product of the sizes. */
    if (group != world)
        PMPI_Group_translate_ranks(group, list.count, own, world, list.ranks);
    for (int i = 0; i < list.count; i++)
        list.ranks[i] = list.ranks[i] == MPI_UNDEFINED ? -1 : list.ranks[i];
    PMPI_Group_free(&world);
    free(own);
    return list;
}

static void print_ranges(FILE *text, struct list list)
{
    for (int first = 0, last = 0; first < list.count; first = ++last) {
        if (list.ranks[first] < 0)
            continue;
        while (last + 1 < list.count && list.ranks[last + 1] == list.ranks[last] + 1)
            last++;
        fprintf(text, "%s%d", ftell(text) > 0 ? "," : "", list.ranks[first]);
        if (last > first)
            fprintf(text, "-%d", list.ranks[last]);
    }
}

/* Both sides of an intercommunicator must put the same group first. */
static char *describe(struct list local, struct list remote)
{
    char *text = NULL;
    size_t size;
    FILE *stream = open_memstream(&text, &size);
    if (!stream)
        return NULL;
    bool remote_first = remote.count > 0 && remote.ranks[0] < local.ranks[0];
    print_ranges(stream, remote_first ? remote : local);
    print_ranges(stream, remote_first ? local : remote);
    if (fclose(stream) == 0)
        return text;
    free(text);
    return NULL;
}

static bool is_identity(struct list list)
{
    for (int i = 0; i < list.count; i++)
        if (list.ranks[i] != i)
            return false;
    return true;
}

static int of_groups(struct sp_rank_list *ranks, MPI_Group group, MPI_Group remote_group)
{
    bool is_inter = remote_group != MPI_GROUP_NULL;
    struct list local = world_ranks(group);
    struct list remote = is_inter ? world_ranks(remote_group) : (struct list){0};
    struct list *peers = is_inter ? &remote : &local;
    *ranks = (struct sp_rank_list){
        .size = local.count, .peer_count = peers->count, .total = local.count + remote.count};
    PMPI_Group_rank(group, &ranks->rank);
    ranks->text = local.ranks && peers->ranks ? describe(local, remote) : NULL;
    for (int i = 0; ranks->text && i < peers->count; i++)
        ranks->has_outsiders |= peers->ranks[i] < 0;
    if (ranks->text && !is_identity(*peers)) {
        ranks->peers = peers->ranks;
        peers->ranks = NULL;
    }
    free(local.ranks);
    free(remote.ranks);
    return ranks->text ? 0 : -1;
}

int sp_rank_list_of_group(struct sp_rank_list *ranks, MPI_Group group)
{
    return of_groups(ranks, group, MPI_GROUP_NULL);
}

int sp_rank_list_of_communicator(struct sp_rank_list *ranks, MPI_Comm comm)
{
    MPI_Group group;
    MPI_Group remote_group = MPI_GROUP_NULL;
    int is_inter = 0;
    PMPI_Comm_test_inter(comm, &is_inter);
    PMPI_Comm_group(comm, &group);
    if (is_inter)
        PMPI_Comm_remote_group(comm, &remote_group);
    int result = of_groups(ranks, group, remote_group);
    PMPI_Group_free(&group);
    if (is_inter)
        PMPI_Group_free(&remote_group);
    return result;
}

void sp_rank_list_clear(struct sp_rank_list *ranks)
{
    free(ranks->peers);
    free(ranks->text);
    *ranks = (struct sp_rank_list){0};
}
