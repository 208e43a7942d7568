! scope-profiler's Fortran 2003 interface.
!
!     use scope_profiler
!     solve = sp_region("solve")
!     call sp_begin(solve)
!     ...
!     call sp_end(solve)
!
! Each procedure is its namesake in scope_profiler.h, and thread-safe like it. Trailing blanks of
! strings do not count. The optional `stat` gets the status; `errmsg` changes only on failure.
module scope_profiler
    use, intrinsic :: iso_c_binding, only: c_char, c_f_pointer, c_int, c_int64_t, c_null_char, &
                                           c_ptr, c_size_t
    implicit none
    private

    public :: sp_init, sp_finalize, sp_flush, sp_reset, sp_pin, sp_is_active, sp_now_ns
    public :: sp_region, sp_begin, sp_end, sp_begin_name, sp_end_name
    public :: sp_num_calls, sp_get_region_stats

    integer, parameter, public :: SP_INVALID_REGION = 0

    integer, parameter, public :: SP_OK = 0
    integer, parameter, public :: SP_ERR_INACTIVE = 1
    integer, parameter, public :: SP_ERR_NO_CLOCK = 2
    integer, parameter, public :: SP_ERR_NO_MEMORY = 3
    integer, parameter, public :: SP_ERR_IO = 4
    integer, parameter, public :: SP_ERR_UNMATCHED_END = 5
    integer, parameter, public :: SP_ERR_OPEN_SCOPES = 6
    integer, parameter, public :: SP_ERR_UNSUPPORTED = 7
    integer, parameter, public :: SP_ERR_INVALID_ARGUMENT = 8
    ! Never returned: calls that nest too deeply are counted as "(overflow)".
    integer, parameter, public :: SP_ERR_DEPTH = 9

    type, bind(c), public :: sp_region_stats
        integer(c_int64_t) :: calls = 0, total_ns = 0, min_ns = 0, max_ns = 0
    end type

    interface
        integer(c_int) function c_init(prefix, rank) bind(c, name="sp_init")
            import
            character(kind=c_char), intent(in) :: prefix(*)
            integer(c_int), value :: rank
        end function

        integer(c_int) function c_finalize() bind(c, name="sp_finalize")
            import
        end function

        integer(c_int) function c_flush() bind(c, name="sp_flush")
            import
        end function

        integer(c_int) function c_reset() bind(c, name="sp_reset")
            import
        end function

        integer(c_int) function c_pin(mode) bind(c, name="sp_pin")
            import
            character(kind=c_char), intent(in) :: mode(*)
        end function

        integer(c_int) function c_is_active() bind(c, name="sp_is_active")
            import
        end function

        integer(c_int64_t) function c_now_ns() bind(c, name="sp_now_ns")
            import
        end function

        integer(c_int) function c_region_at(name, file, line) bind(c, name="sp_region_at")
            import
            character(kind=c_char), intent(in) :: name(*), file(*)
            integer(c_int), value :: line
        end function

        integer(c_int) function c_begin(region) bind(c, name="sp_begin")
            import
            integer(c_int), value :: region
        end function

        integer(c_int) function c_end(region) bind(c, name="sp_end")
            import
            integer(c_int), value :: region
        end function

        integer(c_int64_t) function c_num_calls(region) bind(c, name="sp_num_calls")
            import
            integer(c_int), value :: region
        end function

        integer(c_int) function c_region_stats(region, stats) bind(c, name="sp_get_region_stats")
            import
            integer(c_int), value :: region
            type(sp_region_stats), intent(out) :: stats
        end function

        type(c_ptr) function c_error_string(status) bind(c, name="sp_error_string")
            import
            integer(c_int), value :: status
        end function

        integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
            import
            type(c_ptr), value :: text
        end function
    end interface

    ! All procedures are recursive so that no compiler keeps their variables in static storage.
contains

    recursive subroutine report(status, stat, errmsg)
        integer(c_int), intent(in) :: status
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        if (present(stat)) stat = status
        if (present(errmsg) .and. status /= SP_OK) call describe(status, errmsg)
    end subroutine

    recursive subroutine describe(status, text)
        integer(c_int), intent(in) :: status
        character(*), intent(out) :: text
        character(kind=c_char), pointer :: letters(:)
        integer :: i
        call c_f_pointer(c_error_string(status), letters, [c_strlen(c_error_string(status))])
        text = ""
        do i = 1, min(size(letters), len(text))
            text(i:i) = letters(i)
        end do
    end subroutine

    recursive subroutine sp_init(prefix, rank, stat, errmsg)
        character(*), intent(in) :: prefix
        integer, intent(in), optional :: rank
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int) :: c_rank
        c_rank = 0
        if (present(rank)) c_rank = int(rank, c_int)
        call report(c_init(trim(prefix)//c_null_char, c_rank), stat, errmsg)
    end subroutine

    recursive subroutine sp_finalize(stat, errmsg)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call report(c_finalize(), stat, errmsg)
    end subroutine

    recursive subroutine sp_flush(stat, errmsg)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call report(c_flush(), stat, errmsg)
    end subroutine

    recursive subroutine sp_reset(stat, errmsg)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call report(c_reset(), stat, errmsg)
    end subroutine

    recursive subroutine sp_pin(mode, stat, errmsg)
        character(*), intent(in) :: mode
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call report(c_pin(trim(mode)//c_null_char), stat, errmsg)
    end subroutine

    recursive logical function sp_is_active()
        sp_is_active = c_is_active() /= 0
    end function

    recursive integer(c_int64_t) function sp_now_ns()
        sp_now_ns = c_now_ns()
    end function

    recursive integer function sp_region(name, file, line, stat, errmsg)
        character(*), intent(in) :: name
        character(*), intent(in), optional :: file
        integer, intent(in), optional :: line
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int) :: c_line
        c_line = -1
        if (present(line)) c_line = int(line, c_int)
        if (present(file)) then
            sp_region = c_region_at(trim(name)//c_null_char, trim(file)//c_null_char, c_line)
        else
            sp_region = c_region_at(trim(name)//c_null_char, c_null_char, c_line)
        end if
        call report(int(SP_OK, c_int), stat, errmsg)
    end function

    recursive subroutine sp_begin(region, stat, errmsg)
        integer, intent(in) :: region
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int) :: status
        status = c_begin(int(region, c_int))
        if (present(stat) .or. present(errmsg)) call report(status, stat, errmsg)
    end subroutine

    recursive subroutine sp_end(region, stat, errmsg)
        integer, intent(in) :: region
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int) :: status
        status = c_end(int(region, c_int))
        if (present(stat) .or. present(errmsg)) call report(status, stat, errmsg)
    end subroutine

    recursive subroutine sp_begin_name(name, stat, errmsg)
        character(*), intent(in) :: name
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call sp_begin(sp_region(name), stat, errmsg)
    end subroutine

    recursive subroutine sp_end_name(name, stat, errmsg)
        character(*), intent(in) :: name
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call sp_end(sp_region(name), stat, errmsg)
    end subroutine

    recursive integer(c_int64_t) function sp_num_calls(region)
        integer, intent(in) :: region
        sp_num_calls = c_num_calls(int(region, c_int))
    end function

    recursive subroutine sp_get_region_stats(region, stats, stat, errmsg)
        integer, intent(in) :: region
        type(sp_region_stats), intent(out) :: stats
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call report(c_region_stats(int(region, c_int), stats), stat, errmsg)
    end subroutine

end module
