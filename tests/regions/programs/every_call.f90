! Uses every procedure of the module. A failed check stops with its number.
program every_call
    use scope_profiler
    implicit none
    character(40) :: padded = "padded", prefix = "own"
    character(60) :: message
    character(7) :: short
    type(sp_region_stats) :: stats
    integer :: region, stat, i
    integer(selected_int_kind(18)) :: start

    start = sp_now_ns()
    region = sp_region(padded, "solver.f90  ", 12)
    if (region == SP_INVALID_REGION .or. region /= sp_region("padded")) stop 1
    call sp_begin(region, stat, message)
    if (stat /= SP_ERR_INACTIVE .or. message /= "nothing is recording" .or. sp_is_active()) stop 2

    message = "untouched"
    call sp_pin("none  ", stat)
    if (stat /= SP_OK) stop 3
    call sp_init(prefix, stat=stat, errmsg=message)
    if (stat /= SP_OK .or. message /= "untouched" .or. .not. sp_is_active()) stop 4
    call sp_begin_name("dropped")
    call sp_end_name("dropped")
    call sp_reset()

    do i = 1, 3
        call sp_begin(region)
        call sp_begin_name(repeat("long ", 100))
        call sp_end_name(repeat("long ", 100))
        call sp_end(region)
        call sp_flush()
    end do
    !$omp parallel do num_threads(4) schedule(static)
    do i = 1, 4000
        call sp_begin_name("thread "//achar(48 + mod(i, 2)))
        call sp_end_name("thread "//achar(48 + mod(i, 2)))
    end do

    call sp_get_region_stats(region, stats)
    if (stats%calls /= 3 .or. sp_num_calls(sp_region("thread 1")) /= 2000) stop 5
    if (stats%min_ns > stats%max_ns .or. stats%max_ns >= stats%total_ns) stop 6
    if (stats%total_ns > sp_now_ns() - start) stop 7
    call sp_begin(SP_INVALID_REGION, stat, short)
    if (stat /= SP_ERR_INVALID_ARGUMENT .or. short /= "invalid") stop 8
    call sp_end(region, stat)
    if (stat /= SP_ERR_UNMATCHED_END) stop 9
    call sp_finalize(stat)
    if (stat /= SP_OK) stop 10
end program
