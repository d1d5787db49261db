"""gfortran gives the code around a construct the line of the construct's last statement."""
import re

import pytest

from support import line_of

BUILDS = ["-g -O0", "-g -O0 -fcheck=bounds"]
CONSTRUCTS = """
    subroutine work(n, v)
      integer, volatile :: sink
      integer :: v(3)
      do j = 1, 2
        do i = 1, n
          sink = i  ! inner runs 6
        end do
      end do
      do i = n, 9, n
        sink = i  ! stepping runs 3
      end do
      do concurrent (i = 1:n)
        sink = 0
        sink = i  ! concurrent runs 3
      end do
      do i = 1, n
        if (i == 2) then
          exit  ! leaves runs 1
        end if
      end do
      do i = 1, n
        select case (i)
        case (1:2)
          sink = 1  ! taken runs 2
        case default
          sink = 2  ! otherwise runs 1
        end select
      end do
      do i = 1, n
        associate (one => v(i), twice => 2 * i)
          sink = one  ! opening runs 3
          if (i == 2) cycle
          sink = twice  ! closing runs 2
        end associate
      end do
      associate (last => v(n))
        sink = last  ! alone runs 1
      end associate
      associate (n => 7)
        sink = 0
        sink = n  ! hiding runs 1
      end associate
      v(1:n) = v(1:n) + &
               v(v(1:n) / 10)  ! continued runs 1
    end subroutine
    integer :: v(3) = [10, 20, 30]
    call work(3, v)
    end
"""


def at(mark):
    return f"prog.f90:{line_of(CONSTRUCTS, f'! {mark} ')}"


@pytest.mark.parametrize("flags", BUILDS)
def test_the_last_statement_of_a_construct_counts_its_own_runs(build, tool, flags):
    expected = {name: int(runs) for name, runs in re.findall(r"! (\w+) runs (\d+)", CONSTRUCTS)}
    run = tool.profile(build.fortran(CONSTRUCTS, flags),
                       *(f"{name}={at(name)}" for name in expected))
    assert run.calls == expected


@pytest.mark.parametrize("flags", BUILDS)
def test_associate_names_are_read_only_once_they_are_set(build, tool, flags):
    prog = build.fortran(CONSTRUCTS, flags)
    run = tool.profile(prog, f"{at('opening')} one", f"{at('closing')} twice",
                       f"{at('hiding')} n")
    assert run.values("one") == [10, 20, 30]
    assert run.values("twice") == [2, 6]
    assert run.values("n") == [7]
    assert re.findall(r"'(\w+)' is taken for the name", run.stderr) == ["n"]
    refusal = tool("run", "--dry-run", prog, f"{at('alone')} last", status=125)
    assert "not set yet" in refusal.stderr and "a later statement" in refusal.stderr


SHARED_LOOPS = """
    program shared
      integer :: a(6), c(6, 6), i, j, n
      n = 6 + command_argument_count()
      !$omp parallel do
      do i = 1, n
        a(i) = i  ! alone
      end do
      !$omp parallel
      !$omp do schedule(dynamic)
      do i = 1, n
        a(i) = i  ! dynamic
      end do
      !$omp do
      do j = 1, n
        c(:, j) = j  ! column
      end do
      !$omp do
      do j = 1, n
        do i = 1, n
          c(i, j) = i  ! nested
        end do
      end do
      !$omp do
      do i = 1, n
        a(i) = i  ! first
        c(i, 1) = i  ! last
      end do
      !$omp end parallel
    end program
"""


def test_the_last_line_of_a_shared_loop_counts_its_rounds(build, tool):
    expected = {"alone": 6, "dynamic": 6, "column": 6, "nested": 36, "first": 6, "last": 6}
    probes = [f"{name}=prog.f90:{line_of(SHARED_LOOPS, '! ' + name)}" for name in expected]
    run = tool.profile(build.fortran(SHARED_LOOPS, "-g -O0 -fopenmp"), *probes,
                       env={"OMP_NUM_THREADS": 2})
    assert run.calls == expected
