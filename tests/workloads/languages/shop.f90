module cart
contains
  integer function price()
    price = 3
  end function
end module

program shop
  use cart
  call check_out
contains
  subroutine check_out
    print *, price()
  end subroutine
end program
