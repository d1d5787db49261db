"""Go's interfaces and bytes, and the parameters and results that its DWARF leaves out."""
import os

import pytest

ERRORS = """
    package main

    import "errors"

    type refusal struct{ code int }
    type code int
    type Key []byte

    func (r *refusal) Error() string { return "refused" }
    func (c code) Error() string     { return "code" }

    //go:noinline
    func asError(x any) error { return x.(error) }

    //go:noinline
    func load(n int) (int, error) {
        switch n {
        case 1:
            return 0, errors.New("gone")
        case 2, 3:
            return 0, &refusal{n}
        case 4:
            return 0, asError(code(4)) // its table of methods is made as the program runs
        case 5:
            return 0, (*refusal)(nil)
        }
        return 7, nil
    }

    //go:noinline
    func store(key Key, value *[]byte, none []byte, err error) {}

    //go:noinline
    func guarded(n int) (err error) {
        defer func() {
            if recover() != nil {
                err = code(1)
            }
        }()
        _ = 10 / n
        return nil
    }

    func main() {
        for n := 0; n < 6; n++ {
            load(n)
        }
        text := []byte("one\\x00two three")[:13:13]
        store(text[:3], &text, nil, nil)
        guarded(0)
        guarded(1)
    }
"""
FAILURES = ["*errors.errorString", "*main.refusal", "*main.refusal", "main.code", "*main.refusal"]


def test_an_error_is_nil_or_a_type(any_go, tool):
    run = tool.profile(any_go(ERRORS), "main.load n $retval", "main.asError x")
    assert [result["r1"] for result in run.values("$retval")] == [None, *FAILURES]
    assert run.values("x") == ["main.code"]
    assert "{r0=7, r1=nil}" in tool("trace", run.path).stdout

    def picked(where):
        return tool.figures(run.path, "--where", where).values("n")

    assert picked("$retval.r1 != nil") == picked("$retval.r1.tab != 0") == [1, 2, 3, 4, 5]
    assert picked("$retval.r1 == nil") == [0]
    assert picked('$retval.r1 == "*main.refusal"') == [2, 3, 5]
    assert picked('$retval.r1 ~ "main.*"') == [4]
    rows = tool.json("report", run.path, "--by", "$retval.r1", "--where", "n >= 0")["probes"]
    assert {row["by"]["$retval.r1"]: row["calls"] for row in rows} == {
        None: 1, "*errors.errorString": 1, "*main.refusal": 3, "main.code": 1}


def test_a_filter_keeps_the_failures(build, tool):
    run = tool.profile(build.go(ERRORS), "main.load n err=$retval.r1",
                       options=["--filter", "err != nil"])
    assert run.values("err") == FAILURES


def test_bytes_as_a_string_end_at_their_length(build, tool):
    run = tool.profile(build.go(ERRORS), "main.store key:string value:string none:string err")
    assert run.trace[0]["args"] == {"key": "one", "value": "one\0two three", "none": "",
                                    "err": None}


def test_elements_of_a_slice_end_at_its_length(build, tool):
    run = tool.profile(build.go(ERRORS), "main.store all=key:u8[8] key[2] key[3] key.cap")
    assert run.trace[0]["args"] == {"all": list(b"one"), "key[2]": ord("e"), "key.cap": 13,
                                    "key[3]": {"unavailable": "past the length of 3"}}


def test_a_call_that_recovers_from_a_panic_returns(any_go, tool):
    run = tool.profile(any_go(ERRORS), "main.guarded $retval")
    assert run.counts("main.guarded") == (2, 2)
    assert run.values("$retval") == ["main.code", None]


UNLISTED = """
    package main

    type wide struct{ a, b, c, d, e int }
    type holder[T any] struct{ item T }

    // The dictionary takes a register, which sends w to the stack and moves the result.
    //go:noinline
    func (h *holder[T]) pair(a, b T, c bool, w wide) [2]int { return [2]int{w.e, 9} }

    //go:noinline
    func blank(_ string, _ wide, _ int, last string) [2]int { return [2]int{3, 4} }

    func main() {
        (&holder[int]{}).pair(1, 2, true, wide{e: 5})
        blank("x", wide{}, 0, "last")
    }
"""


def test_parameters_that_dwarf_leaves_out_keep_their_places(any_go, tool):
    run = tool.profile(any_go(UNLISTED), "pair b c w.e $retval", "main.blank last $retval")
    assert [call["args"] for call in run.trace] == [
        {"b": 2, "c": True, "w.e": 5, "$retval": [5, 9]}, {"last": "last", "$retval": [3, 4]}]


PARTS = """
    package main

    type eight struct{ a, b, c, d string } // two of these leave no registers for a slice

    //go:noinline
    func made(n int) []int { return make([]int, n, n+5) }

    //go:noinline
    func measure(first, second eight, passed []int) int {
        local := made(3)
        made(4)
        return len(local) + len(passed) // uses only the lengths
    }

    func main() { measure(eight{}, eight{}, made(2)) }
"""


def test_one_part_of_a_value_is_not_taken_for_the_whole(any_go, tool):
    run = tool.profile(any_go(PARTS), "main.measure passed.len passed.cap", "main.measure:2 $vars")
    entry, line = (call["args"] for call in run.trace)
    assert entry == {"passed.len": 2, "passed.cap": 7}
    assert "only in part" in line["local"]["unavailable"]
    assert "only in part" in line["passed"]["unavailable"]


RANGES = """
    package main

    import (
        "errors"
        clock "time"
    )

    type spot struct{ x, y int32 }

    var kept spot
    var waited clock.Duration

    func upTo(n int) func(func(int) bool) {
        return func(yield func(int) bool) {
            for i := 0; i < n; i++ {
                if !yield(i) {
                    return
                }
            }
        }
    }

    //go:noinline
    func find(n, want int) (int, bool) {
        for v := range upTo(n) {
            if v == want {
                return v * 10, true
            }
        }
        return -1, false
    }

    //go:noinline
    func partly(n int) (_ spot, // the first has no name
        _ clock.Duration, err error) {
        for v := range upTo(n) {
            return spot{int32(v), 2}, 3, errors.New("early")
        }
        return
    }

    //go:noinline
    func first[T any](items []T) T {
        for i := range upTo(len(items)) {
            return items[i]
        }
        panic("none")
    }

    //go:noinline
    func nested(n, want int) (at int, err error) {
        for v := range upTo(n) {
            for w := range upTo(n) {
                if v+w == want {
                    return v*10 + w, nil
                }
            }
        }
        return -1, errors.New("none")
    }

    func main() {
        nested(3, 3)
        find(5, 3)
        find(2, 3)
        kept, waited, _ = partly(1)
        println(first([]string{"ann"}), kept.x, waited)
    }
"""


@pytest.mark.current_go
def test_results_that_a_range_over_func_loop_returns(build, tool):
    run = tool.profile(build.current_go(RANGES), "main.find $retval", "main.partly $retval",
                       "main.first $retval", "main.nested $retval")
    assert run.values("$retval") == [
        {"at": 12, "err": None},
        {"r0": 30, "r1": True}, {"r0": -1, "r1": False},
        {"r0": {"x": 0, "y": 2}, "r1": 3, "err": "*errors.errorString"}, "ann"]


@pytest.mark.current_go
def test_they_are_plain_words_where_the_source_is_newer(build, tool):
    prog = build.current_go(RANGES)
    os.utime(prog, (0, 0))
    run = tool.profile(prog, "main.find $retval", "main.partly $retval", "main.nested $retval")
    named, found, _, partly = run.values("$retval")
    assert named == {"at": 12, "err": None}
    assert list(found) == ["word0", "word1"]
    assert (found["word0"], found["word1"] & 0xff) == (30, 1)
    assert list(partly) == [f"word{n}" for n in range(5)] and partly["word2"] == 3
