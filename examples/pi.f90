! Pi by ever finer quadrature, with MPI and OpenMP.
!
!     mpifort -fopenmp pi.f90 -o pi $(pkg-config --cflags --libs scope-profiler)
!     mpirun -n 2 scope-launch ./pi
program pi
    use, intrinsic :: iso_fortran_env, only: real64
    use mpi_f08
    use scope_profiler
    implicit none
    integer :: rank, ranks, level, intervals, i, provided, integrate
    real(real64) :: total

    call MPI_Init_thread(MPI_THREAD_FUNNELED, provided)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks)
    integrate = sp_region("integrate")

    do level = 1, 6
        call sp_begin_name("level")
        intervals = 10**level
        total = 0
        !$omp parallel reduction(+:total)
        call sp_begin(integrate)
        !$omp do
        do i = rank, intervals - 1, ranks
            total = total + 4 / (1 + ((i + 0.5_real64) / intervals)**2) / intervals
        end do
        !$omp end do nowait
        call sp_end(integrate)
        !$omp end parallel
        call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_REAL8, MPI_SUM, MPI_COMM_WORLD)
        call sp_end_name("level")
    end do

    if (rank == 0) print "(a, f10.8)", "pi is ", total
    call MPI_Finalize()
end program
