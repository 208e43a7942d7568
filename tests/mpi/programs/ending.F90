! Rank 1 waits for a message that rank 0 sends from a delete callback of MPI_COMM_SELF.
subroutine say_farewell(comm, key, value, context, error)
    use mpi
    integer :: comm, key, error
    integer(kind=MPI_ADDRESS_KIND) :: value, context
    call MPI_Send(key, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, error)
end subroutine

program ending
    use mpi
    external :: say_farewell
    integer :: rank, key, error
    integer(kind=MPI_ADDRESS_KIND) :: nothing = 0
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    if (rank == 0) then
        call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, say_farewell, key, nothing, error)
        call MPI_Comm_set_attr(MPI_COMM_SELF, key, nothing, error)
    else
        call MPI_Recv(key, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    end if
    call MPI_Finalize(error)
    print "(a)", "done"
end program
