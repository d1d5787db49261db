"""Fortran's arguments, derived types and arrays."""
import pytest

from support import line_of

# Without ipa-modref, a caller stores all that it passes, as one in another file does.
BUILDS = ["-g -O0", "-g -O2 -fno-inline -fno-ipa-modref", "-gdwarf-4 -O0"]


def unavailable(why):
    return {"unavailable": why}


DERIVED = """
    module solver
      implicit none
      type cell
        integer :: id
        character(len=3) :: tag
      end type
      type, extends(cell) :: big
        integer, allocatable :: extra(:)
      end type
      type grid
        integer :: nx
        real(8), allocatable :: u(:,:)
        type(cell), pointer :: head => null()
        character(len=:), allocatable :: title
        type(cell) :: cells(2)
      end type
      integer, volatile :: sink
    contains
      subroutine relax(g, tag, flag, z, limit)
        type(grid) :: g
        character(len=*) :: tag
        logical :: flag
        complex(8) :: z
        integer, optional :: limit
        sink = g%nx + len_trim(tag)
        if (flag .and. present(limit)) sink = int(z) + limit
      end subroutine
      subroutine visit(one, all, count)
        class(cell) :: one
        type(big) :: all(:)
        integer, optional, value :: count
        sink = one%id + all(2)%id
        if (present(count)) sink = count
      end subroutine
    end module
    program ocean
      use solver
      type(grid) :: g
      type(big) :: bigs(2)
      g%nx = 3
      g%title = 'pacific'
      g%cells = [cell(1, 'abc'), cell(2, 'def')]
      call relax(g, 'north', .true., (1d0, 2d0))
      allocate(g%u(0:2, 2), g%head)
      g%u = reshape([1, 2, 3, 4, 5, 6], [3, 2])
      g%head = cell(9, 'top')
      call relax(g, '', .false., (3d0, 4d0), 0)
      deallocate(g%u)
      allocate(g%u(300, 300))
      g%u = 8
      g%nx = 300
      call relax(g, 'so ', .false., (3d0, 4d0), 7)
      bigs = [big(5, 'one', [1, 2]), big(6, 'two', [3])]
      call visit(bigs(1), bigs)
      call visit(g%head, bigs, 0)
    end program
"""


@pytest.mark.parametrize("flags", BUILDS)
def test_arguments(build, tool, flags):
    run = tool.profile(build.fortran(DERIVED, flags), "relax tag len(tag) flag z limit",
                       "visit one%id count")
    assert run.values("tag") == ["north", "", "so "]
    assert run.values("len(tag)") == [5, 0, 3]
    assert run.values("flag") == [True, False, False]
    assert run.values("z")[0] == {"real": 1, "imag": 2}
    assert run.values("limit") == [unavailable("not present"), 0, 7]
    assert run.values("one%id") == [5, 9]
    assert run.values("count") == [unavailable("not present"), 0]


@pytest.mark.parametrize("flags", BUILDS)
def test_components(build, tool, flags):
    run = tool.profile(build.fortran(DERIVED, flags), "visit all all(2)%extra(1)",
                       "relax g G%NX g%u(2,2) g%u(2,1) size(g%u) g%head%tag g%cells%id")
    assert run.values("g")[0] == {
        "nx": 3, "u": unavailable("not allocated"), "head": "0x0", "title": "pacific",
        "cells": [{"id": 1, "tag": "abc"}, {"id": 2, "tag": "def"}]}
    assert run.values("g")[1]["u"] == [[1, 2, 3], [4, 5, 6]]
    assert run.values("G%NX") == [3, 3, 300]
    assert run.values("g%u(2,1)") == [unavailable("not allocated"), 3, 8]
    assert run.values("g%u(2,2)")[1:] == [6, unavailable(
        "finding it in g%u(1:300,1:300) takes arithmetic that the kernel cannot do")]
    assert run.values("size(g%u)")[1:] == [6, 90000]
    assert run.values("g%head%tag") == [unavailable("not allocated or associated"), "top", "top"]
    assert run.values("g%cells%id")[0] == [1, 2]
    assert [one["extra"] for one in run.values("all")[0]] == [[1, 2], [3]]
    assert run.values("all(2)%extra(1)") == [3, 3]


def test_expressions_take_components_and_subscripts(build, tool):
    prog = build.fortran(DERIVED, "-g -O0")
    run = tool.profile(prog, "relax g%nx g%u(2,1) limit")
    for condition, calls in [("g%nx == 3", 2), ("2*g%nx > 6", 1), ("g%u(2, 1) == 3", 1),
                             ("g%nx % 2 == 0", 1), ("limit%7 == 0", 2)]:
        assert len(tool.figures(run.path, "--where", condition).trace) == calls, condition
    assert len(tool.json("report", run.path, "--by", "g%u(2,1),g%nx")["probes"]) == 3
    for recorded in ("g%nx", "g"):
        filtered = tool.profile(prog, f"relax {recorded} tag", options=["--filter", "g%nx > 3"])
        assert filtered.values("tag") == ["so "]
    whole = tool.profile(prog, "relax g z%im limit")
    assert tool.figures(whole.path, "--where", "g%cells[1]%id == 2").values("z%im") == [2, 4, 4]
    assert tool.figures(whole.path, "--where", "limit%tid == 7").values("limit") == [7]


def test_a_spans_key_may_have_subscripts(build, tool):
    run = tool.profile(build.fortran(ARRAYS, "-g -O0"),
                       options=["--span", "gap=explicit..assumed by e(1,2)=a(-1,1)"])
    assert run.counts("gap") == (1, 1)


ARRAYS = """
    module shapes
      implicit none
      integer, volatile :: sink
      integer, allocatable :: table(:,:)
      integer, pointer :: view(:) => null()
    contains
      subroutine explicit(n, e, s)
        integer :: n, e(0:n, 2), s(n, *)
        sink = e(1, 2) + s(1, 2) + sum(e)
      end subroutine
      subroutine assumed(a, o, r)
        integer :: a(-1:, :), r(..)
        integer, optional :: o(:)
        sink = a(0, 1) + rank(r)
        if (present(o)) sink = o(1)
      end subroutine
      subroutine maybe(n, e)
        integer :: n
        integer, optional :: e(n)
        if (present(e)) sink = e(n)
      end subroutine
      subroutine named(names)
        character(len=*) :: names(:)
        sink = len_trim(names(1))
      end subroutine
      subroutine spent(v)
        integer :: v(3)
        sink = v(1)
        call flush()
        sink = 0  ! no more use for it
        call flush()
        sink = 1
      end subroutine
    end module
    program main
      use shapes
      integer, target :: m(4, 6), v(3), w(3)
      integer :: i
      m = reshape([(i, i = 1, 24)], [4, 6])
      call explicit(2, m, m(:, 2:))
      call assumed(m(::2, 2:3), r=m)
      allocate(table(2:3, -1:0), source=m(1:2, 1:2))
      view => m(2, ::2)
      call assumed(m(1:2, 1:1), [7, 8], m)
      v = [4, 5, 6]
      w = [7, 8, 9]
      call maybe(2, v)
      call maybe(3)
      call spent(v)
      call spent(w)
      sink = 1
    end program
"""


@pytest.mark.parametrize("flags", BUILDS)
def test_arrays_whose_bounds_are_arguments(build, tool, flags):
    run = tool.profile(build.fortran(ARRAYS, flags), "explicit e e(0,2) e(:,2) s(2,1) s(1:2,1)")
    assert run.trace[0]["args"] == {"e": [[1, 2, 3], [4, 5, 6]], "e(0,2)": 4, "e(:,2)": [4, 5, 6],
                                    "s(2,1)": 6, "s(1:2,1)": [5, 6]}
    assert run.counts("shapes::explicit") == (1, 1)


def test_an_optional_array_is_read_once_its_bounds_are_set(build, tool):
    run = tool.profile(build.fortran(ARRAYS, "-g -O0"), "maybe e")
    assert run.values("e") == [[4, 5], unavailable("not present")]


@pytest.mark.parametrize("flags", BUILDS)
def test_arrays_behind_descriptors(build, tool, flags):
    run = tool.profile(build.fortran(ARRAYS, flags),
                       "assumed a a(0,2) ubound(a) o table table(3,0) lbound(table,2) view")
    first, second = (call["args"] for call in run.trace)
    absent = unavailable("not allocated")
    assert first == {"a": [[5, 7], [9, 11]], "a(0,2)": 11, "ubound(a)": [0, 2],
                     "o": unavailable("not present"), "table": absent, "table(3,0)": absent,
                     "lbound(table,2)": absent, "view": unavailable("not associated")}
    assert second == {"a": [[1, 2]], "a(0,2)": unavailable("outside the bounds of a(-1:0,1:1)"),
                      "ubound(a)": [0, 1], "o": [7, 8], "table": [[1, 2], [5, 6]], "table(3,0)": 6,
                      "lbound(table,2)": -1, "view": [2, 10, 18]}


def test_a_spent_argument_is_found_only_for_the_caller_that_describes_it(build, tool):
    run = tool.profile(build.fortran(ARRAYS, BUILDS[1]),
                       f"prog.f90:{line_of(ARRAYS, 'no more use')} v")
    lost = unavailable("optimised out after the function's entry, for this caller")
    assert run.values("v") in ([[4, 5, 6], lost], [lost, [7, 8, 9]])


@pytest.mark.parametrize("probe, message", [
    ("explicit s", "as in s(1:4,1)"),
    ("explicit e(1)", "takes 2 subscripts"),
    ("explicit e(n,1)", "a subscript must be a number"),
    ("explicit e(1,1", "never closed"),
    ("explicit n(1)", "not an array"),
    ("explicit size(e,3)", "only 2 dimensions"),
    ("spent v(4)", "outside the bounds of v(1:3)"),
    ("assumed r", "of assumed rank"),
    ("named names", "does not describe the type of 'names'"),
])
def test_what_cannot_be_read_is_refused(build, tool, probe, message):
    prog = build.fortran(ARRAYS, "-g -O0")
    assert message in tool("run", "--dry-run", prog, probe, status=125).stderr


@pytest.mark.host_only
@pytest.mark.needs("flang-22")
def test_flang(build, tool):
    run = tool.profile(build.fortran(DERIVED, "-g -O0", "flang-22"),
                       "solver::relax g%nx g%u(2,1) g%cells%id tag z")
    assert run.trace[0]["args"] == {"g%nx": 3, "g%u(2,1)": unavailable("not allocated"),
                                    "g%cells%id": [1, 2], "tag": "north",
                                    "z": {"real": 1, "imag": 2}}
    assert run.values("g%u(2,1)")[1:] == [3, 8]


@pytest.mark.host_only
@pytest.mark.needs("flang-22")
def test_what_flang_leaves_out_is_refused(build, tool):
    prog = build.fortran("""
        module m
          character(kind=4, len=3) :: wide = 4_'xyz'
        contains
          function pointing(n) result(p)
            integer, target :: n
            integer, pointer :: p
            p => n
          end function
        end module
        use m
        print *, pointing(3)
        end""", "-g -O0", "flang-22")
    for value, message in (("wide", "layout"), ("$retval", "through a hidden argument")):
        assert message in tool("run", "--dry-run", prog, f"pointing {value}", status=125).stderr


def test_only_an_arguments_last_bound_of_1_is_nominal(build, tool):
    source = """
        subroutine old(passed)
          integer :: passed(2,1)
          integer, save :: own(2,1) = 7
          print *, passed, own
        end subroutine
        call old([1, 2, 3, 4])
        end"""
    prog = build.script("gfortran -g prog.f90 -o prog", {"prog.f90": source}) / "prog"
    [call] = tool.profile(prog, "old passed(1,2) size(own,dim=1)").trace
    assert call["args"] == {"passed(1,2)": 3, "size(own,dim=1)": 2}
    assert "outside" in tool("run", prog, "old own(1,2)", status=125).stderr


def test_a_polymorphic_component_shows_its_contents(build, tool):
    source = """
        module boxes
          type item
            integer :: id = 5
          end type
          type box
            class(item), allocatable :: full, empty
          end type
        contains
          subroutine show(b)
            type(box) :: b
            print *, b%full%id
          end subroutine
        end module
        use boxes
        type(box) :: b
        allocate(b%full)
        call show(b)
        end"""
    prog = build.script("gfortran -g prog.f90 -o prog", {"prog.f90": source}) / "prog"
    assert tool.profile(prog, "show b").values("b") == [
        {"full": {"id": 5}, "empty": unavailable("not allocated or associated")}]
