! libgfortran allocates the result of pack().
subroutine by_pack(values)
    real, intent(in) :: values(1000000)
    print *, sum(pack(values, values > 0))
end subroutine

program arrays
    real, save :: values(1000000)
    values = 1
    call by_pack(values)
end program
