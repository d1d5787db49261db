"""A Go function counts once, whichever of the compiler's wrappers a call passes."""
import pytest

SOURCE = """
    package main

    type Shape interface{ Area(int) int }
    type Box struct{ w int }
    type Tiny struct{ w int }
    type Ring struct{ w int }
    type Frame struct{ inner Box }

    //go:noinline
    func (b Box) Area(scale int) int { return b.w * scale }

    // Inlined into its wrappers.
    func (t Tiny) Area(scale int) int { return t.w * scale }

    //go:noinline
    func (r *Ring) Area(scale int) int { return r.w * scale }

    // Inlined into its wrapper, which then calls another Area, as if it only passed the call on.
    func (f Frame) Area(scale int) int { return f.inner.Area(scale) + 1 }

    type Crate struct { w int; Box }
    type Pouch struct { w int; Tiny }
    type Chain struct { w int; *Ring }
    type Cover struct { w int; Shape }

    type Stack[T any] struct{ items []T }

    //go:noinline
    func (s *Stack[T]) Push(v T) { s.items = append(s.items, v) }

    //go:noinline
    func measure(s Shape, scale int) int { return s.Area(scale) }

    //go:noinline
    func apply(f func(int) int) int { return f(8) }

    //go:noinline
    func fill(p interface{ Push(int) }) { p.Push(4) }

    func main() {
        shapes := []Shape{Box{1}, &Crate{0, Box{2}}, Cover{0, Box{3}}, Frame{Box{4}},
            &Tiny{5}, &Pouch{0, Tiny{6}}, &Chain{0, &Ring{7}}}
        for i, shape := range shapes {
            measure(shape, i+1)
        }
        apply(Box{8}.Area)
        fill(&Stack[int]{})
    }
"""
AREAS = {"main.Box.Area": 5, "main.Tiny.Area": 2, "main.(*Ring).Area": 1, "main.Frame.Area": 1}


def called(run):
    return {name: calls for name, calls in run.calls.items() if calls}


@pytest.mark.parametrize("flags", ["", "-ldflags='-s -w'"])
def test_each_call_counts_once(any_go, tool, flags):
    run = tool.profile(any_go(SOURCE, flags), "Area", "Push")
    [push] = [name for name in run.calls if name.endswith("Push")]
    assert called(run) == AREAS | {push: 1}
    assert all(row["timed"] == row["calls"] for row in run.report["probes"])
    assert "also called" not in run.stderr


def test_a_glob_counts_each_call_once(build, tool):
    run = tool.profile(build.go(SOURCE), "main.*")
    assert {name: n for name, n in called(run).items() if name.endswith("Area")} == AREAS


def test_a_wrapper_that_is_named_counts_its_own_calls(build, tool):
    run = tool.profile(build.go(SOURCE), "main.(*Crate).Area")
    assert run.calls == {"main.(*Crate).Area": 1}
    assert "a wrapper that Go made for main.Box.Area" in run.stderr


@pytest.mark.current_go
def test_a_wrapper_with_a_copy_shows_the_receiver_of_the_method(build, tool):
    run = tool.profile(build.current_go(SOURCE), "main.Tiny.Area t t.w scale $retval")
    assert [call["args"] for call in run.trace] == [
        {"t": {"w": 5}, "t.w": 5, "scale": 5, "$retval": 25},
        {"t": {"w": 6}, "t.w": 6, "scale": 6, "$retval": 36}]


def test_a_stripped_program_says_where_inlined_calls_are_missed(build, tool):
    source = SOURCE.replace("apply(Box{8}.Area)", "apply(Box{Tiny{len(shapes)}.Area(n)}.Area)")
    run = tool.profile(build.go(source + "    var n = 3\n", "-ldflags='-s -w'"), "main.Tiny.Area")
    assert "not counted: 1 place where it was inlined" in run.stderr
