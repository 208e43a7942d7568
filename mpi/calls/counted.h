/* The rows of table.h that have a form with large counts. Only table.h includes it. */

// clang-format off

/* Point-to-point */
SEND(Send, Isend)
SEND(Bsend, Ibsend)
SEND(Ssend, Issend)
SEND(Rsend, Irsend)
WITH_STATUS(Recv, (out, count, type, peer, tag, comm, status), RECEIVED)
CALL(Irecv, (out, count, type, peer, tag, comm, request), sp_post_receive(&call, *request, peer, comm))
CALL(Recv_init, (out, count, type, peer, tag, comm, request), sp_prepare_receive(*request, peer, comm))
WITH_STATUS(Sendrecv, (in, in_count, in_type, peer, tag, out, out_count, out_type, source, out_tag, comm, status),
            SENT(in_count, in_type, tag); RECEIVED)
WITH_STATUS(Sendrecv_replace, (out, count, type, peer, tag, source, out_tag, comm, status),
            SENT(count, type, tag); RECEIVED)
REGION(Mrecv, (out, count, type, message, status))
REGION(Imrecv, (out, count, type, message, request))
REGION(Buffer_detach, (out, size_out))

/* Collectives */
PAIR(Bcast, Ibcast, (out, count, type, root, comm), root, root == MPI_PROC_NULL ? 0 : sp_bytes(count, type))
ROOTED(Reduce, Ireduce, (in, out, count, type, op, root, comm), sp_bytes(count, type))
COLLECTIVE(Allreduce, Iallreduce, (in, out, count, type, op, comm), sp_bytes(count, type))
COLLECTIVE(Scan, Iscan, (in, out, count, type, op, comm), sp_bytes(count, type))
COLLECTIVE(Exscan, Iexscan, (in, out, count, type, op, comm), sp_bytes(count, type))
COLLECTIVE(Reduce_scatter, Ireduce_scatter, (in, out, out_counts, out_type, op, comm),
           sp_bytes_of_group(VARIED(out), comm))
COLLECTIVE(Reduce_scatter_block, Ireduce_scatter_block, (in, out, out_count, out_type, op, comm),
           sp_bytes_of_group(EQUAL(out), comm))
ROOTED(Gather, Igather, (in, in_count, in_type, out, out_count, out_type, root, comm), OWN(in, EQUAL(out)))
ROOTED(Gatherv, Igatherv, (in, in_count, in_type, out, out_counts, out_offsets, out_type, root, comm),
       OWN(in, VARIED(out)))
ROOTED(Scatter, Iscatter, (in, in_count, in_type, out, out_count, out_type, root, comm), OWN(out, EQUAL(in)))
ROOTED(Scatterv, Iscatterv, (in, in_counts, in_offsets, in_type, out, out_count, out_type, root, comm),
       OWN(out, VARIED(in)))
COLLECTIVE(Allgather, Iallgather, (in, in_count, in_type, out, out_count, out_type, comm), OWN(in, EQUAL(out)))
COLLECTIVE(Allgatherv, Iallgatherv, (in, in_count, in_type, out, out_counts, out_offsets, out_type, comm),
           OWN(in, VARIED(out)))
COLLECTIVE(Alltoall, Ialltoall, (in, in_count, in_type, out, out_count, out_type, comm), TO_ALL(EQUAL))
COLLECTIVE(Alltoallv, Ialltoallv,
           (in, in_counts, in_offsets, in_type, out, out_counts, out_offsets, out_type, comm), TO_ALL(VARIED))
COLLECTIVE(Alltoallw, Ialltoallw,
           (in, in_counts, in_offsets, in_types, out, out_counts, out_offsets, out_types, comm), TO_ALL(TYPED))

/* Neighbourhood collectives */
COLLECTIVE(Neighbor_allgather, Ineighbor_allgather,
           (in, in_count, in_type, out, out_count, out_type, comm), sp_bytes(in_count, in_type))
COLLECTIVE(Neighbor_allgatherv, Ineighbor_allgatherv,
           (in, in_count, in_type, out, out_counts, out_offsets, out_type, comm), sp_bytes(in_count, in_type))
COLLECTIVE(Neighbor_alltoall, Ineighbor_alltoall,
           (in, in_count, in_type, out, out_count, out_type, comm), sp_bytes_to_neighbours(EQUAL(in), comm))
COLLECTIVE(Neighbor_alltoallv, Ineighbor_alltoallv,
           (in, in_counts, in_offsets, in_type, out, out_counts, out_offsets, out_type, comm),
           sp_bytes_to_neighbours(VARIED(in), comm))
COLLECTIVE(Neighbor_alltoallw, Ineighbor_alltoallw,
           (in, in_counts, in_addresses, in_types, out, out_counts, out_addresses, out_types, comm),
           sp_bytes_to_neighbours(TYPED(in), comm))

/* One-sided */
MAKE_WIN(Win_create, (out, extent, unit, info, comm, new_win))
MAKE_WIN(Win_allocate, (extent, unit, info, comm, out, new_win))
MAKE_WIN(Win_allocate_shared, (extent, unit, info, comm, out, new_win))
ACCESS(Put, Rput, (in, count, type, peer, address, target_count, target_type, win), PUT(count))
ACCESS(Get, Rget, (out, count, type, peer, address, target_count, target_type, win), GET(count, type))
ACCESS(Accumulate, Raccumulate, (in, count, type, peer, address, target_count, target_type, op, win), PUT(count))
ACCESS(Get_accumulate, Rget_accumulate,
       (in, count, type, out, out_count, out_type, peer, address, target_count, target_type, op, win),
       if (op != MPI_NO_OP) PUT(count); GET(out_count, out_type))

/* MPI-IO */
FILE_ACCESS(, SP_OWN_POINTER, file)
FILE_ACCESS(_all, SP_OWN_POINTER, file)
FILE_ACCESS(_shared, SP_SHARED_POINTER, file)
FILE_ACCESS(_at, offset, file, offset)
FILE_ACCESS(_at_all, offset, file, offset)
READ(File_read_ordered, SP_IN_RANK_ORDER, (file, out, count, type))
WRITE(File_write_ordered, SP_IN_RANK_ORDER, (file, in, count, type, status))
SPLIT_BEGIN(_all, SP_OWN_POINTER, file)
SPLIT_BEGIN(_ordered, SP_IN_RANK_ORDER, file)
SPLIT_BEGIN(_at_all, offset, file, offset)

// clang-format on
