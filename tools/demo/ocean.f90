! A small MPI program with modules and OpenMP. Rank R has 4 + R columns of a grid, and relaxes them
! ten times.
module solver
  implicit none
  type grid
    integer :: nx, ny
    real(8), allocatable :: u(:,:)
  end type
  integer :: nsteps = 0
contains
  subroutine smooth(column)
    real(8), intent(inout) :: column(:)
    integer :: i
    do i = 2, size(column) - 1
      column(i) = (column(i - 1) + column(i + 1)) / 2
    end do
  end subroutine

  subroutine relax(g, tag)
    type(grid), intent(inout) :: g
    character(len=*), intent(in) :: tag
    integer :: j
    !$omp parallel do
    do j = 1, g%ny
      call smooth(g%u(:, j))
    end do
    if (tag /= 'spin-up') nsteps = nsteps + 1
  end subroutine
end module

program ocean
  use mpi
  use solver
  implicit none
  type(grid) :: g
  integer :: rank, step, total, status
  call MPI_Init_thread(MPI_THREAD_FUNNELED, total, status)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
  g%nx = 8
  g%ny = 4 + rank
  allocate(g%u(g%nx, g%ny), source=0d0)
  g%u(1, :) = 16
  call relax(g, 'spin-up')
  do step = 1, 9
    call relax(g, 'tide')
  end do
  call MPI_Reduce(nsteps, total, 1, MPI_INTEGER, MPI_SUM, 0, MPI_COMM_WORLD, status)
  if (rank == 0) print '(i0,a)', total, ' steps'
  call MPI_Finalize(status)
end program
