"""Fortran's procedures and variables, under the names that the source gives them."""
import re
import subprocess

import pytest

from support import ROOT, TOOL, line_of

PROCEDURES = """
    module tally
      integer, volatile :: sink = 0
      integer :: far = 77, hidden = 78
      integer, parameter :: limit = 12
    end module
    module solver
      use tally, only: sink, near => far
      implicit none
      private :: scale
      integer :: nsteps = 5
    contains
      subroutine scale(factor, n)
        integer, intent(in) :: factor, n
        sink = factor * n
      end subroutine
      subroutine Sweep(k, weights, label)
        integer :: k, weights(:), mine, spare
        character(len=*) :: label
        mine = 2 * k
        spare = 9
        call inner(k)
        call scale(3, k)
        call inner(k)
        call scale(3, mine)
        sink = spare
      contains
        subroutine inner(j)
          integer :: j, nsteps
          nsteps = sink
          call pause()  ! pauses
          mine = mine + j + k + weights(1) + len_trim(label)
          sink = mine + nsteps
        end subroutine
      end subroutine
      integer function twice(x) bind(C, name="c_Twice")
        integer, value :: x
        twice = 2 * x
      end function
      function word()
        character(len=4) :: word
        word = 'word'
      end function
    end module
    subroutine pause()
      integer :: waits, marks(2)
      common /clock/ waits, marks
      waits = waits + 1
    end subroutine
    program ocean
      use solver
      use tally, only: sink
      integer :: waits, marks(2)
      common /clock/ waits, marks
      waits = 0
      marks = [2, 3]
      sink = 1
      call sweep(sink + 0, [10, 20], 'hi')
      sink = 2
      call sweep(sink + 0, [10, 20], 'hi')
      sink = 21
      print *, twice(sink), word()
    end program
"""
BUILDS = ["-g -O0", "-g -O2 -fno-inline -fno-ipa-modref"]


@pytest.mark.parametrize("flags", [*BUILDS, "-g -O3", "-g -O2 -flto"])
def test_every_call_counts_under_the_source_name(build, tool, flags):
    prog = build.fortran(PROCEDURES, flags)
    run = tool.profile(prog, "SOLVER::sweep", "Inner", "scale", "pause_")
    assert run.calls == {"solver::sweep": 2, "solver::sweep::inner": 4, "solver::scale": 4,
                         "pause": 4}


def test_inlined_copies_say_that_they_may_miscount(build, tool):
    run = tool.profile(build.fortran(PROCEDURES, "-g -O3"), "scale")
    assert "-fno-inline for an exact count" in run.stderr


@pytest.mark.parametrize("name", ["twice", "solver::TWICE", "c_Twice"])
def test_a_procedure_with_a_c_name_has_both(build, tool, name):
    run = tool.profile(build.fortran(PROCEDURES, BUILDS[1]), f"{name} x $retval")
    assert run.calls == {"solver::twice": 1}
    assert run.trace[0]["args"] == {"x": 21, "$retval": 42}


def test_what_is_listed_is_accepted(build, tool):
    prog = build.fortran(PROCEDURES, "-g -O0")
    names = tool("funcs", prog, "solver::*").stdout.split()
    assert names == [f"solver::{name}"
                     for name in ("scale", "sweep", "sweep::inner", "twice", "word")]
    tool("run", "--dry-run", prog, *names)
    assert tool("funcs", prog, "SWE*").stdout.split()[0] == "solver::sweep"  # as completion asks
    table = tool("vars", "--globals", prog, "inner").stdout
    listed = re.findall(r"^    (\S+)(?!.*unavailable)", table, re.M)
    assert {"j", "mine", "label", "solver::nsteps", "tally::limit"} <= set(listed)
    tool("run", "--dry-run", prog, " ".join(["inner", *listed]))


@pytest.mark.parametrize("flags", BUILDS)
def test_variables_of_modules_and_common_blocks(build, tool, flags):
    run = tool.profile(build.fortran(PROCEDURES, flags), "sweep NSteps near tally::hidden limit",
                       "pause waits marks(2)")
    assert run.trace[0]["args"] == {"NSteps": 5, "near": 77, "tally::hidden": 78, "limit": 12}
    assert run.values("waits") == [0, 1, 2, 3]
    assert run.values("marks(2)") == [3] * 4


@pytest.mark.every_variant
@pytest.mark.parametrize("flags", BUILDS)
@pytest.mark.parametrize("point", ["inner", f"prog.f90:{line_of(PROCEDURES, '! pauses')}"])
def test_variables_of_the_host(build, tool, flags, point):
    run = tool.profile(build.fortran(PROCEDURES, flags), f"{point} mine k")
    assert run.values("mine") == [2, 16, 4, 20]
    assert run.values("k") == [1, 1, 2, 2]


def test_only_an_unoptimised_host_shows_all_of_its_frame(build, tool):
    optimised = build.fortran(PROCEDURES, BUILDS[1], name="fast")
    run = tool.profile(build.fortran(PROCEDURES, BUILDS[0]), "inner spare weights label")
    assert run.trace[0]["args"] == {"spare": 9, "weights": [10, 20], "label": "hi"}
    refusal = tool("run", "--dry-run", optimised, "inner weights", status=125).stderr
    assert "in the frame of sweep" in refusal


def test_what_is_not_there_at_the_entry_or_the_return(build, tool):
    prog = build.fortran(PROCEDURES, "-g -O0")
    assert "hidden argument" in tool("run", "--dry-run", prog, "word $retval", status=125).stderr
    assert tool.profile(prog, "sweep $vars").values("spare") == [{"unavailable": "not set yet"}] * 2


def test_a_clone_has_each_parameter_once(build, tool):
    run = tool.profile(build.fortran(PROCEDURES, BUILDS[1] + " -flto"), "sweep $params")
    assert list(run.trace[0]["args"]) == ["k", "weights", "label"]


@pytest.mark.host_only
@pytest.mark.needs("mpif90.mpich", "mpirun.mpich")
@pytest.mark.parametrize("level", ["-O0", "-O2 -fno-inline"])
def test_mpi_and_openmp_count_exactly_by_rank(build, tool, level):
    ocean = build.fortran((ROOT / "tools/demo/ocean.f90").read_text(), f"-g {level} -fopenmp",
                          "mpif90.mpich", "ocean")
    done = tool.execute("mpirun.mpich", "-n", 3, TOOL, "run", "-o", "rec", ocean,
                        "solver::relax g%ny g%u(2,2) tag nsteps", "smooth",
                        env={"OMP_NUM_THREADS": 2}, stdin=subprocess.DEVNULL)
    assert done.stdout == "27 steps\n"
    rows = tool.json("report", "rec", "--by", "rank")["probes"]
    assert {(row["name"], row["rank"]): row["calls"] for row in rows} == {
        **{("solver::relax", rank): 10 for rank in range(3)},
        **{("solver::smooth", rank): 10 * (4 + rank) for rank in range(3)}}
    calls = tool.figures("rec", "--where", "rank == 2 && g%ny == 6").trace
    assert [call["args"] for call in calls[:2]] == [
        {"g%ny": 6, "g%u(2,2)": 0, "tag": "spin-up", "nsteps": 0},
        {"g%ny": 6, "g%u(2,2)": 8, "tag": "tide", "nsteps": 0}]


MODULES = {
    "modules.f90": """
        module first
          integer, private :: n = 111
          integer :: x = 1
        end module
        module second
          integer :: n = 222, y = 2, unused = 9
        end module
        module third
          integer :: x = 3, w = 333
        end module
        module relay
          use third, only: y => w
        end module""",
    "main.f90": """
        subroutine renames()
          use third
          use first, other => x
          print *, x, other
        end subroutine
        subroutine relays()
          use relay
          print *, y
        end subroutine
        subroutine both()
          use first
          use second
          print *, n
        end subroutine
        call renames(); call relays(); call both()
        end"""}


def test_use_statements_choose_among_namesakes(build, tool):
    prog = build.script("gfortran -g modules.f90 main.f90 -o prog", MODULES) / "prog"
    run = tool.profile(prog, "renames x other", "relays y unused", "both second::n")
    assert [call["args"] for call in run.trace] == [
        {"x": 3, "other": 1}, {"y": 333, "unused": 9}, {"second::n": 222}]
    assert run.stderr.count("which the procedure does not use") == 1
    assert "'first::n' or 'second::n'" in tool("run", prog, "both n", status=125).stderr
