"""A line counts once each time that it runs, whatever the compiler made of it."""
import pytest

from support import line_of

SOURCE = r"""
#include <stdio.h>
#define TWICE(x) do { note(x); note((x) + 1); } while (0)
volatile int sink, limit = 7;

__attribute__((noinline)) int note(int v) { sink += v; return v & 3; }

static inline int halve(int v) {
    return note(v) / 2;  // inlined
}

__attribute__((noinline)) int work(int n) {
    int total = 0;
    for (int i = 0; i < n; i++) {  // header
        total += note(i) + note(i + 1) * note(i + 2);  // calls
        if (note(i) && note(i + 1))  // condition
            total += halve(i);  // sometimes
        TWICE(i);  // macro
        total += note(note(i) +  // split
                      note(i + 5));
        switch (i) {
        case 0: sink = 3; break;
        case 1: note(9); break;
        case 2: total ^= 5; break;
        case 3: case 5:
            note(total);  // case
            break;
        case 4: sink = 8; break;
        }
    }
    int left = n;
    while (note(0) + left > 0)  // test
        left--;
    return total + halve(n);
}

int main(void) {
    printf("%d\n", work(limit) + work(limit));
}
"""
RUNS = {"header": 2, "calls": 14, "condition": 14, "sometimes": 8, "macro": 14, "split": 14,
        "case": 4, "test": 16, "inlined": 10}


@pytest.mark.parametrize("level", ["-O0", "-O1", "-O2", "-Os", "-O3"])
@pytest.mark.parametrize("compiler", ["gcc", "clang-16"])
def test_each_run_is_one_hit(build, tool, compiler, level):
    prog = build.c(SOURCE, f"-g {level}", compiler=compiler)
    names = {marker: f"prog.c:{line_of(SOURCE, '// ' + marker)}" for marker in RUNS}
    run = tool.profile(prog, *names.values())
    runs = RUNS
    if compiler != "gcc" and level != "-O0":
        # clang marks this `while` only before its loop, like a `for`, and the row must say so.
        runs = RUNS | {"test": 2}
        assert "counts once" in str(run.row(names["test"]))
    assert {marker: run.calls[name] for marker, name in names.items()} == runs


UNROLLED = r"""
volatile int sink;
__attribute__((noinline)) void fill(void) {
#pragma GCC unroll 4
    for (int i = 0; i < 4; i++)
        sink = i * 3;  // body
}
int main(void) { fill(); }
"""


def test_each_copy_of_an_unrolled_line_counts(build, tool):
    run = tool.profile(build.c(UNROLLED, "-g -O2"), f"prog.c:{line_of(UNROLLED, '// body')} i")
    assert run.values("i") == [0, 1, 2, 3]


MERGED = r"""
volatile int sink;
__attribute__((noipa)) void note(int v) { sink = v; }
__attribute__((noipa)) int check(int k) {
    note(k);  // always
    if (k == 1) {
        note(9);  // first
        return -1;
    }
    if (k == 3) {
        note(9);
        return -1;
    }
    return 0;
}
int main(void) { for (int k = 0; k < 5; k++) check(k); }
"""


def test_a_line_that_may_have_been_merged_says_so(build, tool):
    always, first = (f"prog.c:{line_of(MERGED, marker)}" for marker in ("// always", "// first"))
    run = tool.profile(build.c(MERGED, "-g -O2"), always, first)
    assert run.row(always)["calls"] == 5 and not run.row(always).get("notes")
    assert "merged" in str(run.row(first)["notes"])


# clang peels the first four rounds, and the first of them begins with another instruction.
PEELED = r"""
volatile int sink;
__attribute__((noinline)) int note(int v) { sink = v; return v + 1; }
__attribute__((noinline, cold)) void rare(int v) { sink = v; }
__attribute__((noinline)) int sum(int n) {
    int total = 0;
    for (int i = 0; i < n; i++) {
        STATEMENT;  // body
        if (i == 3) { rare(i); total += 100; }
    }
    return total;
}
int main(int argc, char **argv) { for (int n = 0; n < 7; n++) sink = sum(n * argc); }
"""


def count_peeled_line(build, tool, statement):
    prog = build.c(PEELED.replace("STATEMENT", statement), "-g -O2", compiler="clang-16")
    name = f"prog.c:{line_of(PEELED, '// body')}"
    return tool.profile(prog, name).row(name)


def test_each_peeled_round_of_a_call_counts(build, tool):
    assert count_peeled_line(build, tool, "total += note(i)")["calls"] == 21


def test_a_loops_body_is_not_said_to_hold_the_loop(build, tool):
    row = count_peeled_line(build, tool, "total += ((int (*volatile[])(int)){note})[0](i)")
    assert row["calls"] == 21 or "too low" in str(row["notes"])
    assert "holds a loop" not in str(row["notes"])
