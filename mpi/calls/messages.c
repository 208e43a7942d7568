#include "mpi/calls/messages.h"

static MPI_Count block_count(struct sp_blocks blocks, int index)
{
    if (blocks.large_counts)
        return blocks.large_counts[index];
    return blocks.counts ? blocks.counts[index] : blocks.count;
}

static uint64_t block_bytes(struct sp_blocks blocks, int index)
{
    return sp_bytes(block_count(blocks, index), blocks.types ? blocks.types[index] : blocks.type);
}

static uint64_t total_bytes(struct sp_blocks blocks, int count)
{
    bool vary = blocks.counts || blocks.large_counts;
    uint64_t total = vary ? 0 : (uint64_t)count * (uint64_t)blocks.count;
    for (int i = 0; vary && i < count; i++)
        total += blocks.types ? block_bytes(blocks, i) : (uint64_t)block_count(blocks, i);
    return blocks.types || total == 0 ? total : total * sp_bytes(1, blocks.type);
}

uint64_t sp_bytes_of_own_block(struct sp_blocks blocks, MPI_Comm comm)
{
    return block_bytes(blocks, sp_communicator_of(comm)->ranks.rank);
}

uint64_t sp_bytes_of_group(struct sp_blocks blocks, MPI_Comm comm)
{
    return total_bytes(blocks, sp_communicator_of(comm)->ranks.size);
}

uint64_t sp_bytes_to_all(struct sp_blocks blocks, MPI_Comm comm)
{
    return total_bytes(blocks, sp_communicator_of(comm)->ranks.peer_count);
}

/* Beyond the edge of a grid there is a block, but nobody to send it to. */
static uint64_t bytes_on_grid(struct sp_blocks blocks, MPI_Comm comm)
{
    uint64_t total = 0;
    int dimensions = 0;
    PMPI_Cartdim_get(comm, &dimensions);
    for (int dimension = 0; dimension < dimensions; dimension++) {
        int neighbours[2];
        PMPI_Cart_shift(comm, dimension, 1, &neighbours[0], &neighbours[1]);
        for (int side = 0; side < 2; side++)
            if (neighbours[side] != MPI_PROC_NULL)
                total += block_bytes(blocks, 2 * dimension + side);
    }
    return total;
}

uint64_t sp_bytes_to_neighbours(struct sp_blocks blocks, MPI_Comm comm)
{
    int topology = MPI_UNDEFINED;
    int count = 0;
    PMPI_Topo_test(comm, &topology);
    if (topology == MPI_CART)
        return bytes_on_grid(blocks, comm);
    if (topology == MPI_GRAPH)
        PMPI_Graph_neighbors_count(comm, sp_communicator_of(comm)->ranks.rank, &count);
    else if (topology == MPI_DIST_GRAPH)
        PMPI_Dist_graph_neighbors_count(comm, &(int){0}, &count, &(int){0});
    return total_bytes(blocks, count);
}

void sp_note_collective(const struct sp_wrapped_call *call, int root, uint64_t bytes, MPI_Comm comm)
{
    sp_note(call, sp_collective_message(root, bytes, sp_communicator_of(comm)));
}

void sp_note_access(const struct sp_wrapped_call *call, enum sp_message_kind kind, MPI_Count count,
                    MPI_Datatype type, int peer, MPI_Win win)
{
    if (peer != MPI_PROC_NULL)
        sp_note(call,
                sp_message(kind, peer, -1, sp_bytes(count, type), sp_communicator_of_win(win)));
}

void sp_note_fence(const struct sp_wrapped_call *call, MPI_Win win)
{
    sp_note(call, sp_collective_message(MPI_PROC_NULL, 0, sp_communicator_of_win(win)));
}

void sp_note_read(const struct sp_wrapped_call *call, const MPI_Status *status, uint64_t readable,
                  MPI_File file)
{
    sp_note(call, sp_read_message(status, readable, sp_communicator_of_file(file)));
}

void sp_note_write(const struct sp_wrapped_call *call, MPI_Count count, MPI_Datatype type,
                   MPI_File file)
{
    sp_note(call, sp_message(SP_MESSAGE_WRITE, -1, -1, sp_bytes(count, type),
                             sp_communicator_of_file(file)));
}
