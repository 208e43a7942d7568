! exchange.c in each of the three bindings.
program exchange
#if defined(USE_MPI_F08)
    use mpi_f08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif
#if defined(USE_MPI)
    use mpi
#endif
    implicit none
#if defined(USE_MPIF_H)
    include 'mpif.h'
#endif
    double precision :: values(200) = 0
    integer, asynchronous :: inbox(100) = 0, outbox(100) = 0
    character :: letter(8) = ' ', answer(8)
    integer :: rank, left, right, error
    HANDLE(MPI_Comm) :: half
    HANDLE(MPI_Datatype) :: vector
    HANDLE(MPI_Request) :: requests(2)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_split(MPI_COMM_WORLD, mod(rank, 2), -rank, half, error)
    call MPI_Comm_set_name(half, 'half', error)
    call MPI_Type_vector(3, 2, 5, MPI_DOUBLE_PRECISION, vector, error)
    call MPI_Type_commit(vector, error)

    if (rank >= 2) then
        call MPI_Send(values, 2, vector, 1, 7, half, error)
    else
        call MPI_Recv(values, 4, vector, MPI_ANY_SOURCE, MPI_ANY_TAG, half, MPI_STATUS_IGNORE, error)
    end if

    outbox(1) = rank
    call MPI_Irecv(inbox, 100, MPI_INTEGER, MPI_ANY_SOURCE, 3, MPI_COMM_WORLD, requests(1), error)
    call MPI_Isend(outbox, 10*(rank + 1), MPI_INTEGER, mod(rank + 1, 4), 3, MPI_COMM_WORLD, &
                   requests(2), error)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)

    left = merge(rank - 1, MPI_PROC_NULL, rank > 0)
    right = merge(rank + 1, MPI_PROC_NULL, rank < 3)
    call MPI_Sendrecv(letter, 5, MPI_CHARACTER, left, 9, answer, 8, MPI_CHARACTER, right, 9, &
                      MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)

    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values, 1, vector, half, error)
    call MPI_Bcast(inbox, 3, MPI_INTEGER, 0, half, error)
    values(1) = inbox(1)
    call MPI_Allreduce(MPI_IN_PLACE, values, 6, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    if (rank == 0) print '(i0)', int(values(1))
    call MPI_Type_free(vector, error)
    call MPI_Comm_free(half, error)
    call MPI_Finalize(error)
end program
